#include "runtime/host/module/driver.h"

#include <dlfcn.h>

static cudaError_t lack_function(void) { return cudaErrorInsufficientDriver; }

void *find_in_driver(const char *name, void *_Atomic *cache) {
    void *function = *cache;
    if (function) return function;
    function = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
    if (!function) function = (void *)lack_function;
    *cache = function;
    return function;
}
