// Writing a kernel that the host runtime or the dispatcher launches. Each takes the settings as its
// last parameter.
#pragma once

#include "lower/passes/passes.h"

typedef struct Entry {
    Body body;
    Builder builder;
    PtxVariable *settings;
    bool has_stack; // for flattened recursion
} Entry;

// Its name is NAME$SUFFIX. It takes the parameters of `like` first, unless that is NULL.
PtxFunction *start_entry(Entry *entry, Program *program, const char *name, const char *suffix,
                         const PtxFunction *like);
// Appends a body that stems from the kernel's, with the kernel's attributes and shared memory.
void add_kernel_body(Entry *entry, const Kernel *kernel, const Body *body);
// `kernel` is NULL for an entry that belongs to the whole graph.
void finish_entry(Entry *entry, Graph *graph, const Kernel *kernel);

// Stores the parameters of `from`, which are like the kernel's, in a launch's buffer.
void store_arguments(Builder *builder, const Kernel *kernel, const PtxFunction *from,
                     PtxOperand buffer);
PtxVariable *add_parameter(Program *program, PtxFunction *function, PtxVariables *list,
                           const PtxVariable *model);
void add_attribute(Program *program, PtxFunction *function, const char *name, uint32_t value);
void remove_attribute(PtxFunction *function, const char *name);
// Whether the user has bounded the kernel's registers, or its threads and so its registers.
bool has_bounds(const PtxFunction *kernel);
