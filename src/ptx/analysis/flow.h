// The flow graph of one function, and what is computed from it. Any edit makes it stale.
#pragma once

#include "ptx/ir/ptx.h"

typedef struct PtxBlock {
    uint32_t index;        // in the order of the text; block 0 is the entry
    PtxInst *first, *last; // both belong to the block
    VEC(struct PtxBlock *) successors, predecessors;
    bool reachable;
    uint32_t cycle; // the blocks of one strongly connected component share it; 0 outside any cycle
} PtxBlock;

typedef struct PtxFlow {
    Arena *arena;
    PtxFunction *function;
    VEC(PtxBlock *) blocks;
    Map block_of; // by the address of an instruction
} PtxFlow;

// A block ends after bra, brx, ret, exit and trap, guarded or not, and before a label.
PtxFlow *ptx_flow(Arena *arena, PtxFunction *function);

// What a walk through the blocks keeps away from. Any member may be NULL.
typedef struct PtxDetour {
    const bool *within;            // by block; it enters no others
    const PtxBlock *avoided;       // nor this one,
    const PtxBlock *avoided_after; // or just not from here
} PtxDetour;

// For each block, whether one edge or more lead to it from `start`.
bool *ptx_blocks_after(const PtxFlow *flow, const PtxBlock *start, PtxDetour detour);

typedef struct PtxLiveness PtxLiveness;
typedef VEC(PtxRegister *) PtxRegisters;

// A guarded write does not end a register's life. A register is not live where no write reaches.
PtxLiveness *ptx_liveness(const PtxFlow *flow);
// The registers whose value just before `inst` may still be read, by rising index.
PtxRegisters ptx_live_before(const PtxLiveness *liveness, const PtxInst *inst);
// The most 32-bit words live at once, predicates aside.
uint32_t ptx_peak_pressure(const PtxLiveness *liveness);
