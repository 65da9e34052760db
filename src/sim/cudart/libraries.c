// Code that a program loads while it runs, and the way from the runtime to the driver API. The
// toolkit's declarations are left out, since older ones lack most of these calls.
#include <dlfcn.h>

#include "base/file.h"
#include "ptx/link/images.h"
#include "sim/cudart/for_driver.h"
#include "sim/cudart/handles.h"
#include "sim/cudart/modules.h"

enum { PER_THREAD_STREAM = 2 }; // a flag of cuGetProcAddress

static cudaError_t explain(const char *name, const Error *error, cudaError_t status) {
    fprintf(stderr, "brood: the CPU device cannot load %s: %s\n", name, error->message);
    if (status == cudaErrorNoKernelImageForDevice)
        fputs("brood: help: build it with -lineinfo, which keeps the PTX in it, or load PTX\n",
              stderr);
    return status;
}

static cudaError_t load(void **library, const char *name, const void *image, size_t size) {
    Arena *arena = arena_create();
    ContainerEntries entries = {0};
    Error error;
    Module *module = NULL;
    cudaError_t status = cudaSuccess;
    if (!image_read(arena, name, image, size, DEVICE_SM, &entries, &error))
        status = explain(name, &error, cudaErrorNoKernelImageForDevice);
    else if (!(module = modules_add(&entries, &error)))
        status = explain(name, &error, cudaErrorInvalidPtx);
    else *library = modules_handle(module);
    arena_destroy(arena);
    return finish(status);
}

// The options that follow tune a compiler that the CPU device does not use.
cudaError_t cudaLibraryLoadData(void **library, const void *code) {
    return library && code ? load(library, "the module", code, IMAGE_SIZE_UNKNOWN)
                           : finish(cudaErrorInvalidValue);
}

cudaError_t cudaLibraryLoadFromFile(void **library, const char *path) {
    if (!library || !path) return finish(cudaErrorInvalidValue);
    Text bytes = {.arena = arena_create()};
    Error error;
    cudaError_t status = file_read(path, &bytes, &error)
                             ? load(library, path, text_string(&bytes), bytes.length)
                             : finish(cudaErrorFileNotFound);
    arena_destroy(bytes.arena);
    return status;
}

cudaError_t cudaLibraryUnload(void *library) {
    Module *module = handle_take(HANDLE_LIBRARY, library);
    if (module) modules_remove(module);
    return finish(module ? cudaSuccess : cudaErrorInvalidResourceHandle);
}

cudaError_t cudaLibraryGetKernel(void **kernel, void *library, const char *name) {
    Module *module = handle_find(HANDLE_LIBRARY, library);
    if (!module) return finish(cudaErrorInvalidResourceHandle);
    if (!kernel || !name) return finish(cudaErrorInvalidValue);
    *kernel = modules_kernel_named(module, name);
    return finish(*kernel ? cudaSuccess : cudaErrorSymbolNotFound);
}

cudaError_t cudaLibraryGetGlobal(void **address, size_t *size, void *library, const char *name) {
    Module *module = handle_find(HANDLE_LIBRARY, library);
    if (!module) return finish(cudaErrorInvalidResourceHandle);
    if (!name || (!address && !size)) return finish(cudaErrorInvalidValue);
    void *found = modules_variable_named(module, name, size);
    if (address) *address = found;
    return finish(found ? cudaSuccess : cudaErrorSymbolNotFound);
}

cudaError_t cudaLibraryGetManaged(void **address, size_t *size, void *library, const char *name) {
    return cudaLibraryGetGlobal(address, size, library, name);
}

cudaError_t cudaLibraryGetKernelCount(unsigned *count, void *library) {
    const Module *module = handle_find(HANDLE_LIBRARY, library);
    if (!module) return finish(cudaErrorInvalidResourceHandle);
    if (!count) return finish(cudaErrorInvalidValue);
    for (*count = 0; modules_kernel_at(module, *count);) ++*count;
    return cudaSuccess;
}

cudaError_t cudaLibraryEnumerateKernels(void **kernels, unsigned count, void *library) {
    const Module *module = handle_find(HANDLE_LIBRARY, library);
    if (!module) return finish(cudaErrorInvalidResourceHandle);
    if (!kernels) return finish(cudaErrorInvalidValue);
    for (unsigned i = 0; i < count && modules_kernel_at(module, i); i++)
        kernels[i] = modules_kernel_at(module, i);
    return cudaSuccess;
}

cudaError_t cudaGetFuncBySymbol(void **function, const void *symbol) {
    if (!function) return finish(cudaErrorInvalidValue);
    *function = modules_find_kernel(symbol) ? modules_kernel_handle(symbol) : NULL;
    return finish(*function ? cudaSuccess : cudaErrorInvalidDeviceFunction);
}

// ---- The driver API, which lies beside this library ----

cudaError_t brood_cudart_kernel_library(void **library, const void *kernel) {
    Module *module = modules_of_kernel(kernel);
    if (!module) return cudaErrorInvalidResourceHandle;
    if (library) *library = modules_handle(module);
    return library ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *symbol, void **function, unsigned version,
                                             unsigned long long flags, int *result) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*find)(const char *, void **, int, uint64_t, int *) =
        driver ? dlsym(driver, "cuGetProcAddress_v2") : NULL;
    if (!find) give_up("%s", dlerror());
    int status = find(symbol, function, (int)version, flags, result);
    return finish(status == cudaErrorSymbolNotFound ? cudaSuccess : status);
}

cudaError_t cudaGetDriverEntryPointByVersion_ptsz(const char *symbol, void **function,
                                                  unsigned version, unsigned long long flags,
                                                  int *result) {
    return cudaGetDriverEntryPointByVersion(symbol, function, version,
                                            flags ? flags : PER_THREAD_STREAM, result);
}

cudaError_t cudaGetDriverEntryPoint(const char *symbol, void **function, unsigned long long flags,
                                    int *result) {
    return cudaGetDriverEntryPointByVersion(symbol, function, api_version(), flags, result);
}

cudaError_t cudaGetDriverEntryPoint_ptsz(const char *symbol, void **function,
                                         unsigned long long flags, int *result) {
    return cudaGetDriverEntryPointByVersion_ptsz(symbol, function, api_version(), flags, result);
}
