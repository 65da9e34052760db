// What a device link writes when brood has a part in it.
#pragma once

#include "driver/link/inputs.h"
#include "driver/link/table.h"

// The program for one real architecture.
typedef struct Target {
    const char *architecture; // "90", "90a"
    ContainerEntries units;   // the PTX of those of our units that have some for it
    ContainerEntry lowered;   // its `ptx` is NULL if nothing was lowered
    SplitProgram split;       // the same in two parts, where it is to be assembled
    bool needs_linker;        // the lowered code refers to device code that it does not hold
    bool is_relocatable;      // see lower.h
    bool is_implied;          // by the objects: the link does not name it
    bool is_ptx_only;         // the machine code of a named target comes first on its GPUs
} Target;

typedef VEC(Target) Targets;

// Does the work of the device link `steps`. `manifest` is NULL if nothing was lowered.
bool image_write(Build *build, const Steps *steps, const Inputs *inputs, const Targets *targets,
                 const Text *manifest);
