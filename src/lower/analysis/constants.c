#include "lower/analysis/constants.h"

Number number_of(const Constants *constants, const PtxOperand *operand) {
    if (operand->selector) return (Number){0};
    if (operand->kind == PTX_REGISTER && operand->reg->type == PTX_PRED) {
        Number number = constants->numbers[operand->reg->index];
        return (Number){number.is_known, number.bits ^ operand->negated};
    }
    if (operand->negated) return (Number){0};
    if (operand->kind == PTX_INTEGER) return (Number){true, (uint64_t)operand->value};
    if (operand->kind == PTX_REGISTER) return constants->numbers[operand->reg->index];
    return (Number){0};
}

Number guard_of(const Constants *constants, const PtxInst *inst) {
    return inst->guard.kind == PTX_NONE ? (Number){true, 1} : number_of(constants, &inst->guard);
}

bool writes_one_register(const PtxInst *inst) {
    return inst->op != PTX_OP_UNKNOWN && inst->operand_count >= 2 &&
           inst->operand_count <= 1 + MAX_SOURCES && inst->operands[0].kind == PTX_REGISTER;
}

Number result_of(const Constants *constants, const PtxInst *inst) {
    if (!writes_one_register(inst)) return (Number){0};
    Number assumed = constants->assume ? constants->assume(inst, constants->context) : (Number){0};
    if (assumed.is_known) return assumed;
    Number sources[MAX_SOURCES] = {0};
    for (uint32_t i = 1; i < inst->operand_count; i++)
        sources[i - 1] = number_of(constants, &inst->operands[i]);
    Number result = evaluate(inst, sources);
    PtxType type = inst->operands[0].reg->type;
    uint32_t width = type == PTX_PRED ? 1 : 8 * ptx_type_size(type);
    if (width < 64) result.bits &= ((uint64_t)1 << width) - 1;
    return result;
}

static void meet(Constants *constants, const PtxRegister *reg, Number number) {
    Number *held = &constants->numbers[reg->index];
    bool *is_seen = &constants->is_seen[reg->index];
    if (*is_seen && (!held->is_known || (number.is_known && number.bits == held->bits))) return;
    *held = *is_seen ? (Number){0} : number;
    *is_seen = constants->changed = true;
}

static void note_unknown(PtxOperand *leaf, unsigned access, void *context) {
    if (leaf->kind == PTX_REGISTER && access & PTX_WRITTEN) meet(context, leaf->reg, (Number){0});
}

// A register that is read before any write is reached never becomes a constant.
static void note_read(PtxOperand *leaf, unsigned access, void *context) {
    if (leaf->kind == PTX_REGISTER && access & PTX_READ)
        ((Constants *)context)->is_seen[leaf->reg->index] = true;
}

bool is_edge_taken(const Constants *constants, const PtxBlock *from, const PtxBlock *to) {
    const PtxInst *last = from->last;
    Number guard = guard_of(constants, last);
    if (!constants->is_reached[from->index]) return false;
    return last->op != PTX_OP_BRA || !guard.is_known ||
           to->first == (guard.bits ? last->operands[0].label->place : last->next);
}

bool goes_round(const Constants *constants, const Loop *loop) {
    VEC_EACH (latch, &loop->latches)
        if (is_edge_taken(constants, *latch, loop->header)) return true;
    return false;
}

static void visit_block(Constants *constants, const PtxBlock *block) {
    for (PtxInst *inst = block->first; inst != block->last->next; inst = inst->next) {
        Number guard = guard_of(constants, inst);
        if (guard.is_known && !guard.bits) continue;
        ptx_visit_operands(inst, note_read, constants);
        Number result = result_of(constants, inst);
        if (result.is_known) meet(constants, inst->operands[0].reg, result);
        else ptx_visit_operands(inst, note_unknown, constants);
    }
    VEC_EACH (successor, &block->successors) {
        bool *is_reached = &constants->is_reached[(*successor)->index];
        if (!*is_reached && is_edge_taken(constants, block, *successor))
            *is_reached = constants->changed = true;
    }
}

Constants find_constants(Arena *arena, const PtxFlow *flow, Assumption *assume,
                         const void *context) {
    size_t registers = flow->function->registers.count + 1;
    Constants constants = {assume,
                           context,
                           ARENA_ARRAY(arena, Number, registers),
                           ARENA_ARRAY(arena, bool, registers),
                           ARENA_ARRAY(arena, bool, flow->blocks.count + 1),
                           true};
    constants.is_reached[0] = true;
    while (constants.changed) {
        constants.changed = false;
        VEC_EACH (block, &flow->blocks)
            if (constants.is_reached[(*block)->index]) visit_block(&constants, *block);
    }
    return constants;
}
