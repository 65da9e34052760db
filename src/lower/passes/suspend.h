// The places where a twin's threads can be suspended, and what they keep meanwhile.
#pragma once

#include "lower/analysis/values.h"
#include "lower/passes/passes.h"
#include "ptx/analysis/flow.h"

typedef struct Site {
    PtxInst *inst;
    PtxRegisters kept; // live before `inst`, and not cheaper to compute again
    Insts recomputed;  // copies of the instructions that give the rest, in order
} Site;

typedef struct Suspension {
    VEC(Site) sites;
    uint32_t kept_offset, kept_alignment; // in the body's locals
    PtxOperand site;                      // the register with the number of the thread's site
} Suspension;

// Call while the body still names its special registers and parameters.
void plan_suspension(Program *program, Body *body, const Insts *places, Suspension *suspension);
// Puts the thread's state in its locals and sets `site`.
void emit_save(Builder *builder, const Suspension *suspension, size_t index);
// Restores the state for `site` and jumps to its label. Runs on if that names none of the places.
void emit_resumption(Builder *builder, const Suspension *suspension, PtxLabel *const *resume_at);
