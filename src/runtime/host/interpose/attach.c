// Puts the runtime in front of the host calls of hooks.def. Calls about other kernels pass through.
#include "runtime/host/interpose/attach.h"

#include <dlfcn.h>

#include "runtime/host/interpose/closer.h"
#include "runtime/host/module/driver.h"
#include "runtime/host/module/trace.h"

// A slot is missing when no object of the program makes that call.
// NOLINTBEGIN(bugprone-macro-parentheses): these are declarators
#define HOOK(Result, name, parameters, arguments)                                                  \
    extern Result(*brood_slot_##name) parameters __attribute__((weak, visibility("hidden")));      \
    static Result(*next_##name) parameters;                                                        \
    static Result hook_##name parameters;
// NOLINTEND(bugprone-macro-parentheses)
#include "abi/hooks.def"
#undef HOOK

// ---- Registration ----

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): NVIDIA's names
void __cudaRegisterFunction(void **image, const char *stub, char *symbol, const char *name,
                            int limit, void *thread, void *block, void *block_size, void *grid_size,
                            int *warp_size);
void __cudaRegisterVar(void **image, char *host, char *symbol, const char *name, int is_extern,
                       size_t size, int is_constant, int is_global);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static Image own_image;
static void **own_fat_binary;

static void register_kernel(const BroodManifest *manifest, BroodName name) {
    char *text = (char *)named(manifest, name);
    if (name)
        __cudaRegisterFunction(own_fat_binary, text, text, text, -1, NULL, NULL, NULL, NULL, NULL);
}

static void register_image(void **fat_binary, const BroodManifest *manifests) {
    own_fat_binary = fat_binary;
    own_image.manifests = manifests;
    bool has_arena = false;
    for (const BroodManifest *manifest = manifests; manifest->size;
         manifest = next_manifest(manifest)) {
        for (uint32_t i = 0; i < manifest->kernel_count; i++) {
            const BroodKernelEntry *kernel = &kernels_of(manifest)[i];
            const BroodName forms[] = FORMS_OF(kernel);
            for (size_t form = 0; form < sizeof forms / sizeof *forms; form++)
                register_kernel(manifest, forms[form]);
            register_kernel(manifest, kernel->seed);
        }
        for (uint32_t i = 0; i < manifest->graph_count; i++) {
            register_kernel(manifest, graphs_of(manifest)[i].worker);
            register_kernel(manifest, graphs_of(manifest)[i].dispatcher);
        }
        register_kernel(manifest, manifest->marker);
        register_kernel(manifest, manifest->primer);
        has_arena |= manifest->marker;
    }
    if (has_arena)
        __cudaRegisterVar(fat_binary, (char *)&own_image, BROOD_ARENA_SYMBOL, BROOD_ARENA_SYMBOL, 0,
                          1, 0, 0);
}

static void hook___cudaRegisterFunction(void **owner, const char *stub, char *symbol,
                                        const char *name, int limit, void *thread, void *block,
                                        void *block_size, void *grid_size, int *warp_size) {
    if (owner == own_fat_binary) note_kernel(&own_image, stub, name);
    next___cudaRegisterFunction(owner, stub, symbol, name, limit, thread, block, block_size,
                                grid_size, warp_size);
}

static cudaError_t hook___cudaGetKernel(void **handle, const void *kernel) {
    TRY(next___cudaGetKernel(handle, kernel));
    note_handle(*handle, kernel);
    return cudaSuccess;
}

// ---- Launches ----

#define LAUNCH_HOOK(name, default_stream, is_cooperative)                                          \
    static cudaError_t hook_##name(const void *kernel, dim3 grid, dim3 block, void **arguments,    \
                                   size_t shared, cudaStream_t stream) {                           \
        cudaLaunchAttribute together = {.id = cudaLaunchAttributeCooperative,                      \
                                        .val.cooperative = 1};                                     \
        Launch launch = {.key = kernel,                                                            \
                         .config = {grid, block, shared, stream ? stream : (default_stream),       \
                                    &together, is_cooperative},                                    \
                         .arguments = arguments};                                                  \
        if (!begin_launch(&launch))                                                                \
            launch.status = next_##name(kernel, grid, block, arguments, shared, stream);           \
        return end_launch(&launch);                                                                \
    }

LAUNCH_HOOK(__cudaLaunchKernel, cudaStreamLegacy, false)
LAUNCH_HOOK(__cudaLaunchKernel_ptsz, cudaStreamPerThread, false)
LAUNCH_HOOK(cudaLaunchKernel, cudaStreamLegacy, false)
LAUNCH_HOOK(cudaLaunchKernel_ptsz, cudaStreamPerThread, false)
LAUNCH_HOOK(cudaLaunchCooperativeKernel, cudaStreamLegacy, true)
LAUNCH_HOOK(cudaLaunchCooperativeKernel_ptsz, cudaStreamPerThread, true)

#define CONFIGURED_LAUNCH_HOOK(name, default_stream)                                               \
    static cudaError_t hook_##name(const cudaLaunchConfig_t *config, const void *kernel,           \
                                   void **arguments) {                                             \
        if (!config) return next_##name(config, kernel, arguments);                                \
        Launch launch = {.key = kernel, .config = *config, .arguments = arguments};                \
        if (!config->stream) launch.config.stream = (default_stream);                              \
        if (!begin_launch(&launch)) launch.status = next_##name(config, kernel, arguments);        \
        return end_launch(&launch);                                                                \
    }

