// Finds whether a kernel singles out one block to launch for the whole grid. Such programs often
// count on the other blocks having ended before the child starts. Needs a flat body.
#include <string.h>

#include "lower/analysis/analysis.h"
#include "lower/analysis/constants.h"
#include "lower/analysis/loops.h"

enum { MAX_DEPTH = 12 };

// How a value varies within a grid.
typedef enum Variation { SAME_FOR_BLOCKS, DIFFERS_BY_BLOCK, OTHERWISE } Variation;

static Variation variation_of(const Uses *uses, const PtxOperand *operand, int depth) {
    if (operand->kind == PTX_SPECIAL)
        return strcmp(operand->name, "%ctaid.x") ? SAME_FOR_BLOCKS : DIFFERS_BY_BLOCK;
    if (operand->kind != PTX_REGISTER) return SAME_FOR_BLOCKS;
    const Insts *writers = &uses->writers[operand->reg->index];
    if (writers->count != 1 || depth > MAX_DEPTH) return OTHERWISE;
    const PtxInst *inst = writers->items[0];
    if (accessed_parameter(inst)) return SAME_FOR_BLOCKS;
    Variation most = ptx_effects(inst) ? OTHERWISE : SAME_FOR_BLOCKS;
    for (uint32_t i = 1; i < inst->operand_count && most != OTHERWISE; i++) {
        Variation source = variation_of(uses, &inst->operands[i], depth + 1);
        if (source > most) most = source;
    }
    PtxOp op = inst->op;
    bool keeps_blocks_apart = op == PTX_OP_MOV || op == PTX_OP_CVT || op == PTX_OP_ADD ||
                              op == PTX_OP_SUB || op == PTX_OP_NEG || op == PTX_OP_MUL ||
                              op == PTX_OP_MAD || op == PTX_OP_SHL || op == PTX_OP_OR;
    return most == DIFFERS_BY_BLOCK && !keeps_blocks_apart ? OTHERWISE : most;
}

// Takes every test that singles out one block to fail.
static Number assume_other_block(const PtxInst *inst, const void *uses) {
    bool is_unequal = ptx_has_modifier(inst, "ne");
    if (inst->op != PTX_OP_SETP || inst->operand_count != 3 ||
        !(is_unequal || ptx_has_modifier(inst, "eq")))
        return (Number){0};
    Variation left = variation_of(uses, &inst->operands[1], 0),
              right = variation_of(uses, &inst->operands[2], 0);
    return (Number){left != right && left != OTHERWISE && right != OTHERWISE, is_unequal};
}

bool launches_from_one_block(Program *program, const Kernel *kernel) {
    Uses uses = find_uses(program->arena, kernel->flat.function);
    const PtxFlow *flow = ptx_flow(program->arena, kernel->flat.function);
    Constants others = find_constants(program->arena, flow, assume_other_block, &uses);
    PTX_EACH (inst, flow->function)
        if (runtime_call(inst) == CALL_LAUNCH && others.is_reached[block_of(flow, inst)->index])
            return false;
    return true;
}
