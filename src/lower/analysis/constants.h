// Which registers of a function are constant, and which of its blocks can then run.
#pragma once

#include "lower/analysis/evaluate.h"
#include "lower/analysis/loops.h"

// What to take an instruction to write, if that is known.
typedef Number Assumption(const PtxInst *inst, const void *context);

// A register is constant if all its writes that can run agree.
typedef struct Constants {
    Assumption *assume; // may be NULL
    const void *context;
    Number *numbers;  // by register
    bool *is_seen;    // by register
    bool *is_reached; // by block
    bool changed;
} Constants;

Constants find_constants(Arena *arena, const PtxFlow *flow, Assumption *assume,
                         const void *context);
// Whether a thread can go from one block to a successor of it.
bool is_edge_taken(const Constants *constants, const PtxBlock *from, const PtxBlock *to);
bool goes_round(const Constants *constants, const Loop *loop);

Number number_of(const Constants *constants, const PtxOperand *operand);
// Whether the instruction's guard lets it run.
Number guard_of(const Constants *constants, const PtxInst *inst);
// What the instruction writes to the one register that is its first operand.
Number result_of(const Constants *constants, const PtxInst *inst);
bool writes_one_register(const PtxInst *inst);
