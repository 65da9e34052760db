// The loops of a function, inner ones too.
#pragma once

#include "ptx/analysis/flow.h"

typedef struct Loop {
    const PtxBlock *header;
    VEC(const PtxBlock *) latches; // from which it goes round again
    bool *has;                     // by block
    uint32_t size;                 // in blocks
} Loop;

typedef VEC(Loop) Loops;

Loops find_loops(const PtxFlow *flow);
// The innermost around `block` that is larger than `inner`, which may be NULL. Else NULL.
const Loop *loop_around(const Loops *loops, const PtxBlock *block, const Loop *inner);
// Whether one of the block's successors lies outside the loop.
bool leaves(const Loop *loop, const PtxBlock *block);

static inline PtxBlock *block_of(const PtxFlow *flow, const PtxInst *inst) {
    return map_get_pointer(&flow->block_of, inst);
}
