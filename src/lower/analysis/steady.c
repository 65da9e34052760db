// Finds the kernels whose trees are steady: how many launches they make follows from the kernel's
// shape and some bytes of its arguments, and from nothing in memory. One such tree then tells the
// number for all that are launched alike. The search goes back from the runtime calls, through
// values and branches, and from each child's arguments to its parent's stores.
#include <string.h>

#include "lower/analysis/loops.h"
#include "lower/analysis/slice.h"

static void add(Slice *slice, PtxInst *inst) {
    if (map_get_pointer(&slice->has, inst)) return;
    map_put_pointer(slice->arena, &slice->has, inst, inst);
    VEC_PUSH(slice->arena, &slice->work, inst);
}

// ---- Values ----

static bool is_index(const char *special) {
    static const char *const names[] = {"%tid.", "%ntid.", "%ctaid.", "%nctaid.", "WARP_SZ"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (starts_with(special, names[i])) return true;
    return false;
}

static void add_source(PtxOperand *leaf, unsigned access, void *context) {
    Slice *slice = context;
    if (leaf->kind == PTX_REGISTER && access & PTX_READ)
        VEC_EACH (writer, &slice->uses.writers[leaf->reg->index]) add(slice, *writer);
    if (leaf->kind == PTX_SPECIAL) slice->kernel->is_steady &= is_index(leaf->name);
}

// A structure's fields may be read through a register that holds its address.
static const PtxOperand *parameter_in(const Slice *slice, const PtxOperand *base) {
    if (base->kind == PTX_VARIABLE) return base;
    const Insts *writers = base->kind == PTX_REGISTER ? &slice->uses.writers[base->reg->index] : 0;
    const PtxInst *move = writers && writers->count == 1 ? writers->items[0] : NULL;
    return move && move->op == PTX_OP_MOV ? parameter_in(slice, &move->operands[1]) : NULL;
}

// False if the load is of no argument of the kernel's.
static bool add_argument(Slice *slice, const PtxInst *load) {
    const PtxVariables *parameters = &slice->kernel->function->parameters;
    const PtxOperand *base = parameter_in(slice, &load->operands[1].items[0]);
    for (size_t i = 0; base && i < parameters->count; i++) {
        uint64_t offset = (uint64_t)(base->value + load->operands[1].value);
        if (parameters->items[i] != base->variable || offset > base->variable->size ||
            offset + accessed_bytes(load) > base->variable->size)
            continue;
        memset(slice->kernel->decisive + slice->offsets[i] + offset, true, accessed_bytes(load));
        return true;
    }
    return false;
}

static bool add_loaded(Slice *slice, const PtxInst *load) {
    if (load->space != PTX_PARAM) return values_of(&slice->uses, load->operands[0]).is_known;
    PtxInst *call = call_giving(load);
    if (call) add(slice, call);
    return call || add_argument(slice, load);
}

// A launch fails by its shape. A bad stream or event is a mistake, which no count need allow for.
static bool add_outcome(Slice *slice, const PtxInst *call) {
    RuntimeCall which = runtime_call(call);
    for (PtxInst *inst = call->previous; inst && inst->op != PTX_OP_CALL; inst = inst->previous) {
        const PtxVariable *argument = inst->op == PTX_OP_ST ? accessed_parameter(inst) : NULL;
        if (argument && (which == CALL_OPEN ||
                         (which == CALL_LAUNCH && argument == call->operands[2].items[0].variable)))
            add(slice, inst);
    }
    return runtime_row(which)->handling == HANDLING_RECORDS;
}

static bool is_last_error(const PtxInst *inst, const char *access) {
    return ptx_has_modifier(inst, access) && inst->operands[1].kind == PTX_INTEGER &&
           inst->operands[1].value == BROOD_SLOT_ERROR;
}

static bool add_last_error(Slice *slice, const PtxInst *question) {
    PTX_EACH (inst, slice->flow->function)
        if (inst->op == PTX_OP_BROOD_TELL ? is_last_error(inst, "set")
                                          : runtime_call(inst) == CALL_OPEN)
            add(slice, inst);
    return is_last_error(question, "get");
}

// False if it depends on more than its operands and what this adds.
static bool add_hidden_sources(Slice *slice, const PtxInst *inst) {
    switch (inst->op) {
    case PTX_OP_LD: return add_loaded(slice, inst);
    case PTX_OP_CALL: return add_outcome(slice, inst);
    case PTX_OP_BROOD_ASK: return add_last_error(slice, inst);
    case PTX_OP_ST:
    case PTX_OP_BROOD_TELL: return true;
    case PTX_OP_UNKNOWN: return false;
    default: return !(ptx_effects(inst) & ~(uint32_t)PTX_CONTROL);
    }
}

// ---- Branches ----

static uint32_t first_from(const Slice *slice, const PtxBlock *block) {
    return slice->counts[block->index] ? block->index + 1 : slice->after[block->index];
}

// A way that traps leads to nothing, since no tree follows that one.
static uint32_t first_after(const Slice *slice, const PtxBlock *block) {
    uint32_t first = block->last->next || block->last->op == PTX_OP_TRAP ? NO_WAY : ENDS;
    VEC_EACH (next, &block->successors) {
        uint32_t way = first_from(slice, *next);
        if (way != NO_WAY) first = first == NO_WAY || first == way ? way : SEVERAL;
    }
    return first;
}

static void find_first_blocks(Slice *slice) {
    size_t count = slice->flow->blocks.count;
    memset(slice->after, NO_WAY, count * sizeof *slice->after);
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t i = count; i-- > 0;) {
            uint32_t first = first_after(slice, slice->flow->blocks.items[i]);
            has_changed |= first != slice->after[i];
            slice->after[i] = first;
        }
    }
}

