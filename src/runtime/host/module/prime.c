// Some calls make all later work wait for the kernels that are running: loading a kernel, a change
// to its attributes, and the first launch that NVIDIA's runtime takes part in. A running kernel may
// be waiting for that work. So the first tree does them all, where nvcc's own launch would wait
// too.
#include "runtime/host/module/runtime.h"

// What it may use is judged by the user's own kernel.
static cudaError_t allow_all_shared(const Context *context, BroodName name) {
    struct cudaFuncAttributes has;
    if (!name) return cudaSuccess;
    TRY(cudaFuncGetAttributes(&has, named(context->manifest, name)));
    return set_attribute(context->manifest, name, cudaFuncAttributeMaxDynamicSharedMemorySize,
                         context->most_shared - (int)has.sharedSizeBytes);
}

// A multiprocessor changes its amount of shared memory only when it is empty, so a root asks for
// what the workers that overlap it will need, unless the user has a preference.
static cudaError_t leave_shared_to_workers(const Context *context, BroodName root, int percent) {
    struct cudaFuncAttributes has;
    if (!root) return cudaSuccess;
    TRY(cudaFuncGetAttributes(&has, named(context->manifest, root)));
    if (has.preferredShmemCarveout != cudaSharedmemCarveoutDefault) return cudaSuccess;
    return set_attribute(context->manifest, root, cudaFuncAttributePreferredSharedMemoryCarveout,
                         percent);
}

static cudaError_t load(const void *kernel) {
    return kernel ? cudaFuncGetAttributes(&(struct cudaFuncAttributes){0}, kernel) : cudaSuccess;
}

static cudaError_t load_entry(const Context *context, BroodName name) {
    return load(name ? named(context->manifest, name) : NULL);
}

static cudaError_t compare_with_twin(Context *context, uint32_t index) {
    enum { THREADS_OF_ANY_KERNEL = 256 };
    const BroodKernelEntry *kernel = &kernels_of(context->manifest)[index];
    const void *stub = context->kernels[index].stub;
    struct cudaFuncAttributes has = {.maxThreadsPerBlock = THREADS_OF_ANY_KERNEL};
    if (!kernel->has_twin || kernel->most_threads <= THREADS_OF_ANY_KERNEL) return cudaSuccess;
    if (stub) TRY(cudaFuncGetAttributes(&has, stub));
    context->graphs[kernel->graph].needs_twins |=
        kernel->most_threads > (uint32_t)has.maxThreadsPerBlock;
    return cudaSuccess;
}

static cudaError_t prime_kernel(Context *context, uint32_t index) {
    const BroodKernelEntry *kernel = &kernels_of(context->manifest)[index];
    TRY(load_entry(context, kernel->seed));
    if (kernel->bypass || kernel->is_bounded || kernel->is_steady)
        TRY(load(context->kernels[index].stub));
    TRY(compare_with_twin(context, index));
    TRY(load_entry(context, kernel->lazy_root));
    TRY(load_entry(context, kernel->direct_root));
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

static cudaError_t prime_graph(Context *context, uint32_t index) {
    const BroodManifest *manifest = context->manifest;
    TRY(allow_all_shared(context, graphs_of(manifest)[index].worker));
    TRY(load_entry(context, graphs_of(manifest)[index].dispatcher));
    for (uint32_t i = 0; i < manifest->kernel_count; i++)
        if (kernels_of(manifest)[i].graph == index) TRY(prime_kernel(context, i));
    context->graphs[index].is_primed = true;
    return cudaSuccess;
}

cudaError_t prime_for(Context *context, uint32_t graph) {
    const BroodManifest *manifest = context->manifest;
    if (context->graphs[graph].is_primed) return cudaSuccess;
    TRY(prime_graph(context, graph));
    for (uint32_t i = 0; i < manifest->graph_count; i++)
        if (!context->graphs[i].is_primed && !graphs_of(manifest)[i].is_loaded_late)
            prime_graph(context, i); // a failure comes again at its own tree
    cudaLaunchConfig_t config = {.gridDim = {1, 1, 1}, .blockDim = {1, 1, 1}};
    TRY(find_setup_stream(context, &config.stream));
    return cudaLaunchKernelExC(&config, named(manifest, manifest->primer),
                               (void *[]){&(BroodSettings){0}});
}
