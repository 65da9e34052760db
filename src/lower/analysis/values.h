// Where registers are written and read, and the constants that follow from that.
#pragma once

#include "lower/ir/program.h"

typedef struct Uses {
    Insts *writers, *readers; // by register index
} Uses;

// Stale after any edit, except that new registers are simply not covered.
Uses find_uses(Arena *arena, const PtxFunction *function);
// The one instruction that gives a register its value, always and as its only result; or NULL.
const PtxInst *only_writer(const Uses *uses, const PtxOperand *operand);

enum { MAX_VALUES = 16 };

// The integers and function addresses that an operand may be.
typedef struct Values {
    bool is_known;
    uint32_t count;
    PtxOperand items[MAX_VALUES];
} Values;

Values values_of(const Uses *uses, PtxOperand operand);
// The st.param that writes the word at `offset` of one of a call's arguments, or NULL.
PtxInst *argument_store(const PtxInst *call, uint32_t index, uint32_t offset);
// The first of the stores of its arguments that lead up to a call, or else the call.
PtxInst *start_of_call(PtxInst *call);
// The call that `inst` stores its argument `index` for, or NULL.
PtxInst *call_taking(const PtxInst *inst, uint32_t index);
// The values of the word at `offset` of one of a call's arguments.
Values argument_values(const Uses *uses, const PtxInst *call, uint32_t index, uint32_t offset);
// The one integer that it is, or -1.
int64_t integer_of(const Uses *uses, PtxOperand operand);
int64_t integer_argument(const Uses *uses, const PtxInst *call, uint32_t index, uint32_t offset);
// The call whose result `inst` loads, or NULL.
PtxInst *call_giving(const PtxInst *inst);
// The call that took the buffer which `launch` launches, if that can be told.
PtxInst *opening_of(const Uses *uses, const PtxInst *launch);
bool tests_for_null(const PtxInst *inst, const PtxRegister *buffer);
// Whether the launch is sure to come, and no other thread's can be ordered between the two, so that
// it may take its place in a stream with its buffer. `opening` may be NULL.
bool follows_at_once(const PtxInst *opening, const PtxInst *launch);
bool all_launches_follow_at_once(Arena *arena, PtxFunction *function);
bool takes_parameter_address(const PtxInst *inst);

bool holds(const Insts *insts, const PtxInst *inst);
// Whether a thread can come from one of `starts` to one of `goals` past none of `stops`.
bool leads_to(Arena *arena, const Insts *starts, const Insts *goals, const Insts *stops);