// Whether it is a flag in memory, or a test of one.
static bool is_flag(const Slice *slice, const PtxOperand *operand, int depth) {
    enum { DEEPEST_TEST = 4 };
    const Insts *writers =
        operand->kind == PTX_REGISTER ? &slice->uses.writers[operand->reg->index] : NULL;
    if (!writers || writers->count != 1 || depth > DEEPEST_TEST) return false;
    const PtxInst *inst = writers->items[0];
    if (inst->op == PTX_OP_LD) return inst->space != PTX_PARAM;
    return inst->operand_count > 1 && is_flag(slice, &inst->operands[1], depth + 1);
}

static void add_branch(Slice *slice, const PtxBlock *block) {
    if (block->last->op != PTX_OP_BRA || !is_flag(slice, &block->last->guard, 0)) {
        add(slice, block->last);
        return;
    }
    VEC_EACH (fork, &slice->forks)
        if (*fork == block->last) return;
    VEC_PUSH(slice->arena, &slice->forks, block->last);
    slice->counts[block->index] = true;
}

// Adds the last branches that choose between blocks that count.
static void add_branches(Slice *slice) {
    find_first_blocks(slice);
    VEC_EACH (block, &slice->flow->blocks)
        VEC_EACH (next, &(*block)->successors) {
            uint32_t way = first_from(slice, *next);
            if (slice->after[(*block)->index] == SEVERAL && way != SEVERAL && way != NO_WAY)
                add_branch(slice, *block);
        }
}

// ---- Children ----

// Adds the stores that fill the child's decisive bytes. `reg` points `offset` into the buffer.
// False if it goes where we cannot follow.
static bool add_stores(Slice *slice, const Kernel *child, const PtxOperand *reg, int64_t offset) {
    if (reg->kind != PTX_REGISTER || slice->uses.writers[reg->reg->index].count != 1) return false;
    VEC_EACH (reader, &slice->uses.readers[reg->reg->index]) {
        PtxInst *inst = *reader;
        const PtxOperand *operands = inst->operands;
        bool adds = inst->op == PTX_OP_ADD && operands[2].kind == PTX_INTEGER;
        if (adds || inst->op == PTX_OP_MOV) {
            if (!add_stores(slice, child, operands, offset + (adds ? operands[2].value : 0)))
                return false;
        } else if (inst->op == PTX_OP_ST && is_register(&operands[0].items[0], reg->reg)) {
            uint64_t first = (uint64_t)(offset + operands[0].value);
            for (uint64_t at = first; at < first + accessed_bytes(inst); at++)
                if (at < child->argument_bytes && child->decisive[at]) add(slice, inst);
        } else if (inst->op != PTX_OP_SETP && !is_call_of(call_taking(inst, 0), CALL_LAUNCH)) {
            return false;
        }
    }
    return true;
}

