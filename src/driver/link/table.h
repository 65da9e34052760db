// Once ptxas has seen a kernel's address taken, it keeps no value of that kernel in a uniform
// register for long, which costs a worker up to a seventh of its speed. So the table of entries is
// assembled apart, and nvlink puts it in place of an empty one.
#pragma once

#include "base/text.h"
#include "ptx/ir/ptx.h"

typedef struct SplitProgram {
    Text code, table; // PTX; both are empty if the program stays whole
    Text blank;       // a module that defines nothing, for the same architecture
} SplitProgram;

// Changes `program`.
SplitProgram table_split_off(PtxModule *program);
