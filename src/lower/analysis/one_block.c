// Finds whether a kernel singles out one block, or one thread, to launch for all. Such programs
// often count on the other blocks having ended before the child starts. Needs a flat body.
#include <string.h>

#include "lower/analysis/analysis.h"
#include "lower/analysis/constants.h"
#include "lower/analysis/loops.h"

enum { MAX_DEPTH = 12 };

typedef struct Question {
    Uses uses;
    const char *index; // the special register that is to be singled out
} Question;

// How a value varies with that.
typedef enum Variation { SAME_FOR_ALL, DIFFERS_BY_INDEX, OTHERWISE } Variation;

static Variation variation_of(const Question *question, const PtxOperand *operand, int depth) {
    if (operand->kind == PTX_SPECIAL)
        return strcmp(operand->name, question->index) ? SAME_FOR_ALL : DIFFERS_BY_INDEX;
    if (operand->kind != PTX_REGISTER) return SAME_FOR_ALL;
    const Insts *writers = &question->uses.writers[operand->reg->index];
    if (writers->count != 1 || depth > MAX_DEPTH) return OTHERWISE;
    const PtxInst *inst = writers->items[0];
    if (accessed_parameter(inst)) return SAME_FOR_ALL;
    Variation most = ptx_effects(inst) ? OTHERWISE : SAME_FOR_ALL;
    for (uint32_t i = 1; i < inst->operand_count && most != OTHERWISE; i++) {
        Variation source = variation_of(question, &inst->operands[i], depth + 1);
        if (source > most) most = source;
    }
    PtxOp op = inst->op;
    bool keeps_apart = op == PTX_OP_MOV || op == PTX_OP_CVT || op == PTX_OP_ADD ||
                       op == PTX_OP_SUB || op == PTX_OP_NEG || op == PTX_OP_MUL ||
                       op == PTX_OP_MAD || op == PTX_OP_SHL || op == PTX_OP_OR;
    return most == DIFFERS_BY_INDEX && !keeps_apart ? OTHERWISE : most;
}

// Takes every test that singles out one index to fail.
static Number assume_other_index(const PtxInst *inst, const void *question) {
    bool is_unequal = ptx_has_modifier(inst, "ne");
    if (inst->op != PTX_OP_SETP || inst->operand_count != 3 ||
        !(is_unequal || ptx_has_modifier(inst, "eq")))
        return (Number){0};
    Variation left = variation_of(question, &inst->operands[1], 0),
              right = variation_of(question, &inst->operands[2], 0);
    return (Number){left != right && left != OTHERWISE && right != OTHERWISE, is_unequal};
}

static bool launches_from_one(Program *program, const Kernel *kernel, const char *index) {
    Question question = {find_uses(program->arena, kernel->flat.function), index};
    const PtxFlow *flow = ptx_flow(program->arena, kernel->flat.function);
    Constants others = find_constants(program->arena, flow, assume_other_index, &question);
    PTX_EACH (inst, flow->function)
        if (runtime_call(inst) == CALL_LAUNCH && others.is_reached[block_of(flow, inst)->index])
            return false;
    return true;
}

bool launches_from_one_block(Program *program, const Kernel *kernel) {
    return launches_from_one(program, kernel, "%ctaid.x");
}

bool launches_from_one_thread(Program *program, const Kernel *kernel) {
    return launches_from_one(program, kernel, "%tid.x");
}
