// Finds the reads with which a thread may spin until another has written. Missing one could hang a
// program, while one too many only costs time. Needs a flat body, and changes nothing.
#include <string.h>

#include "lower/analysis/analysis.h"
#include "lower/analysis/constants.h"
#include "lower/analysis/trips.h"

typedef enum Verdict { UNJUDGED, ENDS_ALONE, MAY_WAIT } Verdict;

typedef struct Search {
    Arena *arena;
    PtxFlow *flow;
    Uses uses;
    Loops loops;
    Verdict *verdicts;          // by loop
    uint32_t cycle, stamp;      // the loop and the read at hand
    uint32_t *tainted, *sliced; // by register; marked when equal to `stamp`
    uint32_t *effects;          // of the user's instructions, by cycle
    PtxLiveness *liveness;      // once it is needed
    PtxRegisters work;
    bool launches;
} Search;

static void mark(Search *search, uint32_t *marks, const PtxOperand *leaf) {
    if (leaf->kind != PTX_REGISTER || marks[leaf->reg->index] == search->stamp) return;
    marks[leaf->reg->index] = search->stamp;
    VEC_PUSH(search->arena, &search->work, leaf->reg);
}

static void taint_result(PtxOperand *leaf, unsigned access, void *context) {
    Search *search = context;
    if (access & PTX_WRITTEN) mark(search, search->tainted, leaf);
}

static void slice_source(PtxOperand *leaf, unsigned access, void *context) {
    Search *search = context;
    if (access & PTX_READ) mark(search, search->sliced, leaf);
}

// Whether what `read` gives may decide a branch of its loop. Marks the registers that depend on it.
static bool steers_loop(Search *search, PtxInst *read) {
    bool steers = false;
    ptx_visit_operands(read, taint_result, search);
    while (search->work.count) {
        const PtxRegister *reg = search->work.items[--search->work.count];
        VEC_EACH (reader, &search->uses.readers[reg->index]) {
            PtxInst *inst = *reader;
            if (block_of(search->flow, inst)->cycle != search->cycle) continue;
            // A value that goes to the block's memory, or to a callee, may come back unseen.
            bool escapes =
                ptx_effects(inst) & PTX_WRITES_MEMORY && inst != read &&
                (inst->space != PTX_GLOBAL || search->effects[search->cycle] & PTX_BLOCK_BARRIER);
            steers |= escapes || ptx_effects(inst) & PTX_CONTROL;
            ptx_visit_operands(inst, taint_result, search);
        }
    }
    return steers;
}

// Whether `read` can come round again without its address having moved on.
static bool repeats_address(Search *search, const PtxInst *read) {
    bool *keeps_address = ARENA_ARRAY(search->arena, bool, search->flow->blocks.count);
    VEC_EACH (block, &search->flow->blocks)
        keeps_address[(*block)->index] = (*block)->cycle == search->cycle;
    mark(search, search->sliced, &read->operands[1].items[0]);
    while (search->work.count) {
        const Insts *writers =
            &search->uses.writers[search->work.items[--search->work.count]->index];
        VEC_EACH (writer, writers) {
            const PtxBlock *block = block_of(search->flow, *writer);
            if (block->cycle != search->cycle) continue;
            if (writers->count > 1) keeps_address[block->index] = false;
            ptx_visit_operands(*writer, slice_source, search);
        }
    }
    const PtxBlock *home = block_of(search->flow, read);
    return ptx_blocks_after(search->flow, home, (PtxDetour){.within = keeps_address})[home->index];
}

// Whether a branch on what `read` gives ends a loop that it is in. Call after steers_loop().
static bool ends_loop(const Search *search, const PtxInst *read) {
    VEC_EACH (loop, &search->loops) {
        if (!loop->has[block_of(search->flow, read)->index]) continue;
        VEC_EACH (block, &search->flow->blocks) {
            const PtxOperand *guard = &(*block)->last->guard;
            if (loop->has[(*block)->index] && guard->kind == PTX_REGISTER &&
                search->tainted[guard->reg->index] == search->stamp && leaves(loop, *block))
                return true;
        }
    }
    return false;
}

// Whether its loop may also take back what `atom` adds, as a semaphore's does.
static bool is_undone(const Search *search, const PtxInst *atom) {
    PTX_EACH (inst, search->flow->function) {
        uint32_t place = inst->op == PTX_OP_ATOM;
        if ((place || inst->op == PTX_OP_RED) &&
            block_of(search->flow, inst)->cycle == search->cycle &&
            have_one_address(&inst->operands[place], &atom->operands[1]) &&
            integer_of(&search->uses, inst->operands[place + 1]) <= 0)
            return true;
    }
    return false;
}

