// Finds the loops that wait for nobody, whatever they read: those whose number of trips is settled
// when they begin, scans of an array, and the retries of lock-free code. Changes nothing.
#include "lower/analysis/trips.h"
#include "lower/analysis/calls.h"
#include "lower/analysis/constants.h"
#include "lower/ir/build.h"

enum { DEEPEST_FIXED = 4, LONGEST_STEP = 16 }; // instructions that are followed

typedef struct Trips {
    const PtxFlow *flow;
    const Uses *uses;
    const Loop *loop;
} Trips;

static bool is_in_loop(const Trips *trips, const PtxInst *inst) {
    return trips->loop->has[block_of(trips->flow, inst)->index];
}

static Insts writers_in_loop(const Trips *trips, const PtxOperand *operand) {
    Insts writers = {0};
    if (operand->kind != PTX_REGISTER) return writers;
    VEC_EACH (writer, &trips->uses->writers[operand->reg->index])
        if (is_in_loop(trips, *writer)) VEC_PUSH(trips->flow->arena, &writers, *writer);
    return writers;
}

static const PtxInst *sole_writer_in_loop(const Trips *trips, const PtxOperand *operand) {
    Insts writers = writers_in_loop(trips, operand);
    return writers.count == 1 && writers.items[0]->guard.kind == PTX_NONE ? writers.items[0] : NULL;
}

// Whether a thread can come back to `start` within the loop, and not by way of `avoided`.
static bool comes_round(const Trips *trips, const PtxBlock *start, const PtxBlock *avoided) {
    PtxDetour detour = {.within = trips->loop->has, .avoided = avoided};
    return ptx_blocks_after(trips->flow, start, detour)[start->index];
}

static bool runs_once_a_trip(const Trips *trips, const PtxInst *inst) {
    const PtxBlock *header = trips->loop->header, *block = block_of(trips->flow, inst);
    return block == header ||
           (!comes_round(trips, header, block) && !comes_round(trips, block, header));
}

static bool reads_what_may_change(const Trips *trips, const PtxInst *inst) {
    VEC_EACH (parameter, &trips->flow->function->parameters)
        if (*parameter == accessed_parameter(inst)) return false;
    return inst->space != PTX_CONST && ptx_effects(inst);
}

// The register or variable in the address of a load, a store or an atomic; else NULL.
static PtxOperand *base_of(const PtxInst *inst) {
    bool has_result = inst->op == PTX_OP_LD || inst->op == PTX_OP_ATOM;
    if (!has_result && inst->op != PTX_OP_ST && inst->op != PTX_OP_RED) return NULL;
    return &inst->operands[has_result].items[0];
}

// The instructions of the loop that some operands depend on.
typedef struct Sources {
    const Trips *trips;
    bool *is_seen; // by register
    Insts all;
} Sources;

static Sources no_sources(const Trips *trips) {
    size_t registers = trips->flow->function->registers.count + 1;
    return (Sources){trips, ARENA_ARRAY(trips->flow->arena, bool, registers), {0}};
}

static void add_writers(PtxOperand *leaf, unsigned access, void *context) {
    Sources *sources = context;
    if (leaf->kind != PTX_REGISTER || !(access & PTX_READ) || sources->is_seen[leaf->reg->index])
        return;
    sources->is_seen[leaf->reg->index] = true;
    Insts writers = writers_in_loop(sources->trips, leaf);
    VEC_EACH (writer, &writers) VEC_PUSH(sources->trips->flow->arena, &sources->all, *writer);
}

static void add_earlier(Sources *sources) {
    for (size_t i = 0; i < sources->all.count; i++)
        ptx_visit_operands(sources->all.items[i], add_writers, sources);
}

static Sources sources_of(const Trips *trips, PtxOperand *operand) {
    Sources sources = no_sources(trips);
    add_writers(operand, PTX_READ, &sources);
    add_earlier(&sources);
    return sources;
}

// ---- Settled trips ----

static bool is_exit(const Loop *loop, const PtxBlock *block) {
    PtxOp op = block->last->op;
    return op == PTX_OP_RET || op == PTX_OP_EXIT || op == PTX_OP_TRAP || leaves(loop, block);
}

static bool is_settled(const Trips *trips) {
    Sources sources = no_sources(trips);
    bool ends = false;
    VEC_EACH (block, &trips->flow->blocks) {
        if (!trips->loop->has[(*block)->index] || !is_exit(trips->loop, *block)) continue;
        if (!runs_once_a_trip(trips, (*block)->last)) return false;
        ptx_visit_operands((*block)->last, add_writers, &sources);
        ends = true;
    }
    add_earlier(&sources);
    VEC_EACH (inst, &sources.all)
        if (reads_what_may_change(trips, *inst) || !runs_once_a_trip(trips, *inst)) return false;
    return ends;
}

