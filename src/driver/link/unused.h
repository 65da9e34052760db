// nvlink drops the kernels that no host code names, and so takes programs whose dead code has
// faults.
#pragma once

#include "driver/link/inputs.h"
#include "ptx/ir/ptx.h"

// Patterns for the kernels and constants that the host code names. Empty where nvlink would keep
// all.
Strings unused_host_names(Arena *arena, const Inputs *inputs);
// Removes what nvlink would, given those patterns.
void unused_remove(PtxModule *program, const Strings *host_names);