static bool compares_with_expected(const PtxInst *test, const PtxInst *atom) {
    if (test->op != PTX_OP_SETP || test->operand_count != 3 ||
        !(ptx_has_modifier(test, "eq") || ptx_has_modifier(test, "ne")))
        return false;
    const PtxRegister *found = atom->operands[0].reg, *expected = atom->operands[2].reg;
    return (is_register(&test->operands[1], found) && is_register(&test->operands[2], expected)) ||
           (is_register(&test->operands[2], found) && is_register(&test->operands[1], expected));
}

static Number assume_swapped(const PtxInst *inst, const void *atom) {
    return (Number){compares_with_expected(inst, atom), ptx_has_modifier(inst, "eq")};
}

// Whether the innermost loop of a compare-and-swap may go round even when that has succeeded.
static bool goes_on_after_swap(const Search *search, const PtxInst *atom) {
    bool is_compared = false;
    VEC_EACH (reader, &search->uses.readers[atom->operands[0].reg->index])
        is_compared |= compares_with_expected(*reader, atom);
    const Loop *inner = loop_around(&search->loops, block_of(search->flow, atom), NULL);
    if (!is_compared || !inner) return false;
    Constants swapped = find_constants(search->arena, search->flow, assume_swapped, atom);
    return goes_round(&swapped, inner);
}

// Whether its loop tries one place after another until one is free. An insertion into a hash table
// also looks for its own key there.
static bool seeks_free_place(const Search *search, const PtxInst *atom) {
    if (atom->operands[0].kind != PTX_REGISTER) return false;
    VEC_EACH (reader, &search->uses.readers[atom->operands[0].reg->index])
        if ((*reader)->op == PTX_OP_SETP && (*reader)->operands[1].kind == PTX_REGISTER &&
            (*reader)->operands[2].kind == PTX_REGISTER)
            return false;
    return ends_loop(search, atom);
}

// A parent may be waiting for what its children give back, so more of its loops count.
static bool atomic_may_poll(Search *search, const PtxInst *atom) {
    PtxOperand operand = atom->operands[2];
    int64_t value = integer_of(&search->uses, operand);
    if (improves_bound(search->flow, &search->uses, atom)) return false;
    if (ptx_has_modifier(atom, "cas")) {
        if (value >= 0 && value == integer_of(&search->uses, atom->operands[3]))
            return true; // only a read
        // One that tries again with the value that it found waits for nobody.
        if (operand.kind == PTX_REGISTER && search->tainted[operand.reg->index] == search->stamp)
            return search->launches && goes_on_after_swap(search, atom);
    } else if (!ptx_has_modifier(atom, "exch") && value == 0) {
        return true;
    } else if (ptx_has_modifier(atom, "add") || ptx_has_modifier(atom, "inc") ||
               ptx_has_modifier(atom, "dec")) {
        // A counter that only rises comes to its bound by itself.
        if (!ends_loop(search, atom) || (value > 0 && !is_undone(search, atom))) return false;
    }
    return (search->launches && seeks_free_place(search, atom)) || repeats_address(search, atom);
}

static bool may_wait_at(const Search *search, const Loop *loop, const PtxInst *read) {
    if (!loop->has[block_of(search->flow, read)->index]) return false;
    Verdict *verdict = &search->verdicts[loop - search->loops.items];
    if (*verdict == UNJUDGED)
        *verdict = may_wait(search->flow, &search->uses, loop) ? MAY_WAIT : ENDS_ALONE;
    return *verdict == MAY_WAIT;
}

// Whether a loop around `read` may go on for as long as memory says, or is meant to pass the time.
static bool may_be_in_wait(const Search *search, const PtxInst *read) {
    PTX_EACH (inst, search->flow->function)
        if (inst->op == PTX_OP_NANOSLEEP && block_of(search->flow, inst)->cycle == search->cycle)
            return true;
    VEC_EACH (loop, &search->loops)
        if (may_wait_at(search, loop, read)) return true;
    return false;
}

// Whether a wait goes over the same addresses with `read` on each trip, as in a loop of its own.
static bool sweeps_again(Search *search, const PtxInst *read) {
    VEC_EACH (loop, &search->loops) {
        if (!may_wait_at(search, loop, read)) continue;
        if (!search->liveness) search->liveness = ptx_liveness(search->flow);
        PtxRegisters carried = ptx_live_before(search->liveness, loop->header->first);
        if (starts_over(search->flow, &search->uses, loop, &carried, read)) return true;
    }
    return false;
}

// Whether it may see a new value each time that it is repeated, with no fence between.
static bool reads_anew(const PtxInst *inst) {
    return is_synchronising_read(inst) || inst->op == PTX_OP_UNKNOWN || inst->op == PTX_OP_SULD ||
           inst->op == PTX_OP_MULTIMEM;
}