static bool add_children(Slice *slice) {
    const LaunchSite *site = slice->kernel->sites.items;
    PTX_EACH (inst, slice->flow->function) {
        if (runtime_call(inst) != CALL_OPEN) continue;
        const PtxInst *buffer = inst->next;
        while (buffer && call_giving(buffer) != inst) buffer = buffer->next;
        VEC_EACH (child, &site->targets) {
            if (!((*child)->traits & BROOD_LAUNCHES)) continue;
            add(slice, inst);
            if (!(*child)->is_steady || !buffer || !add_stores(slice, *child, buffer->operands, 0))
                return false;
        }
        site++;
    }
    return true;
}

// ---- Kernels ----

bool has_launching_child(const Kernel *kernel) {
    VEC_EACH (site, &kernel->sites)
        VEC_EACH (child, &site->targets)
            if ((*child)->traits & BROOD_LAUNCHES) return true;
    return false;
}

// A leaf is counted when its buffer is taken. Whether it then starts changes nothing.
static Slice start_slice(Arena *arena, Kernel *kernel) {
    PtxFunction *flat = kernel->flat.function;
    Slice slice = {.arena = arena,
                   .kernel = kernel,
                   .flow = ptx_flow(arena, flat),
                   .uses = find_uses(arena, flat)};
    slice.offsets = ARENA_ARRAY(arena, uint32_t, kernel->function->parameters.count + 1);
    slice.counts = ARENA_ARRAY(arena, bool, slice.flow->blocks.count + 1);
    slice.after = ARENA_ARRAY(arena, uint32_t, slice.flow->blocks.count + 1);
    ptx_parameter_layout(kernel->function, slice.offsets);
    kernel->decisive = ARENA_ARRAY(arena, bool, kernel->argument_bytes + 1);
    kernel->is_steady = true;
    PTX_EACH (inst, flat) {
        RuntimeCall call = runtime_call(inst);
        if (runtime_row(call)->handling != HANDLING_RECORDS ||
            (call == CALL_LAUNCH && !has_launching_child(kernel)))
            continue;
        map_put_pointer(arena, &slice.calls, inst, inst);
        slice.counts[block_of(slice.flow, inst)->index] = true;
    }
    return slice;
}

// True if it has found anything new.
static bool grow(Slice *slice) {
    Kernel *kernel = slice->kernel;
    size_t before = slice->has.count + slice->forks.count;
    if (!kernel->is_steady) return false;
    if (!add_children(slice)) kernel->is_steady = false;
    add_branches(slice);
    while (slice->work.count && kernel->is_steady) {
        PtxInst *inst = slice->work.items[--slice->work.count];
        slice->counts[block_of(slice->flow, inst)->index] = true;
        ptx_visit_operands(inst, add_source, slice);
        if (!add_hidden_sources(slice, inst)) kernel->is_steady = false;
    }
    return !kernel->is_steady || slice->has.count + slice->forks.count > before;
}

// Call once no slice grows. True if the kernel proves not to be steady.
static bool fails_at_fork(Slice *slice) {
    if (!slice->kernel->is_steady) return false;
    VEC_EACH (fork, &slice->forks) slice->kernel->is_steady &= has_like_ways(slice, *fork);
    return !slice->kernel->is_steady;
}

void find_steady_kernels(Program *program, const Kernels *parents) {
    VEC(Slice) slices = {0};
    VEC_EACH (kernel, parents)
        VEC_PUSH(program->arena, &slices, start_slice(program->arena, *kernel));
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        VEC_EACH (slice, &slices) has_grown |= grow(slice);
        VEC_EACH (slice, &slices) has_grown = has_grown || fails_at_fork(slice);
    }
}
