// The images' kernels, as host code names them, and their manifests.
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/host/module/driver.h"
#include "runtime/host/module/runtime.h"
#include "runtime/host/module/trace.h"

static Known *_Atomic known_kernels;

static void add_known(Known model) {
    Known *known = malloc(sizeof *known);
    if (!known) abort();
    *known = model;
    known->next = known_kernels;
    while (!atomic_compare_exchange_weak(&known_kernels, &known->next, known)) continue;
}

static void read_manifests(Known *known) {
    for (const BroodManifest *manifest = known->image->manifests; manifest->size;
         manifest = next_manifest(manifest))
        for (uint32_t i = 0; i < manifest->kernel_count; i++) {
            const BroodKernelEntry *kernel = &kernels_of(manifest)[i];
            if (!kernel->name || strcmp(named(manifest, kernel->name), known->name) != 0) continue;
            known->is_lowered = true;
            known->is_parent |= kernel->root || kernel->seed;
        }
}

bool has_recursion(const Image *image) {
    const BroodManifest *manifest = image->manifests;
    while (manifest->size && !manifest->has_recursion) manifest = next_manifest(manifest);
    return manifest->size;
}

void note_kernel(const Image *image, const void *stub, const char *name) {
    Known known = {.key = stub, .stub = stub, .image = image, .name = name};
    read_manifests(&known);
    if (trace_is_on()) known.trace_name = trace_add_name(name);
    if (known.is_lowered || has_recursion(image) || trace_is_on()) add_known(known);
}

// CUDA gives the handles of a destroyed context out again.
void note_handle(const void *handle, const void *stub) {
    const Known *known = find_known(stub);
    Known *earlier = (Known *)find_known(handle);
    if (earlier && known && earlier->stub == known->stub) return;
    if (earlier) earlier->key = NULL;
    if (!known) return;
    Known alias = *known;
    alias.key = handle;
    add_known(alias);
}

// Other threads may be walking the list, so nothing leaves it.
void forget_kernels(const Image *image) {
    for (Known *known = known_kernels; known; known = known->next)
        if (known->image == image) known->key = NULL;
}

const Known *find_known(const void *key) {
    const Known *known = key ? known_kernels : NULL;
    while (known && known->key != key) known = known->next;
    return known;
}

const void *find_stub(const Image *image, const char *name) {
    const Known *known = known_kernels;
    while (known && !(known->key && known->image == image && !strcmp(known->name, name)))
        known = known->next;
    return known ? known->stub : NULL;
}

// One that the image has for every architecture. A kernel of the user's may be costly to load.
static const void *common_kernel(const Image *image) {
    const BroodManifest *first = image->manifests, *manifest = first;
    const char *primer = named(first, first->primer);
    while (manifest->size && manifest->primer && !strcmp(named(manifest, manifest->primer), primer))
        manifest = next_manifest(manifest);
    if (!manifest->size) return primer;
    const Known *known = known_kernels;
    while (known && !(known->key && known->image == image && known->is_lowered))
        known = known->next;
    return known ? known->stub : NULL;
}

static CUmodule loaded_module(const Image *image) {
    const void *kernel = common_kernel(image);
    cudaFunction_t function;
    CUmodule module = NULL;
    if (kernel && cudaGetFuncBySymbol(&function, kernel) == cudaSuccess)
        CALL_DRIVER(cuFuncGetModule, &module, function);
    return module;
}

static bool has_marker(CUmodule module, const BroodManifest *manifest) {
    CUfunction marker;
    return module && manifest->marker &&
           CALL_DRIVER(cuModuleGetFunction, &marker, module, named(manifest, manifest->marker)) ==
               cudaSuccess;
}

const BroodManifest *loaded_manifest(const Image *image) {
    const BroodManifest *manifest = image->manifests;
    if (!next_manifest(manifest)->size) return manifest;
    CUmodule module = loaded_module(image);
    while (manifest->size && !has_marker(module, manifest)) manifest = next_manifest(manifest);
    return manifest; // the last head has no kernels
}
