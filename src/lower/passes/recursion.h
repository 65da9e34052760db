// Recursive functions within a flat body. Calls become jumps, and the frames lie on a stack in
// local memory.
#pragma once

#include "lower/ir/copy.h"
#include "ptx/analysis/flow.h"

enum { FRAME_ALIGNMENT = 16 };

// The one copy of a recursive function, within one call from outside its cycle.
typedef struct Instance {
    PtxFunction *function;
    PtxLabel *entry, *on_return;
    VEC(PtxLabel *) return_sites; // a frame begins with an index into these
    Map offsets;                  // of its variables in the frame
    Map passed; // the body's variables for the parameters and results that are not
    uint32_t saved_offset, frame_bytes;
    uint32_t mark_offset; // of the hardware's stack pointer, if it has alloca; else 0
    PtxLiveness *liveness;
} Instance;

typedef void RegisterMove(Builder *builder, PtxRegister *reg, PtxOperand base, int64_t offset);

// Gives those of the variables that are in `space` their offsets from `end` on. Returns the new
// end.
uint32_t place_variables(Arena *arena, Map *offsets, const PtxVariables *variables, PtxSpace space,
                         uint32_t end);

// For stackrestore. A flattened function has no return to free what it takes with alloca.
PtxOperand save_stack(Builder *builder);

// Lays its frame out.
Instance *new_instance(Builder *builder, PtxFunction *function);
// For its body, which the caller is to emit at its `entry`.
Copy start_instance(Builder *builder, const Instance *instance);
// From the top of the stack.
int64_t frame_offset(const Instance *instance, const PtxVariable *variable);
// Spills or reloads what is live across `call`, or with no `copy` only measures it. Returns the
// end.
uint32_t move_live_registers(Copy *copy, const Instance *instance, const PtxInst *call,
                             RegisterMove *move);
void jump_to_instance(Builder *builder, Instance *callee, const PtxInst *call);
// Call once there are no more jumps to it.
void emit_returns(Builder *builder, const Instance *instance);
