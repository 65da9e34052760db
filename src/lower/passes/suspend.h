// The places where a twin's threads can be suspended, and what they keep meanwhile.
#pragma once

#include "lower/analysis/values.h"
#include "lower/passes/passes.h"
#include "ptx/analysis/flow.h"

typedef struct Site {
    PtxInst *inst;
    const struct Entrance *entrance; // of the innermost loop around it, if that has one
    PtxRegisters kept;               // live before `inst`, and not cheaper to compute again
    Insts recomputed;                // copies of the instructions that give the rest, in order
} Site;

// ptxas lets lanes that have parted meet again only in a loop that is entered by its header. So a
// thread that resumes may come to its site by way of those.
typedef struct Entrance {
    Site start; // nothing is saved there
    PtxLabel *header, *onward;
} Entrance;

typedef struct Suspension {
    VEC(Site) sites;
    VEC(Entrance *) entrances;
    uint32_t kept_offset, kept_alignment; // in the body's locals
    PtxOperand site;                      // the register with the number of the thread's site
} Suspension;

// Call while the body still names its special registers and parameters.
void plan_suspension(Program *program, Body *body, const Insts *places, bool has_entrances,
                     Suspension *suspension);
// Has each entrance's header send on the threads that resume. Call before any other change.
void open_entrances(Program *program, Body *body, const Suspension *suspension);
// Puts the thread's state in its locals and sets `site`.
void emit_save(Builder *builder, const Suspension *suspension, size_t index);
// Restores the state for `site` and jumps to its label. Runs on if that names none of the places.
void emit_resumption(Builder *builder, const Suspension *suspension, PtxLabel *const *resume_at);
