// Modules, libraries, the linker, kernels and launches. A module is a library of the runtime, and a
// function its kernel.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "ptx/link/images.h"
#include "sim/cudart/settings.h"
#include "sim/libcuda/runtime.h"

// Early toolkits declare none of these, so each is called by a type of its own.
#define UNDECLARED(name, ...)                                                                      \
    __extension__({                                                                                \
        static void *_Atomic cache;                                                                \
        (cudaError_t(*)(__VA_ARGS__)) runtime_find(#name, &cache);                                 \
    })
#define LOAD_DATA UNDECLARED(cudaLibraryLoadData, void **, const void *)
#define LOAD_FILE UNDECLARED(cudaLibraryLoadFromFile, void **, const char *)
#define UNLOAD UNDECLARED(cudaLibraryUnload, void *)
#define GET_KERNEL UNDECLARED(cudaLibraryGetKernel, void **, void *, const char *)
#define GET_GLOBAL UNDECLARED(cudaLibraryGetGlobal, void **, size_t *, void *, const char *)
#define COUNT_KERNELS UNDECLARED(cudaLibraryGetKernelCount, unsigned *, void *)
#define LIST_KERNELS UNDECLARED(cudaLibraryEnumerateKernels, void **, unsigned, void *)
#define GET_NAME UNDECLARED(cudaFuncGetName, const char **, const void *)
#define GET_PARAMETER UNDECLARED(cudaFuncGetParamInfo, const void *, size_t, size_t *, size_t *)

// ---- Options ----

// Of CUjit_option.
enum { WALL_TIME = 2, INFO_LOG, INFO_LOG_SIZE, ERROR_LOG, ERROR_LOG_SIZE };

// Nothing is compiled, so the logs are left empty, and no time is taken.
static cudaError_t answer_options(unsigned count, const int *options, void **values,
                                  cudaError_t status) {
    for (unsigned i = 0; options && values && i < count; i++) {
        if (options[i] == WALL_TIME) values[i] = NULL;
        if (options[i] != INFO_LOG_SIZE && options[i] != ERROR_LOG_SIZE) continue;
        for (unsigned k = 0; k < count; k++)
            if (options[k] == options[i] - 1 && values[k] && (unsigned)(uintptr_t)values[i])
                *(char *)values[k] = 0;
        values[i] = NULL;
    }
    return status;
}

// ---- The linker, whose result is a container of its inputs' PTX ----

enum { INPUT_OBJECT = 3, INPUT_LIBRARY, INPUT_NVVM }; // of CUjitInputType

typedef struct Link {
    Arena *arena;
    ContainerEntries entries;
} Link;

static cudaError_t link_create(Link **link) {
    if (!link) return cudaErrorInvalidValue;
    Arena *arena = arena_create();
    *link = ARENA_NEW(arena, Link);
    (*link)->arena = arena;
    return cudaSuccess;
}

static cudaError_t link_add(Link *link, int type, const void *data, size_t size, const char *name) {
    if (!link) return cudaErrorInvalidResourceHandle;
    if (!data) return cudaErrorInvalidValue;
    // The CPU device has a device runtime of its own.
    if (type == INPUT_LIBRARY &&
        memmem(data, size, "cuda_device_runtime", strlen("cuda_device_runtime")))
        return cudaSuccess;
    if (type == INPUT_OBJECT || type == INPUT_LIBRARY || type == INPUT_NVVM)
        return RUNTIME(brood_cudart_refuse)("linking objects, archives or NVVM IR at run time");
    Error error;
    if (!name) name = "the module";
    if (image_read(link->arena, name, data, size, DEVICE_SM, &link->entries, &error))
        return cudaSuccess;
    fprintf(stderr, "brood: the CPU device cannot link %s: %s\n", name, error.message);
    return cudaErrorNoKernelImageForDevice;
}

static cudaError_t link_add_file(Link *link, int type, const char *path) {
    if (!link) return cudaErrorInvalidResourceHandle;
    Text bytes = {.arena = link->arena};
    Error error;
    if (!path || !file_read(path, &bytes, &error)) return cudaErrorFileNotFound;
    return link_add(link, type, text_string(&bytes), bytes.length, path);
}

static cudaError_t link_complete(Link *link, void **image, size_t *size) {
    if (!link) return cudaErrorInvalidResourceHandle;
    Text container = {.arena = link->arena};
    container_write(&link->entries, &container);
    if (size) *size = container.length;
    return ANSWER(image, container.bytes);
}

static cudaError_t link_destroy(Link *link) {
    if (link) arena_destroy(link->arena);
    return link ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

// ---- Kernels ----

static cudaError_t get_attribute(int *value, int attribute, void *function) {
    struct cudaFuncAttributes a;
    cudaError_t status = RUNTIME(cudaFuncGetAttributes)(&a, function);
    if (status) return status;
    // In the order of CUfunction_attribute.
    const int values[] = {a.maxThreadsPerBlock,
                          (int)a.sharedSizeBytes,
                          (int)a.constSizeBytes,
                          (int)a.localSizeBytes,
                          a.numRegs,
                          a.ptxVersion,
                          a.binaryVersion,
                          a.cacheModeCA,
                          a.maxDynamicSharedSizeBytes,
                          a.preferredShmemCarveout,
                          a.clusterDimMustBeSet,
                          a.requiredClusterWidth,
                          a.requiredClusterHeight,
                          a.requiredClusterDepth,
                          a.nonPortableClusterSizeAllowed,
                          a.clusterSchedulingPolicyPreference};
    return (size_t)attribute < COUNT_OF(values) ? ANSWER(value, values[attribute])
                                                : cudaErrorInvalidValue;
}

// The largest block among those that keep the most threads resident.
static cudaError_t best_block(int *grid, int *block, void *function, size_t (*shared_for)(int),
                              size_t shared, int limit) {
    enum { WARP_SIZE = 32 };
    int most = 0, multiprocessors = 0, best = 0;
    cudaError_t status =
        grid && block && limit >= 0 ? get_attribute(&most, 0, function) : cudaErrorInvalidValue;
    if (status) return status;
    RUNTIME(cudaDeviceGetAttribute)(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    *grid = *block = 0;
    for (int size = limit && limit < most ? limit : most; size;
         size = (size - 1) / WARP_SIZE * WARP_SIZE) {
        int blocks = 0;
        RUNTIME(cudaOccupancyMaxActiveBlocksPerMultiprocessor)
        (&blocks, function, size, shared_for ? shared_for(size) : shared);
        if (blocks * size <= best) continue;
        best = blocks * size;
        *grid = blocks * multiprocessors;
        *block = size;
    }
    return cudaSuccess;
}

// ---- Launches ----

enum { EXTRA_BUFFER = 1, EXTRA_SIZE = 2, MOST_PARAMETERS = 32764 };

// Points `arguments` into the buffer that `extra` names.
static cudaError_t unpack_arguments(void *function, void **extra, void **arguments) {
    char *buffer = NULL;
    size_t room = 0, offset = 0, size = 0;
    for (; *extra; extra += 2) {
        if (extra[0] == (void *)EXTRA_BUFFER) buffer = extra[1];
        else if (extra[0] == (void *)EXTRA_SIZE && extra[1]) room = *(size_t *)extra[1];
        else return cudaErrorInvalidValue;
    }
    for (size_t i = 0; i < MOST_PARAMETERS && !GET_PARAMETER(function, i, &offset, &size); i++) {
        if (!buffer || offset + size > room) return cudaErrorInvalidValue;
        arguments[i] = buffer + offset;
    }
    return cudaSuccess;
}

// The driver has no codes of its own for a bad shape or a bad function.
static cudaError_t launch(const cudaLaunchConfig_t *config, void *function, void **arguments,
                          void **extra) {
    if (arguments && extra) return cudaErrorInvalidValue;
    void **unpacked = extra ? (void **)malloc(MOST_PARAMETERS * sizeof *unpacked) : NULL;
    cudaError_t status = unpacked ? unpack_arguments(function, extra, unpacked) : cudaSuccess;
    if (!status)
        status = RUNTIME(cudaLaunchKernelExC)(config, function, extra ? unpacked : arguments);
    free((void *)unpacked);
    return status == cudaErrorInvalidConfiguration    ? cudaErrorInvalidValue
           : status == cudaErrorInvalidDeviceFunction ? cudaErrorInvalidResourceHandle
                                                      : status;
}

// CUlaunchConfig
typedef struct Configuration {
    unsigned x, y, z, width, height, depth, shared;
    cudaStream_t stream;
    cudaLaunchAttribute *attributes;
    unsigned attribute_count;
} Configuration;

static cudaError_t launch_configured(const Configuration *c, void *function, void **arguments,
                                     void **extra) {
    if (!c) return cudaErrorInvalidValue;
    cudaLaunchConfig_t config = {{c->x, c->y, c->z}, {c->width, c->height, c->depth},
                                 c->shared,          c->stream,
                                 c->attributes,      c->attribute_count};
    return launch(&config, function, arguments, extra);
}

static cudaLaunchAttribute cooperative = {.id = cudaLaunchAttributeCooperative,
                                          .val.cooperative = 1};

#define SHAPE                                                                                      \
    unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned depth,           \
        unsigned shared, cudaStream_t stream
#define CONFIGURED(attribute_count)                                                                \
    (&(Configuration){x, y, z, width, height, depth, shared, stream, &cooperative, attribute_count})
#define OPTIONS unsigned count, const int *options, void **values

// clang-format off
CALL(cuModuleLoad, (void **module, const char *path), LOAD_FILE(module, path))
CALL(cuModuleLoadData, (void **module, const void *image), LOAD_DATA(module, image))
CALL(cuModuleLoadFatBinary, (void **module, const void *image), LOAD_DATA(module, image))
CALL(cuModuleLoadDataEx, (void **module, const void *image, OPTIONS),
     answer_options(count, options, values, LOAD_DATA(module, image)))
CALL(cuModuleUnload, (void *module), UNLOAD(module))
CALL(cuModuleGetFunction, (void **function, void *module, const char *name),
     GET_KERNEL(function, module, name))
CALL(cuModuleGetGlobal_v2, (void **address, size_t *size, void *module, const char *name),
     GET_GLOBAL(address, size, module, name))
CALL(cuModuleGetFunctionCount, (unsigned *count, void *module), COUNT_KERNELS(count, module))
CALL(cuModuleEnumerateFunctions, (void **functions, unsigned count, void *module),
     LIST_KERNELS(functions, count, module))
ANY_TIME(cuModuleGetLoadingMode, (int *mode), ANSWER(mode, 2)) // lazy

ANY_TIME(cuLibraryLoadData, (void **library, const void *image), LOAD_DATA(library, image))
ANY_TIME(cuLibraryLoadFromFile, (void **library, const char *path), LOAD_FILE(library, path))
ANY_TIME(cuLibraryUnload, (void *library), UNLOAD(library))
ANY_TIME(cuLibraryGetKernel, (void **kernel, void *library, const char *name),
         GET_KERNEL(kernel, library, name))
ANY_TIME(cuLibraryGetKernelCount, (unsigned *count, void *library), COUNT_KERNELS(count, library))
ANY_TIME(cuLibraryEnumerateKernels, (void **kernels, unsigned count, void *library),
         LIST_KERNELS(kernels, count, library))
CALL(cuLibraryGetModule, (void **module, void *library), ANSWER(module, library))
CALL(cuLibraryGetGlobal, (void **address, size_t *size, void *library, const char *name),
     GET_GLOBAL(address, size, library, name))
CALL(cuLibraryGetManaged, (void **address, size_t *size, void *library, const char *name),
     GET_GLOBAL(address, size, library, name))

CALL(cuLinkCreate_v2, (OPTIONS, Link **link),
     answer_options(count, options, values, link_create(link)))
CALL(cuLinkAddData_v2, (Link *link, int type, const void *data, size_t size, const char *name),
     link_add(link, type, data, size, name))
CALL(cuLinkAddFile_v2, (Link *link, int type, const char *path), link_add_file(link, type, path))
CALL(cuLinkComplete, (Link *link, void **image, size_t *size), link_complete(link, image, size))
ANY_TIME(cuLinkDestroy, (Link *link), link_destroy(link))

CALL(cuKernelGetFunction, (void **function, void *kernel), ANSWER(function, kernel))
CALL(cuKernelGetName, (const char **name, void *kernel), GET_NAME(name, kernel))
CALL(cuKernelGetParamInfo, (void *kernel, size_t index, size_t *offset, size_t *size),
     GET_PARAMETER(kernel, index, offset, size))
CALL(cuKernelGetAttribute, (int *value, int attribute, void *kernel),
     get_attribute(value, attribute, kernel))
CALL(cuKernelSetAttribute, (int attribute, int value, void *kernel),
     RUNTIME(cudaFuncSetAttribute)(kernel, attribute, value))
CALL(cuFuncGetModule, (void **module, void *function),
     RUNTIME(brood_cudart_kernel_library)(module, function))
CALL(cuFuncGetName, (const char **name, void *function), GET_NAME(name, function))
CALL(cuFuncGetParamInfo, (void *function, size_t index, size_t *offset, size_t *size),
     GET_PARAMETER(function, index, offset, size))
CALL(cuFuncGetAttribute, (int *value, int attribute, void *function),
     get_attribute(value, attribute, function))
CALL(cuFuncSetAttribute, (void *function, int attribute, int value),
     RUNTIME(cudaFuncSetAttribute)(function, attribute, value))
// PyCUDA still calls these, though only the retired cuLaunchGrid would read what they set.
CALL(cuFuncSetBlockShape, (void *function), get_attribute(&(int){0}, 0, function))
CALL(cuFuncSetSharedSize, (void *function), get_attribute(&(int){0}, 0, function))
CALL(cuFuncSetCacheConfig, (void *function, int choice),
     RUNTIME(cudaFuncSetCacheConfig)(function, choice))

CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor,
     (int *blocks, void *function, int threads, size_t shared),
     RUNTIME(cudaOccupancyMaxActiveBlocksPerMultiprocessor)(blocks, function, threads, shared))
CALL(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
     (int *blocks, void *function, int threads, size_t shared, unsigned flags),
     RUNTIME(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)(blocks, function, threads,
                                                                     shared, flags))
CALL(cuOccupancyAvailableDynamicSMemPerBlock,
     (size_t *shared, void *function, int blocks, int threads),
     RUNTIME(cudaOccupancyAvailableDynamicSMemPerBlock)(shared, function, blocks, threads))
CALL(cuOccupancyMaxPotentialBlockSize,
     (int *grid, int *block, void *function, size_t (*shared_for)(int), size_t shared, int limit),
     best_block(grid, block, function, shared_for, shared, limit))
CALL(cuOccupancyMaxPotentialBlockSizeWithFlags,
     (int *grid, int *block, void *function, size_t (*shared_for)(int), size_t shared, int limit),
     best_block(grid, block, function, shared_for, shared, limit))

TWINS(cuLaunchKernel, ptsz, (void *function, SHAPE, void **arguments, void **extra),
      launch_configured(CONFIGURED(0), function, arguments, extra))
TWINS(cuLaunchCooperativeKernel, ptsz, (void *function, SHAPE, void **arguments),
      launch_configured(CONFIGURED(1), function, arguments, NULL))
TWINS(cuLaunchKernelEx, ptsz,
      (const Configuration *config, void *function, void **arguments, void **extra),
      launch_configured(config, function, arguments, extra))
// clang-format on
