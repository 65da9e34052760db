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

static bool is_launch(const PtxInst *inst) { return runtime_call(inst) == CALL_LAUNCH; }

static bool can_reach(Program *program, const Kernel *kernel, bool (*is_goal)(const PtxInst *),
                      Assumption *assume, const void *context) {
    const PtxFlow *flow = ptx_flow(program->arena, kernel->flat.function);
    Constants constants = find_constants(program->arena, flow, assume, context);
    PTX_EACH (inst, flow->function)
        if (is_goal(inst) && constants.is_reached[block_of(flow, inst)->index]) return true;
    return false;
}

static bool launches_from_one(Program *program, const Kernel *kernel, const char *index) {
    Question question = {find_uses(program->arena, kernel->flat.function), index};
    return !can_reach(program, kernel, is_launch, assume_other_index, &question);
}

bool launches_from_one_block(Program *program, const Kernel *kernel) {
    return launches_from_one(program, kernel, "%ctaid.x");
}

bool launches_from_one_thread(Program *program, const Kernel *kernel) {
    return launches_from_one(program, kernel, "%tid.x");
}

// ---- The same with certainty ----

static bool is_special(const Uses *uses, const PtxOperand *operand, const char *name) {
    const PtxInst *move = only_writer(uses, operand);
    if (move && move->op == PTX_OP_MOV) operand = &move->operands[1];
    return operand->kind == PTX_SPECIAL && !strcmp(operand->name, name);
}

// Whether it is 0 in no thread but the first of a row.
static bool singles_out_first(const Uses *uses, const PtxOperand *operand, int depth) {
    if (is_special(uses, operand, "%tid.x")) return true;
    const PtxInst *inst = depth < MAX_DEPTH ? only_writer(uses, operand) : NULL;
    if (!inst) return false;
    const PtxOperand *sources = inst->operands + 1;
    if (inst->op == PTX_OP_OR)
        return singles_out_first(uses, &sources[0], depth + 1) ||
               singles_out_first(uses, &sources[1], depth + 1);
    return inst->op == PTX_OP_MAD && ptx_has_modifier(inst, "lo") &&
           (is_special(uses, &sources[0], "%ctaid.x") ||
            is_special(uses, &sources[1], "%ctaid.x")) &&
           singles_out_first(uses, &sources[2], depth + 1);
}

static Number assume_later_thread(const PtxInst *inst, const void *uses) {
    bool is_unequal = ptx_has_modifier(inst, "ne");
    return (Number){inst->op == PTX_OP_SETP && inst->operand_count == 3 &&
                        (is_unequal || ptx_has_modifier(inst, "eq")) &&
                        inst->operands[2].kind == PTX_INTEGER && !inst->operands[2].value &&
                        singles_out_first(uses, &inst->operands[1], 0),
                    is_unequal};
}

static bool makes_record(const PtxInst *inst) {
    return runtime_row(runtime_call(inst))->handling == HANDLING_RECORDS;
}

bool only_first_thread_calls(Program *program, const Kernel *kernel) {
    Uses uses = find_uses(program->arena, kernel->flat.function);
    return !can_reach(program, kernel, makes_record, assume_later_thread, &uses);
}
