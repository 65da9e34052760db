// Finds the atomics with which a search improves a bound that it shares. Changes nothing.
#include "lower/analysis/constants.h"
#include "lower/analysis/trips.h"
#include "lower/ir/build.h"

enum { MOST_COPIES = 8 }; // between the atomic and the test

typedef struct Bound {
    const PtxFlow *flow;
    const Uses *uses;
    const PtxInst *atom;
    PtxOp better;  // min or max
    bool is_equal; // the offer is taken to equal the bound, or else to be worse
} Bound;

// Whether the loop sets `reg` to nothing but the better of the offer and more. `held` is taken to
// be such a register. Sets `*is_updated` if it gets that from the atomic.
static bool holds_bound(const Bound *bound, const PtxRegister *reg, const PtxRegister *held,
                        uint32_t depth, bool *is_updated) {
    const PtxOperand *result = &bound->atom->operands[0], *offer = &bound->atom->operands[2];
    VEC_EACH (writer, &bound->uses->writers[reg->index]) {
        const PtxInst *inst = *writer;
        const PtxOperand *one = &inst->operands[1], *other = &inst->operands[2];
        if (block_of(bound->flow, inst)->cycle != block_of(bound->flow, bound->atom)->cycle)
            continue;
        if (inst->op == bound->better &&
            (is_register(one, offer->reg) || is_register(other, offer->reg))) {
            *is_updated |= is_register(one, result->reg) || is_register(other, result->reg);
        } else if (inst->op != PTX_OP_MOV || one->kind != PTX_REGISTER || depth > MOST_COPIES ||
                   (one->reg != held &&
                    !holds_bound(bound, one->reg, held, depth + 1, is_updated))) {
            return false;
        }
    }
    return true;
}

static Number assume_no_better(const PtxInst *inst, const void *context) {
    const Bound *bound = context;
    const PtxRegister *offer = bound->atom->operands[2].reg;
    if (inst->op != PTX_OP_SETP || inst->operand_count != 3) return (Number){0};
    uint32_t own = is_register(&inst->operands[2], offer);
    const PtxOperand *known = &inst->operands[2 - own];
    bool is_updated = false;
    if (!is_register(&inst->operands[1 + own], offer) || known->kind != PTX_REGISTER ||
        !holds_bound(bound, known->reg, known->reg, 0, &is_updated) || !is_updated)
        return (Number){0};
    Number sources[MAX_SOURCES] = {{true, 1}, {true, 1}};
    if (!bound->is_equal) sources[own].bits = bound->better == PTX_OP_MIN ? 2 : 0;
    return evaluate(inst, sources);
}

static bool is_reached_with(Bound bound, bool is_equal) {
    bound.is_equal = is_equal;
    Constants constants = find_constants(bound.flow->arena, bound.flow, assume_no_better, &bound);
    return constants.is_reached[block_of(bound.flow, bound.atom)->index];
}

bool improves_bound(const PtxFlow *flow, const Uses *uses, const PtxInst *atom) {
    bool is_min = ptx_has_modifier(atom, "min");
    if (!(is_min || ptx_has_modifier(atom, "max")) || atom->operands[0].kind != PTX_REGISTER ||
        atom->operands[2].kind != PTX_REGISTER)
        return false;
    Bound bound = {flow, uses, atom, is_min ? PTX_OP_MIN : PTX_OP_MAX, false};
    return !is_reached_with(bound, true) && !is_reached_with(bound, false);
}
