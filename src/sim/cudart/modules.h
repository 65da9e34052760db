// The kernels and variables that a program registers, and their device code.
#pragma once

#include "ptx/link/container.h"
#include "sim/cudart/runtime.h"

typedef struct Module Module;

// A kernel, as the current context knows it.
typedef struct Kernel {
    VmKernel *vm;
    const PtxFunction *function;
    uint32_t *parameter_offsets;
    uint32_t parameter_bytes;
    int carveout; // a hint, kept only to be read back
} Kernel;

// `key` is a kernel's host function or its handle. Loads the module; NULL if there is no such
// kernel.
Kernel *modules_find_kernel(const void *key);
// The handle of a host function, or NULL. It loads nothing.
void *modules_kernel_handle(const void *key);
// The host function of a handle, or else `key` itself.
const void *modules_kernel_stub(const void *key);
// The device address of the variable whose host shadow is `symbol`, or NULL.
void *modules_find_symbol(const void *symbol, size_t *size);

// ---- Modules that the program loads itself ----

Module *modules_add(const ContainerEntries *entries, Error *error);
// Its handle as a library, which a registered module gets too when that is asked for.
void *modules_handle(Module *module);
// That of a kernel's handle, which it loads; or NULL.
Module *modules_of_kernel(const void *key);
void modules_remove(Module *module);
// The handle of a kernel, or NULL.
void *modules_kernel_named(const Module *module, const char *name);
void *modules_kernel_at(const Module *module, size_t index);
// NULL if there is none. `size` may be NULL.
void *modules_variable_named(Module *module, const char *name, size_t *size);

void modules_forget_device(void);
