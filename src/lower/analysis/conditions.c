#include "lower/analysis/conditions.h"

#include "lower/analysis/loops.h"

enum { DEEPEST_CONDITION = 4 };

static void add_comparison(Arena *arena, Bounds *bounds, const PtxInst *test, bool holds) {
    bool is_less = ptx_has_modifier(test, "lt") || ptx_has_modifier(test, "le");
    bool is_greater = ptx_has_modifier(test, "gt") || ptx_has_modifier(test, "ge");
    PtxType type = test->types[0];
    if (!(is_less || is_greater) || test->operand_count != 3 || !ptx_type_is_integer(type)) return;
    bool is_strict = ptx_has_modifier(test, "lt") || ptx_has_modifier(test, "gt");
    uint32_t lesser = is_less == holds ? 1 : 2;
    if (test->operands[lesser].kind != PTX_REGISTER) return;
    VEC_PUSH(arena, bounds,
             (Bound){test, &test->operands[lesser], test->operands[3 - lesser], is_strict == holds,
                     is_unsigned(type)});
}

static void add_bounds(Arena *arena, const Uses *uses, Bounds *bounds, PtxOperand predicate,
                       bool holds, uint32_t depth) {
    const PtxInst *inst = only_writer(uses, &predicate);
    if (!inst || depth > DEEPEST_CONDITION) return;
    holds ^= predicate.negated;
    if (inst->op == PTX_OP_SETP) add_comparison(arena, bounds, inst, holds);
    if (inst->op == PTX_OP_NOT)
        add_bounds(arena, uses, bounds, inst->operands[1], !holds, depth + 1);
    for (uint32_t i = 1; i <= 2 && inst->op == (holds ? PTX_OP_AND : PTX_OP_OR); i++)
        add_bounds(arena, uses, bounds, inst->operands[i], holds, depth + 1);
}

static Bounds bounds_of_edge(const PtxFlow *flow, const Uses *uses, const PtxBlock *from,
                             const PtxBlock *to) {
    Bounds bounds = {0};
    const PtxInst *branch = from->last;
    if (branch->op != PTX_OP_BRA || !branch->next) return bounds;
    bool is_taken = block_of(flow, branch->operands[0].label->place) == to;
    if (is_taken != (block_of(flow, branch->next) == to))
        add_bounds(flow->arena, uses, &bounds, branch->guard, is_taken, 0);
    return bounds;
}

static bool can_come_to(const PtxFlow *flow, const PtxBlock *start, const PtxBlock *goal,
                        PtxDetour detour) {
    return start == goal || ptx_blocks_after(flow, start, detour)[goal->index];
}

Bounds bounds_at(const PtxFlow *flow, const Uses *uses, const PtxBlock *block) {
    Bounds all = {0};
    VEC_EACH (from, &flow->blocks)
        VEC_EACH (to, &(*from)->successors) {
            Bounds own = bounds_of_edge(flow, uses, *from, *to);
            PtxDetour detour = {.avoided = *to, .avoided_after = *from};
            if (!own.count || can_come_to(flow, flow->blocks.items[0], block, detour)) continue;
            VEC_EACH (bound, &own) {
                const PtxInst *writer = only_writer(uses, bound->bounded);
                if (writer && !block_of(flow, writer)->cycle) VEC_PUSH(flow->arena, &all, *bound);
            }
        }
    return all;
}

// Whether `inst` is one of those from just after `step` to the end of its block.
static bool ends_block_after(const PtxFlow *flow, const PtxInst *step, const PtxInst *inst) {
    for (const PtxInst *last = block_of(flow, step)->last; step != last;)
        if ((step = step->next) == inst) return true;
    return false;
}

// The step's block must end in the test, and the other way out of it must never lead to the reader.
Bound bound_after_step(const PtxFlow *flow, const Uses *uses, const PtxInst *step,
                       const PtxInst *reader) {
    const PtxBlock *block = block_of(flow, step);
    if (block->successors.count != 2 || ends_block_after(flow, step, reader)) return (Bound){0};
    for (uint32_t way = 0; way < 2; way++) {
        const PtxBlock *other = block->successors.items[1 - way];
        if (can_come_to(flow, other, block_of(flow, reader), (PtxDetour){0})) continue;
        Bounds bounds = bounds_of_edge(flow, uses, block, block->successors.items[way]);
        VEC_EACH (bound, &bounds)
            if (bound->bounded->reg == step->operands[0].reg &&
                ends_block_after(flow, step, bound->test))
                return *bound;
    }
    return (Bound){0};
}