// ---- Scans ----

static bool is_plain_load(const PtxInst *inst) {
    return inst->op == PTX_OP_LD && !is_synchronising_read(inst) &&
           (inst->space == PTX_GLOBAL || inst->space == PTX_GENERIC);
}

// nvcc loads an array's address anew wherever a store might have changed it.
static bool is_fixed(const Trips *trips, const PtxOperand *operand, uint32_t depth) {
    if (operand->kind == PTX_ADDRESS) operand = &operand->items[0];
    if (operand->kind == PTX_VECTOR) return false;
    if (!writers_in_loop(trips, operand).count) return true;
    const PtxInst *inst = sole_writer_in_loop(trips, operand);
    if (!inst || depth > DEEPEST_FIXED ||
        (reads_what_may_change(trips, inst) && !is_plain_load(inst)))
        return false;
    for (uint32_t i = 1; i < inst->operand_count; i++)
        if (!is_fixed(trips, &inst->operands[i], depth + 1)) return false;
    return true;
}

// A constant, a side of the grid, or a product of such.
static bool is_never_zero(const Uses *uses, const PtxOperand *operand, uint32_t depth) {
    if (operand->kind == PTX_INTEGER) return operand->value;
    if (operand->kind == PTX_SPECIAL)
        return starts_with(operand->name, "%ntid") || starts_with(operand->name, "%nctaid");
    const PtxInst *inst = depth > DEEPEST_FIXED ? NULL : only_writer(uses, operand);
    if (!inst || ptx_has_modifier(inst, "hi") ||
        (inst->op != PTX_OP_MOV && inst->op != PTX_OP_CVT && inst->op != PTX_OP_MUL &&
         inst->op != PTX_OP_SHL))
        return false;
    return is_never_zero(uses, &inst->operands[1], depth + 1) &&
           (inst->op != PTX_OP_MUL || is_never_zero(uses, &inst->operands[2], depth + 1));
}

// Of an addition or a product that has one source which moves.
static bool has_other_than_zero(const Trips *trips, const PtxInst *inst) {
    return is_never_zero(trips->uses, &inst->operands[1], 0) ||
           is_never_zero(trips->uses, &inst->operands[2], 0);
}

static bool only_shifts(const PtxInst *inst) {
    return inst->op == PTX_OP_MOV || inst->op == PTX_OP_ADD || inst->op == PTX_OP_SUB ||
           inst->op == PTX_OP_CVTA || inst->op == PTX_OP_CVT;
}

// The one source that is not fixed, if the result is a linear function of that; else NULL.
static const PtxOperand *moving_source(const Trips *trips, const PtxInst *inst) {
    bool scales = inst->op == PTX_OP_MUL || inst->op == PTX_OP_MAD || inst->op == PTX_OP_SHL;
    if (!only_shifts(inst) && (!scales || ptx_has_modifier(inst, "hi"))) return NULL;
    for (uint32_t i = 0; i < 1u + (inst->op == PTX_OP_CVT); i++)
        if (!ptx_type_is_integer(inst->types[i]) || ptx_type_size(inst->types[i]) < 4) return NULL;
    const PtxOperand *moving = NULL;
    for (uint32_t i = 1; i < inst->operand_count; i++) {
        if (is_fixed(trips, &inst->operands[i], 0)) continue;
        if (moving || (i == 2 && (inst->op == PTX_OP_SUB || inst->op == PTX_OP_SHL))) return NULL;
        moving = &inst->operands[i];
    }
    bool is_factor = scales && inst->op != PTX_OP_SHL && moving != &inst->operands[3];
    return is_factor && !has_other_than_zero(trips, inst) ? NULL : moving;
}

// Whether it is a linear function of a counter that takes the same step on every trip.
static bool moves_steadily(const Trips *trips, const PtxOperand *operand) {
    const PtxInst *chain[LONGEST_STEP];
    for (uint32_t length = 0; operand && length < LONGEST_STEP; length++) {
        const PtxInst *inst = chain[length] = sole_writer_in_loop(trips, operand);
        bool steps = false;
        for (uint32_t i = length; i-- > 0 && only_shifts(chain[i]);) {
            bool adds = chain[i]->op == PTX_OP_ADD || chain[i]->op == PTX_OP_SUB;
            if (adds && !has_other_than_zero(trips, chain[i])) break;
            steps |= adds;
            if (chain[i] == inst) return steps;
        }
        operand = inst ? moving_source(trips, inst) : NULL;
        if (operand && !runs_once_a_trip(trips, inst)) return false;
    }
    return false;
}

