// The call graph, and the names of the device runtime.
#pragma once

#include "lower/ir/program.h"

enum { STREAM_LEGACY = 1, STREAM_PER_THREAD, STREAM_TAIL, STREAM_FIRE_AND_FORGET };

// What a function does, itself or through all that it may call.
typedef struct Summary {
    bool is_bound;      // it would not work unchanged inside a worker, or tells a fact
    bool calls_runtime; // anything that brood replaces
    bool starts_graph;  // it launches, waits or names a kernel
    bool needs_brood;   // it waits or passes arrays
    bool is_deep;       // its stack has no known bound
    uint32_t pressure;  // the most registers that are live in any that stays a call
    uint32_t cycle;     // shared by functions that may call each other; 0 without recursion
    Functions callees;
    uint32_t order, lowest; // for finding the cycles
    bool is_open;
} Summary;

// Fills program->addressed.
void find_addressed_functions(Program *program);
const Summary *summary_of(Program *program, PtxFunction *function);
// The most registers that are live in the function itself.
uint32_t peak_pressure(Program *program, PtxFunction *function);
// The functions that an indirect call may reach.
Functions possible_callees(Program *program, const PtxInst *call);

// What lowering does with a call of the device runtime.
typedef enum Handling {
    HANDLING_UNKNOWN,  // only NVIDIA's runtime has it
    HANDLING_SUSPENDS, // it becomes a place where the block suspends
    HANDLING_RECORDS,  // the scheduler has a function for each kind of caller
    HANDLING_LIBRARY,  // brood_lib_NAME is its body, in terms of the calls above
    HANDLING_QUERY,    // brood_query_NAME is its body, and reads what the host has written
    HANDLING_STAYS,    // NVIDIA's works anywhere
} Handling;

typedef enum RuntimeCall {
    CALL_NONE, // not one of the device runtime
    CALL_UNKNOWN,
#define RUNTIME_CALL(id, name, handling, stream) CALL_##id,
#include "lower/analysis/runtime_calls.def"
#undef RUNTIME_CALL
} RuntimeCall;

typedef struct RuntimeRow {
    const char *name;
    Handling handling;
    uint32_t stream;
} RuntimeRow;

// `function` may be NULL.
RuntimeCall runtime_call_of(const PtxFunction *function);
static inline RuntimeCall runtime_call(const PtxInst *inst) {
    return runtime_call_of(ptx_callee(inst));
}
static inline bool is_call_of(const PtxInst *call, RuntimeCall which) {
    return call && runtime_call(call) == which;
}
const RuntimeRow *runtime_row(RuntimeCall call);
// The scheduler's function `prefix` + the call's name, or NULL.
PtxFunction *scheduler_function(Program *program, const char *prefix, RuntimeCall call);
// The scheduler's function that is the whole body of a runtime call, or NULL.
PtxFunction *runtime_body(Program *program, const PtxFunction *function);
// Whether the driver or NVIDIA's library supplies this function, and it works anywhere.
bool is_harmless_extern(const PtxFunction *function);
bool is_assertion(const PtxFunction *function);
bool is_synchronising_read(const PtxInst *inst);