CONFIGURED_LAUNCH_HOOK(cudaLaunchKernelExC, cudaStreamLegacy)
CONFIGURED_LAUNCH_HOOK(cudaLaunchKernelExC_ptsz, cudaStreamPerThread)

// ---- Graphs ----

// NOLINTBEGIN(bugprone-macro-parentheses): this is a type
#define INSTANTIATE_HOOK(name, Details)                                                            \
    static cudaError_t hook_##name(cudaGraphExec_t *instance, cudaGraph_t graph,                   \
                                   Details details) {                                              \
        cudaGraphNode_t closer = add_closer(&own_image, graph);                                    \
        cudaError_t status = next_##name(instance, graph, details);                                \
        remove_closer(&own_image, closer);                                                         \
        return status;                                                                             \
    }
// NOLINTEND(bugprone-macro-parentheses)

INSTANTIATE_HOOK(cudaGraphInstantiate, unsigned long long)
INSTANTIATE_HOOK(cudaGraphInstantiateWithFlags, unsigned long long)
INSTANTIATE_HOOK(cudaGraphInstantiateWithParams, cudaGraphInstantiateParams *)
INSTANTIATE_HOOK(cudaGraphInstantiateWithParams_ptsz, cudaGraphInstantiateParams *)

// An instance has no closer if a call that we do not see has made it.
static cudaError_t hook_cudaGraphExecUpdate(cudaGraphExec_t instance, cudaGraph_t graph,
                                            cudaGraphExecUpdateResultInfo *details) {
    bool had_error = cudaPeekAtLastError() != cudaSuccess;
    cudaGraphNode_t closer = add_closer(&own_image, graph);
    cudaError_t status = next_cudaGraphExecUpdate(instance, graph, details);
    remove_closer(&own_image, closer);
    if (!closer || status != cudaErrorGraphExecUpdateFailure ||
        details->result != cudaGraphExecUpdateErrorTopologyChanged)
        return status;
    if (!had_error) cudaGetLastError();
    return next_cudaGraphExecUpdate(instance, graph, details);
}

// ---- Kernels' attributes ----

static cudaError_t hook_cudaFuncSetAttribute(const void *kernel, enum cudaFuncAttribute attribute,
                                             int value) {
    TRY(next_cudaFuncSetAttribute(kernel, attribute, value));
    return spread_attribute(kernel, attribute, value);
}

static cudaError_t hook_cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks,
                                                                      const void *kernel,
                                                                      int threads, size_t shared) {
    TRY(next_cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared));
    return limit_to_root(blocks, kernel, threads, shared);
}

static cudaError_t hook_cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int *blocks, const void *kernel, int threads, size_t shared, unsigned flags) {
    TRY(next_cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads, shared,
                                                                    flags));
    return limit_to_root(blocks, kernel, threads, shared);
}

// ---- The device ----

// NVIDIA's runtime needs the pending limit for the launches that brood does not see, and the
// dispatcher needs at least the default. That it cannot have so many is no failure for the rest.
static cudaError_t hook_cudaDeviceSetLimit(enum cudaLimit limit, size_t value) {
    bool is_pending = limit == cudaLimitDevRuntimePendingLaunchCount;
    bool is_ours = is_pending || limit == cudaLimitDevRuntimeSyncDepth;
    bool is_last = next_cudaDeviceSetLimit == cudaDeviceSetLimit; // of the program's images
    if (!is_ours || !is_last) TRY(next_cudaDeviceSetLimit(limit, value));
    Visit visit;
    TRY(begin_visit(&visit, &own_image));
    if (is_pending && is_last)
        CALL_DRIVER(cuCtxSetLimit, (CUlimit)limit,
                    value > NVIDIA_PENDING_LIMIT ? value : NVIDIA_PENDING_LIMIT);
    note_limit(visit.context, limit, value);
    forget_errors(&visit);
    end_visit(&visit);
    return cudaSuccess;
}

static cudaError_t hook_cudaDeviceGetLimit(size_t *value, enum cudaLimit limit) {
    if (!value) return next_cudaDeviceGetLimit(value, limit);
    Visit visit;
    TRY(begin_visit(&visit, &own_image));
    cudaError_t status = read_limit(visit.context, limit, value);
    end_visit(&visit);
    return status == cudaSuccess ? status : next_cudaDeviceGetLimit(value, limit); // for its error
}

static cudaError_t hook_cudaDeviceReset(void) {
    Visit visit;
    int device;
    if (trace_is_on() && cudaGetDevice(&device) == cudaSuccess) trace_close_device(device);
    if (has_contexts() && begin_visit(&visit, &own_image) == cudaSuccess) {
        close_context(visit.context);
        forget_errors(&visit);
        end_visit(&visit);
    }
    return next_cudaDeviceReset();
}

// Gold puts a missing slot at the start of the file, instead of at 0.
static bool is_present(const void *slot) {
    extern const char file_start[] __asm__("__ehdr_start")
        __attribute__((weak, visibility("hidden")));
    const void *volatile place = slot; // or the compiler takes two symbols to differ
    return place && place != file_start;
}

void brood_host_attach(void **owner, const void *manifests) {
    int (*runs_original)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "brood_cudart_runs_original");
    if (runs_original && runs_original()) return;
    register_image(owner, manifests);
    trace_attach(manifests);
#define HOOK(Result, name, parameters, arguments)                                                  \
    if (is_present(&brood_slot_##name)) {                                                          \
        next_##name = brood_slot_##name;                                                           \
        brood_slot_##name = hook_##name;                                                           \
    }
#include "abi/hooks.def"
#undef HOOK
}
