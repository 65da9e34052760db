// The part of one kernel that decides its tree's launches. steady.c finds it.
#pragma once

#include "lower/analysis/analysis.h"

// The first block that counts on the ways on from some place: its index plus one, or one of these.
enum { NO_WAY = 0, ENDS = INT32_MAX - 1, SEVERAL = INT32_MAX };

typedef struct Slice {
    Arena *arena;
    Kernel *kernel;
    const PtxFlow *flow;
    Uses uses;
    uint32_t *offsets; // of its parameters
    Map calls;         // those that are counted
    Map has;           // the instructions that decide how often, and the children's own launches
    Insts work;        // those whose sources have yet to be added
    bool *counts;      // for each block, whether it matters how often that runs
    uint32_t *after;   // for each block, the first that counts after it
    Insts forks;       // branches that depend on memory, and so must not matter
} Slice;

// Whether both ways of the fork do the same, as far as the slice goes. nvcc makes such forks when
// it takes a test of a flag out of a loop, and copies the loop.
bool has_like_ways(const Slice *slice, const PtxInst *fork);
