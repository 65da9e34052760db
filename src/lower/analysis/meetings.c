// Finds where the lanes of a warp may meet from different places in the code, as when each way of a
// branch has a collective of its own. Changes nothing.
#include <string.h>

#include "lower/analysis/analysis.h"
#include "lower/analysis/loops.h"

PtxOperand *mask_of(const PtxInst *collective) {
    return &collective->operands[collective->operand_count - 1];
}

int64_t constant_mask(const Uses *uses, const PtxInst *collective) {
    Values masks = values_of(uses, *mask_of(collective));
    return masks.is_known && masks.count == 1 ? (int64_t)(uint32_t)masks.items[0].value : -1;
}

// Stands for more than one place.
static const PtxInst SEVERAL;

static const PtxInst *either(const PtxInst *one, const PtxInst *other) {
    return !one || one == other ? other : other ? &SEVERAL : one;
}

static const PtxInst *first_after(const PtxBlock *block, const PtxInst *const *firsts) {
    const PtxInst *first = NULL;
    VEC_EACH (next, &block->successors) first = either(first, firsts[(*next)->index]);
    return first;
}

static void mark_blocks_after(const PtxFlow *flow, const PtxBlock *fork, bool *is_mixed) {
    const bool *is_after = ptx_blocks_after(flow, fork, (PtxDetour){0});
    for (size_t i = 0; i < flow->blocks.count; i++) is_mixed[i] |= is_after[i];
}

// All lanes of a warp come to the same one.
static bool is_aligned_barrier(const PtxInst *inst) {
    return ptx_source_does(inst, PTX_BLOCK_BARRIER) && inst->guard.kind == PTX_NONE &&
           (inst->op == PTX_OP_BAR || ptx_has_modifier(inst, "aligned"));
}

// Only collectives of one opcode can meet. Lanes that have met apart may stay apart for good.
static void mark_for(const PtxFlow *flow, PtxOp op, bool *is_mixed) {
    size_t count = flow->blocks.count;
    const PtxInst **firsts = ARENA_ARRAY(flow->arena, const PtxInst *, count);
    bool *has_own = ARENA_ARRAY(flow->arena, bool, count);
    PTX_EACH (inst, flow->function) {
        bool meets = inst->op == op && ptx_source_does(inst, PTX_WARP_MASKED);
        if (!meets && !is_aligned_barrier(inst)) continue;
        const PtxBlock *block = block_of(flow, inst);
        if (!has_own[block->index]) firsts[block->index] = meets ? inst : NULL;
        has_own[block->index] = true;
        if (inst->guard.kind != PTX_NONE) memset(is_mixed, true, count);
    }
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t i = count; i-- > 0;) {
            const PtxInst *first =
                has_own[i] ? firsts[i] : first_after(flow->blocks.items[i], firsts);
            has_changed |= first != firsts[i];
            firsts[i] = first;
        }
    }
    VEC_EACH (block, &flow->blocks)
        if (!is_mixed[(*block)->index] && first_after(*block, firsts) == &SEVERAL)
            mark_blocks_after(flow, *block, is_mixed);
}

bool *find_mixed_meetings(const PtxFlow *flow) {
    bool *is_mixed = ARENA_ARRAY(flow->arena, bool, flow->blocks.count);
    bool is_done[PTX_OP_COUNT] = {false};
    PTX_EACH (inst, flow->function) {
        if (is_done[inst->op] || !ptx_source_does(inst, PTX_WARP_MASKED)) continue;
        is_done[inst->op] = true;
        mark_for(flow, inst->op, is_mixed);
    }
    return is_mixed;
}
