// The device's limits, as the user sees them and as the lowered code needs them.
#include "runtime/host/module/runtime.h"

enum {
    // Our frames of recursive functions may be this much larger than the compiler's.
    STACK_FACTOR = 3,
    MOST_EXTRA_STACK = 32 << 10, // each KiB takes a quarter of a GiB on an H100

    FRAME_ROUNDING = 256, // to which the driver may round a frame when it raises the limit
};

static bool needs_stack(const BroodGraphEntry *graph) {
    return graph->has_deep_calls || graph->traits & BROOD_RECURSES;
}

static cudaError_t take_frame(const Context *context, BroodName entry, size_t *frame) {
    struct cudaFuncAttributes attributes = {0};
    if (entry) TRY(cudaFuncGetAttributes(&attributes, named(context->manifest, entry)));
    if (attributes.localSizeBytes > *frame) *frame = attributes.localSizeBytes;
    return cudaSuccess;
}

static cudaError_t find_frame(const Context *context, uint32_t graph, size_t *frame) {
    const BroodManifest *manifest = context->manifest;
    // The driver tells nothing of a frame whose calls it cannot follow.
    if (graphs_of(manifest)[graph].has_deep_calls) *frame = graphs_of(manifest)[graph].local_bytes;
    for (uint32_t i = 0; i < manifest->kernel_count; i++) {
        const BroodKernelEntry *kernel = &kernels_of(manifest)[i];
        if (kernel->graph != graph || !(kernel->traits & BROOD_RECURSES)) continue;
        TRY(take_frame(context, kernel->root, frame));
        TRY(take_frame(context, kernel->capped_root, frame));
        TRY(take_frame(context, kernel->grid, frame));
    }
    TRY(take_frame(context, graphs_of(manifest)[graph].dispatched_worker, frame));
    return take_frame(context, graphs_of(manifest)[graph].worker, frame);
}

// The limit has moved if the user set it where we do not see, or the driver made room for a frame.
static void note_users_stack(Context *context, size_t limit, size_t frame) {
    bool is_drivers_own = limit > context->stack_limit && limit <= frame + FRAME_ROUNDING;
    if (!context->user_stack || (limit != context->stack_limit && !is_drivers_own))
        context->user_stack = limit;
}

// A thread's stack, from the bottom up.
typedef struct StackPlan {
    size_t frame;     // the worker's, which holds every twin's locals
    size_t recursion; // for flattened functions, once the user has raised the limit
    size_t calls;     // for those whose depth is unknown
} StackPlan;

static StackPlan plan_stack(const BroodGraphEntry *graph, size_t frame, size_t user) {
    size_t extra = user * (STACK_FACTOR - 1);
    if (extra > MOST_EXTRA_STACK) extra = MOST_EXTRA_STACK;
    size_t recursion =
        graph->traits & BROOD_RECURSES && user > NVIDIA_STACK_LIMIT ? user + extra : 0;
    return (StackPlan){frame + (recursion ? BROOD_CALLEE_FRAMES : 0), recursion,
                       graph->has_deep_calls ? user : 0};
}

static size_t total_of(StackPlan plan) { return plan.frame + plan.recursion + plan.calls; }

// That waits for the device, so a small shortfall is let be. Where there is no memory for a higher
// limit, the code makes do with the user's.
static cudaError_t raise_stack_limit(Context *context, StackPlan plan, size_t *limit) {
    size_t wanted = total_of(plan), tolerated = *limit + (plan.recursion ? 0 : *limit / 8);
    if (wanted <= tolerated || !(plan.recursion + plan.calls) || wanted == context->refused_stack)
        return cudaSuccess;
    if (cudaDeviceSetLimit(cudaLimitStackSize, wanted) != cudaSuccess)
        context->refused_stack = wanted;
    return cudaDeviceGetLimit(limit, cudaLimitStackSize);
}

static uint32_t stack_for_recursion(StackPlan plan, size_t limit) {
    size_t left = limit > plan.frame ? limit - plan.frame : 0;
    if (limit < total_of(plan) && plan.calls) left /= 2;
    uint32_t bytes = (uint32_t)(plan.recursion < left ? plan.recursion : left) / 16 * 16;
    return bytes > BROOD_STATIC_STACK ? bytes : BROOD_STATIC_STACK;
}

cudaError_t fit_stack(Context *context, uint32_t index, uint32_t *stack_bytes) {
    const BroodGraphEntry *graph = &graphs_of(context->manifest)[index];
    size_t *frame = &context->graphs[index].frame, limit;
    if (!needs_stack(graph)) return cudaSuccess;
    if (!*frame) TRY(find_frame(context, index, frame));
    TRY(cudaDeviceGetLimit(&limit, cudaLimitStackSize));
    note_users_stack(context, limit, *frame);
    StackPlan plan = plan_stack(graph, *frame, context->user_stack);
    TRY(raise_stack_limit(context, plan, &limit));
    context->stack_limit = limit;
    *stack_bytes = stack_for_recursion(plan, limit);
    return cudaSuccess;
}

// The user's own call has just waited for the device, so raising the limit now holds nothing up and
// ends no capture.
static void note_stack_limit(Context *context) {
    context->user_stack = 0;
    bool is_needed = false;
    for (const BroodManifest *manifest = context->image->manifests; manifest->size;
         manifest = next_manifest(manifest))
        for (uint32_t i = 0; i < manifest->graph_count; i++)
            is_needed |= needs_stack(&graphs_of(manifest)[i]);
    if (!is_needed || open_context(context) != cudaSuccess) return;
    for (uint32_t i = 0; i < context->manifest->graph_count; i++)
        fit_stack(context, i, &(uint32_t){0});
}

void note_limit(Context *context, enum cudaLimit limit, size_t value) {
    if (limit == cudaLimitDevRuntimePendingLaunchCount) context->pending_limit = value;
    if (limit == cudaLimitDevRuntimeSyncDepth) context->sync_depth = value;
    if (limit == cudaLimitStackSize) note_stack_limit(context);
}

cudaError_t read_limit(const Context *context, enum cudaLimit limit, size_t *value) {
    if (limit == cudaLimitDevRuntimeSyncDepth) {
        *value = context->sync_depth ? context->sync_depth : NVIDIA_SYNC_DEPTH;
        return cudaSuccess;
    }
    TRY(cudaDeviceGetLimit(value, limit));
    if (limit == cudaLimitDevRuntimePendingLaunchCount && context->pending_limit)
        *value = context->pending_limit;
    if (limit == cudaLimitStackSize && context->user_stack && *value == context->stack_limit)
        *value = context->user_stack;
    return cudaSuccess;
}
