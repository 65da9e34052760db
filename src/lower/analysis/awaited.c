// Guesses what a kernel's polls wait for. A lock, a barrier and a scan all write what they poll, so
// one that does not must be waiting for another grid. Needs a flat body, and changes nothing.
#include "lower/analysis/analysis.h"

// The variables and arguments that some addresses are computed or loaded from.
typedef struct Origins {
    Arena *arena;
    const Uses *uses;
    bool *is_seen; // by register
    Insts work;
    Strings names;
} Origins;

static void add_origin(PtxOperand *leaf, unsigned access, void *context) {
    Origins *origins = context;
    if (leaf->kind == PTX_VARIABLE) VEC_PUSH(origins->arena, &origins->names, leaf->variable->name);
    if (leaf->kind != PTX_REGISTER || !(access & PTX_READ) || origins->is_seen[leaf->reg->index] ||
        ptx_type_size(leaf->reg->type) != 8)
        return;
    origins->is_seen[leaf->reg->index] = true;
    VEC_EACH (writer, &origins->uses->writers[leaf->reg->index])
        VEC_PUSH(origins->arena, &origins->work, *writer);
}

static Strings origins_of(Arena *arena, const PtxFunction *function, const Uses *uses,
                          const Insts *accesses) {
    Origins origins = {
        arena, uses, ARENA_ARRAY(arena, bool, function->registers.count + 1), {0}, {0}};
    VEC_EACH (access, accesses)
        for (uint32_t i = 0; i < (*access)->operand_count; i++)
            if ((*access)->operands[i].kind == PTX_ADDRESS)
                add_origin(&(*access)->operands[i].items[0], PTX_READ, &origins);
    while (origins.work.count) {
        PtxInst *inst = origins.work.items[--origins.work.count];
        const PtxVariable *parameter = accessed_parameter(inst);
        if (parameter)
            VEC_PUSH(arena, &origins.names,
                     arena_format(arena, "%s+%d", parameter->name, (int)inst->operands[1].value));
        else ptx_visit_operands(inst, add_origin, &origins);
    }
    return origins.names;
}

static bool is_global(const PtxInst *inst) {
    return inst->space == PTX_GLOBAL || inst->space == PTX_GENERIC;
}

static bool is_mere_read(const Uses *uses, const PtxInst *atom) {
    int64_t value = integer_of(uses, atom->operands[2]);
    if (ptx_has_modifier(atom, "cas"))
        return value >= 0 && value == integer_of(uses, atom->operands[3]);
    return value == 0 && (ptx_has_modifier(atom, "add") || ptx_has_modifier(atom, "or") ||
                          ptx_has_modifier(atom, "xor") || ptx_has_modifier(atom, "max"));
}

// It puts its mark on a word that it hopes to find clear.
static bool takes_lock(const Uses *uses, const PtxInst *poll) {
    if (poll->op != PTX_OP_ATOM || is_mere_read(uses, poll)) return false;
    if (ptx_has_modifier(poll, "cas")) return integer_of(uses, poll->operands[2]) == 0;
    return ptx_has_modifier(poll, "exch") && integer_of(uses, poll->operands[2]) > 0;
}

static Map find_written(Arena *arena, PtxFunction *function, const Uses *uses, const Insts *polls) {
    Insts writes = {0};
    Map written = {0};
    PTX_EACH (inst, function)
        if (ptx_effects(inst) & PTX_WRITES_MEMORY && is_global(inst) && !holds(polls, inst) &&
            !(inst->op == PTX_OP_ATOM && is_mere_read(uses, inst)))
            VEC_PUSH(arena, &writes, inst);
    Strings names = origins_of(arena, function, uses, &writes);
    VEC_EACH (name, &names) map_put(arena, &written, *name, function);
    return written;
}

// CUB launches nothing cooperatively, so its blocks can wait only for those before them.
bool is_cubs(const Kernel *kernel) { return starts_with(kernel->function->name, "_ZN3cub"); }

Awaited find_awaited(Arena *arena, const Kernel *kernel, const Uses *uses, const Polls *polls) {
    PtxFunction *function = kernel->flat.function;
    Awaited awaited = AWAITS_RUNNING_BLOCKS;
    Map written = find_written(arena, function, uses, &polls->all);
    VEC_EACH (poll, &polls->all) {
        if (!is_global(*poll)) continue;
        bool is_written = false;
        Strings names = origins_of(arena, function, uses, &(Insts){.items = poll, .count = 1});
        VEC_EACH (name, &names) is_written |= map_get(&written, *name) != NULL;
        if (!is_written && holds(&polls->in_place, *poll)) return AWAITS_OTHER_GRID;
        if (!takes_lock(uses, *poll) && !is_cubs(kernel)) awaited = AWAITS_OWN_BLOCKS;
    }
    return awaited;
}
