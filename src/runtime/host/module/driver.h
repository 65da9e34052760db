// Calls of the driver API, which the program need not be linked with. Unlike the runtime's, they
// leave the thread's last error alone, and the user may not have seen that yet.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

// The driver's function, which `*cache` then holds; or one that only fails.
void *find_in_driver(const char *name, void *_Atomic *cache);

// cuda.h makes some names stand for a later revision, so they are expanded first.
#define CALL_DRIVER(name, ...) CALL_REVISION(name, __VA_ARGS__)
#define CALL_REVISION(name, ...)                                                                   \
    __extension__({                                                                                \
        static void *_Atomic cache;                                                                \
        (cudaError_t)((__typeof__(name) *)find_in_driver(#name, &cache))(__VA_ARGS__);             \
    })
