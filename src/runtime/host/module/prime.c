// Some calls make all later work wait for the kernels that are running: a change to a kernel's
// attributes, and the first launch of one that could itself launch. A running kernel may be waiting
// for that work. So a context's first tree does them all, where nvcc's own launch would wait too.
#include "runtime/host/module/runtime.h"

// What it may use is judged by the user's own kernel.
static cudaError_t allow_all_shared(const Context *context, BroodName name) {
    struct cudaFuncAttributes has;
    if (!name) return cudaSuccess;
    TRY(cudaFuncGetAttributes(&has, named(context->manifest, name)));
    return cudaFuncSetAttribute(named(context->manifest, name),
                                cudaFuncAttributeMaxDynamicSharedMemorySize,
                                context->most_shared - (int)has.sharedSizeBytes);
}

// A multiprocessor changes its amount of shared memory only when it is empty, so a root asks for
// what the workers that overlap it will need, unless the user has a preference.
static cudaError_t leave_shared_to_workers(const Context *context, BroodName root, int percent) {
    struct cudaFuncAttributes has;
    if (!root) return cudaSuccess;
    TRY(cudaFuncGetAttributes(&has, named(context->manifest, root)));
    if (has.preferredShmemCarveout != cudaSharedmemCarveoutDefault) return cudaSuccess;
    return cudaFuncSetAttribute(named(context->manifest, root),
                                cudaFuncAttributePreferredSharedMemoryCarveout, percent);
}

static cudaError_t prime_kernel(Context *context, const BroodKernelEntry *kernel) {
    const BroodName forms[] = {kernel->root, kernel->capped_root, kernel->grid, kernel->batch};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        TRY(allow_all_shared(context, forms[i]));
    if (kernel->overlap != BROOD_OVERLAPS_IF_WIDE || kernel->uses_shared) return cudaSuccess;
    TRY(shape_workers(context, kernel->graph));
    int percent = context->graphs[kernel->graph].hosted.shared_percent;
    if (percent > MOST_OVERLAPPED_PERCENT) return cudaSuccess;
    TRY(leave_shared_to_workers(context, kernel->root, percent));
    return leave_shared_to_workers(context, kernel->capped_root, percent);
}

cudaError_t prime_context(Context *context) {
    const BroodManifest *manifest = context->manifest;
    if (context->is_primed) return cudaSuccess;
    for (uint32_t i = 0; i < manifest->graph_count; i++)
        TRY(allow_all_shared(context, graphs_of(manifest)[i].worker));
    for (uint32_t i = 0; i < manifest->kernel_count; i++)
        TRY(prime_kernel(context, &kernels_of(manifest)[i]));
    cudaLaunchConfig_t config = {.gridDim = {1, 1, 1}, .blockDim = {1, 1, 1}};
    TRY(find_setup_stream(context, &config.stream));
    TRY(cudaLaunchKernelExC(&config, named(manifest, manifest->primer),
                            (void *[]){&(BroodSettings){0}}));
    context->is_primed = true;
    return cudaSuccess;
}
