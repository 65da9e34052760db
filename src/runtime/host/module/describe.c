// Tells the device what its code may ask about the device and the kernels, and what the dispatcher
// must know to launch them. It is all read from the driver. Most programs need none of it.
#include "runtime/host/module/driver.h"
#include "runtime/host/module/runtime.h"

_Static_assert((int)cudaDevAttrMax <= BROOD_ATTRIBUTES, "each attribute has a place");

BroodKernelInfo *info_of(const Context *context, uint32_t kernel) {
    return (BroodKernelInfo *)(context->info + 1) + kernel;
}

cudaError_t read_opt_in(Context *context, uint32_t kernel) {
    KernelState *state = &context->kernels[kernel];
    struct cudaFuncAttributes attributes;
    if (!state->stub) return cudaSuccess;
    TRY(cudaFuncGetAttributes(&attributes, state->stub));
    BroodKernelInfo *info = info_of(context, kernel);
    if (attributes.maxDynamicSharedSizeBytes == info->max_dynamic_shared) return cudaSuccess;
    info->max_dynamic_shared = attributes.maxDynamicSharedSizeBytes;
    context->graphs[kernels_of(context->manifest)[kernel].graph].hosted.workers = 0;
    state->is_described = false;
    // Launches that were refused may now be made.
    for (uint32_t i = 0; i < context->manifest->kernel_count; i++)
        context->kernels[i].tally.state = TALLY_NONE;
    context->info_has_changed = true;
    return cudaSuccess;
}

// A real form may have the kernel's own shared memory, and its implicit stream's where there is
// space.
static cudaError_t describe_form(Context *context, BroodKernelInfo *info, BroodName name,
                                 struct cudaFuncAttributes *has) {
    TRY(cudaFuncGetAttributes(has, named(context->manifest, name)));
    int wanted = info->max_dynamic_shared + 2 * BROOD_STREAM_SHARED;
    int space = context->most_shared - (int)has->sharedSizeBytes;
    info->grid_max_shared = wanted < space ? wanted : space;
    return cudaSuccess;
}

static cudaError_t describe_forms(Context *context, const BroodKernelEntry *kernel,
                                  BroodKernelInfo *info) {
    struct cudaFuncAttributes grid = {0}, batch = {0};
    info->grid_max_shared = info->max_dynamic_shared;
    if (kernel->grid) TRY(describe_form(context, info, kernel->grid, &grid));
    if (kernel->batch) TRY(describe_form(context, info, kernel->batch, &batch));
    // A grid that polls may count on the occupancy of its own code. Registers come in eights.
    bool is_worse =
        kernel->traits & BROOD_POLLS && (grid.numRegs + 7) / 8 > (info->registers + 7) / 8;
    info->grid_max_threads = is_worse ? 0 : grid.maxThreadsPerBlock;
    info->batch_max_threads = batch.maxThreadsPerBlock;
    return cudaSuccess;
}

static cudaError_t describe_kernel(Context *context, uint32_t index) {
    const BroodKernelEntry *kernel = &kernels_of(context->manifest)[index];
    KernelState *state = &context->kernels[index];
    BroodKernelInfo *info = info_of(context, index);
    if (state->is_described) return cudaSuccess;
    if (state->stub) {
        struct cudaFuncAttributes has;
        TRY(cudaFuncGetAttributes(&has, state->stub));
        info->static_shared = has.sharedSizeBytes;
        info->constant_bytes = has.constSizeBytes;
        info->local_bytes = has.localSizeBytes;
        info->max_threads = has.maxThreadsPerBlock;
        info->registers = has.numRegs;
        info->ptx_version = has.ptxVersion;
        info->binary_version = has.binaryVersion;
        info->cache_mode = has.cacheModeCA;
        info->carveout = has.preferredShmemCarveout;
    }
    TRY(describe_forms(context, kernel, info));
    state->is_described = context->info_has_changed = true;
    return cudaSuccess;
}

// Some attributes are unknown to any one driver.
static void read_attribute(Context *context, enum cudaDeviceAttr attribute) {
    BroodDeviceInfo *info = context->info;
    info->has_attribute[attribute] =
        CALL_DRIVER(cuDeviceGetAttribute, &info->attributes[attribute],
                    (CUdevice_attribute)attribute, context->device) == cudaSuccess;
}

static cudaError_t describe_device(Context *context) {
    static const enum cudaDeviceAttr for_occupancy[] = {
        cudaDevAttrMultiProcessorCount,           cudaDevAttrMaxThreadsPerMultiProcessor,
        cudaDevAttrMaxRegistersPerMultiprocessor, cudaDevAttrReservedSharedMemoryPerBlock,
        cudaDevAttrMaxBlocksPerMultiprocessor,    cudaDevAttrMaxSharedMemoryPerMultiprocessor};
    BroodDeviceInfo *info = context->info;
    if (info->device_count) return cudaSuccess;
    enum cudaFuncCache cache_config;
    TRY(cudaRuntimeGetVersion(&info->runtime_version));
    TRY(cudaDeviceGetCacheConfig(&cache_config));
    TRY(cudaGetDeviceCount(&info->device_count));
    info->device = context->device;
    info->cache_config = (int32_t)cache_config;
    for (size_t i = 0; i < sizeof for_occupancy / sizeof *for_occupancy; i++)
        read_attribute(context, for_occupancy[i]);
    for (int i = 1; i < cudaDevAttrMax; i++)
        if (context->manifest->asked_attributes[i]) read_attribute(context, i);
    context->info_has_changed = true;
    return cudaSuccess;
}

static void describe_limits(Context *context) {
    for (int i = 0; i <= cudaLimitPersistingL2CacheSize; i++) {
        size_t value = 0;
        read_limit(context, i, &value);
        context->info_has_changed |= context->info->limits[i] != value;
        context->info->limits[i] = value;
    }
}

// Any that launches nothing may go along with a chain of real grids.
static bool may_be_dispatched(const BroodKernelEntry *kernel) {
    return kernel->traits & BROOD_MAY_BE_REAL || !(kernel->traits & BROOD_LAUNCHES);
}

cudaError_t describe_graph(Context *context, uint32_t graph, bool has_dispatcher) {
    const BroodManifest *manifest = context->manifest;
    if (has_dispatcher || manifest->asks_about_device) TRY(describe_device(context));
    if (manifest->asks_about_device) describe_limits(context);
    bool has_real = has_dispatcher && graphs_of(manifest)[graph].traits & BROOD_MAY_BE_REAL;
    for (uint32_t i = 0; i < manifest->kernel_count; i++) {
        const BroodKernelEntry *kernel = &kernels_of(manifest)[i];
        if (kernel->graph == graph &&
            (manifest->asks_about_device || (has_real && may_be_dispatched(kernel))))
            TRY(describe_kernel(context, i));
    }
    if (!context->info_has_changed) return cudaSuccess;
    TRY(upload(context, (void *)context->settings.device, context->info,
               brood_device_bytes(manifest->kernel_count)));
    context->info_has_changed = false;
    return cudaSuccess;
}