// A loop that goes further into an array on every trip must end before the array does.
static bool is_scan(const Trips *trips) {
    PTX_EACH (inst, trips->flow->function)
        if (base_of(inst) && inst->guard.kind == PTX_NONE && is_in_loop(trips, inst) &&
            moves_steadily(trips, base_of(inst)) && runs_once_a_trip(trips, inst))
            return true;
    return false;
}

// Whether it may give another value on each trip, though its own sources do not.
static bool is_fresh_read(const Trips *trips, const PtxInst *inst) {
    return reads_what_may_change(trips, inst) &&
           !(base_of(inst) && is_fixed(trips, &inst->operands[0], 0));
}

// ---- Retries ----

// Whether the loop gets it from links alone: reads whose results decide their next addresses. With
// `never_stays`, it must follow one on every trip.
static bool follows_links(const Trips *trips, PtxOperand *operand, bool never_stays) {
    Sources sources = sources_of(trips, operand);
    bool has_link = false;
    VEC_EACH (source, &sources.all) {
        const PtxInst *inst = *source;
        if (never_stays && (inst->guard.kind != PTX_NONE || inst->op == PTX_OP_SELP ||
                            !runs_once_a_trip(trips, inst)))
            return false;
        if (!is_fresh_read(trips, inst)) continue;
        if (!base_of(inst)) return false;
        Sources of_address = sources_of(trips, base_of(inst));
        if (!holds(&of_address.all, inst)) return false;
        has_link = true;
    }
    return has_link;
}

// Whether `held` is the loop's latest word on what `read` will give. A swap may expect what was
// just loaded there. Or a link may name its own place, as at a root of a union-find.
static bool is_expected(const Trips *trips, const PtxInst *read, PtxOperand *held) {
    if (!read || held->kind != PTX_REGISTER) return false;
    bool swaps = read->op == PTX_OP_ATOM && ptx_has_modifier(read, "cas");
    if (swaps ? !is_register(&read->operands[2], held->reg) : read->op != PTX_OP_LD) return false;
    const PtxInst *load = sole_writer_in_loop(trips, held);
    if (swaps && load && load->op == PTX_OP_LD && runs_once_a_trip(trips, load) &&
        have_one_address(&load->operands[1], &read->operands[1]) &&
        accessed_bytes(load) == accessed_bytes(read))
        return true;
    if (swaps && values_of(trips->uses, read->operands[3]).is_known) return false; // a lock's mark
    return sources_of(trips, base_of(read)).is_seen[held->reg->index] &&
           follows_links(trips, held, !swaps);
}

static bool tests_expectation(const Trips *trips, PtxInst *inst) {
    if (inst->op != PTX_OP_SETP || inst->operand_count != 3 || !is_in_loop(trips, inst))
        return false;
    PtxOperand *one = &inst->operands[1], *other = &inst->operands[2];
    return is_expected(trips, sole_writer_in_loop(trips, one), other) ||
           is_expected(trips, sole_writer_in_loop(trips, other), one);
}

static Number assume_equal(const PtxInst *inst, const void *tests) {
    const Number equal[MAX_SOURCES] = {{true, 0}, {true, 0}};
    return holds(tests, inst) ? evaluate(inst, equal) : (Number){0};
}

// Such a loop ends as soon as memory holds what it expects. Only the progress of others keeps it
// going.
static bool is_retry(const Trips *trips) {
    Arena *arena = trips->flow->arena;
    Insts tests = {0};
    PTX_EACH (inst, trips->flow->function)
        if (tests_expectation(trips, inst)) VEC_PUSH(arena, &tests, inst);
    if (!tests.count) return false;
    Constants agreed = find_constants(arena, trips->flow, assume_equal, &tests);
    return agreed.is_reached[trips->loop->header->index] && !goes_round(&agreed, trips->loop);
}

bool may_wait(const PtxFlow *flow, const Uses *uses, const Loop *loop) {
    Trips trips = {flow, uses, loop};
    return !is_settled(&trips) && !is_scan(&trips) && !is_retry(&trips);
}

bool starts_over(const PtxFlow *flow, const Uses *uses, const Loop *loop,
                 const PtxRegisters *carried, const PtxInst *load) {
    Trips trips = {flow, uses, loop};
    Sources sources = sources_of(&trips, base_of(load));
    VEC_EACH (reg, carried)
        if (sources.is_seen[(*reg)->index] &&
            writers_in_loop(&trips, (PtxOperand[]){of_register(*reg)}).count)
            return false;
    VEC_EACH (inst, &sources.all)
        if (is_fresh_read(&trips, *inst)) return false;
    return true;
}