Polls find_polls(Program *program, Body *body) {
    Arena *arena = program->arena;
    PtxFunction *function = body->function;
    Search search = {
        .arena = arena, .flow = ptx_flow(arena, function), .uses = find_uses(arena, function)};
    size_t blocks = search.flow->blocks.count + 1;
    search.loops = find_loops(search.flow);
    search.tainted = ARENA_ARRAY(arena, uint32_t, function->registers.count + 1);
    search.sliced = ARENA_ARRAY(arena, uint32_t, function->registers.count + 1);
    search.verdicts = ARENA_ARRAY(arena, Verdict, search.loops.count + 1);

    search.effects = ARENA_ARRAY(arena, uint32_t, blocks + 1);
    PTX_EACH (inst, function) {
        if (inst->ptx_line) search.effects[block_of(search.flow, inst)->cycle] |= ptx_effects(inst);
        search.launches |= runtime_call(inst) == CALL_LAUNCH;
    }

    Polls polls = {0};
    PTX_EACH (inst, function) {
        bool reads = inst->op == PTX_OP_LD || reads_anew(inst);
        bool is_private =
            inst->space == PTX_LOCAL || inst->space == PTX_PARAM || inst->space == PTX_CONST;
        search.cycle = block_of(search.flow, inst)->cycle;
        if (!inst->ptx_line || !reads || is_private || !search.cycle) continue;
        bool is_plain = !reads_anew(inst) || ptx_has_modifier(inst, "cg");
        // A fence makes the compiler repeat plain loads, so these can poll too.
        if (!reads_anew(inst) && !(search.effects[search.cycle] & PTX_FENCE)) continue;
        search.stamp++;
        if (!steers_loop(&search, inst) || !may_be_in_wait(&search, inst)) continue;
        if (inst->op == PTX_OP_ATOM
                ? !atomic_may_poll(&search, inst)
                : is_plain && !repeats_address(&search, inst) && !sweeps_again(&search, inst))
            continue;
        VEC_PUSH(arena, &polls.all, inst);
        search.stamp++;
        if ((inst->op == PTX_OP_LD || inst->op == PTX_OP_ATOM) && repeats_address(&search, inst))
            VEC_PUSH(arena, &polls.in_place, inst);
    }
    return polls;
}

static bool calls_malloc(const PtxInst *inst) {
    const PtxFunction *callee = inst && inst->op == PTX_OP_CALL ? ptx_callee(inst) : NULL;
    return callee && !strcmp(callee->name, "malloc");
}

static Number assume_success(const PtxInst *inst, const void *context) {
    enum { SOME_BLOCK = 16 };
    (void)context;
    if (inst->op == PTX_OP_LD && calls_malloc(call_giving(inst))) return (Number){true, SOME_BLOCK};
    return (Number){inst->op == PTX_OP_BROOD_ASK && ptx_has_modifier(inst, "get") &&
                        inst->operands[1].value == BROOD_SLOT_ERROR,
                    0};
}

static bool asks_for_space(const PtxFlow *flow, const Loop *loop) {
    PTX_EACH (inst, flow->function)
        if ((runtime_call(inst) == CALL_LAUNCH || calls_malloc(inst)) &&
            loop->has[block_of(flow, inst)->index])
            return true;
    return false;
}

// nvcc may take the first try out of the loop, or give it the header of one around it.
static bool repeats_on_failure(const Constants *any, const Constants *usual, const Loop *loop) {
    VEC_EACH (latch, &loop->latches)
        if (is_edge_taken(any, *latch, loop->header) && !is_edge_taken(usual, *latch, loop->header))
            return true;
    return false;
}

// In a flattened recursion, a return on failure looks the same.
static bool is_early_return(const Kernel *kernel, const Constants *usual, const Loop *loop) {
    return has_all(kernel, BROOD_RECURSES) && goes_round(usual, loop);
}

bool retries_launches(Program *program, const Kernel *kernel) {
    const Body *body = &kernel->flat;
    const PtxFlow *flow = ptx_flow(program->arena, body->function);
    Loops loops = find_loops(flow);
    if (!loops.count) return false;
    Uses uses = find_uses(program->arena, body->function);
    Constants any = find_constants(program->arena, flow, NULL, NULL),
              usual = find_constants(program->arena, flow, assume_success, NULL);
    VEC_EACH (loop, &loops)
        if (asks_for_space(flow, loop) && repeats_on_failure(&any, &usual, loop) &&
            !is_early_return(kernel, &usual, loop) && may_wait(flow, &uses, loop))
            return true;
    return false;
}
