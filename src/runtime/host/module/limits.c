// The device's limits, as the user sees them and as the lowered code needs them.
#include "runtime/host/module/driver.h"
#include "runtime/host/module/runtime.h"

enum {
    // How much larger than nvcc's the frames of recursive functions may be.
    FLATTENED_FACTOR = 3,
    RECONVERGING_FACTOR = 2,     // they keep the state of their divergent branches; see mirror.c
    MOST_EXTRA_STACK = 32 << 10, // each KiB takes a quarter of a GiB on an H100

    FRAME_ROUNDING = 256, // to which the driver may round a frame when it raises the limit
    // The limits that we set have this remainder, so that the user's are seldom the same. Earlier
    // releases know them by that alone.
    OUR_REMAINDER = FRAME_ROUNDING - 16,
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
    return take_frame(context, graphs_of(manifest)[graph].worker, frame);
}

// Else two libraries would each take the other's limit for the user's, and raise it in turn.
static size_t users_stack_of(size_t limit) {
    return limit % FRAME_ROUNDING == OUR_REMAINDER ? find_announced_stack(limit) : limit;
}

// The limit has moved if the user set it where we do not see, the driver made room for a frame, or
// another image raised it.
static cudaError_t find_users_stack(Context *context, size_t frame) {
    size_t limit;
    TRY(cudaDeviceGetLimit(&limit, cudaLimitStackSize));
    bool is_drivers_own = limit > context->stack_limit && limit <= frame + FRAME_ROUNDING;
    if (!context->user_stack || (limit != context->stack_limit && !is_drivers_own))
        context->user_stack = users_stack_of(limit);
    context->stack_limit = limit;
    return cudaSuccess;
}

static size_t grown_stack(const Context *context, size_t factor) {
    size_t extra = context->user_stack * (factor - 1);
    return context->user_stack + (extra < MOST_EXTRA_STACK ? extra : MOST_EXTRA_STACK);
}

// A thread's stack, from the bottom up.
typedef struct StackPlan {
    size_t frame;     // the worker's, which holds every twin's locals
    size_t recursion; // for flattened functions, once the user has raised the limit
    size_t calls;     // for those whose depth is unknown
} StackPlan;

static StackPlan plan_stack(const Context *context, const BroodGraphEntry *graph, size_t frame) {
    size_t calls = grown_stack(context, context->manifest->has_recursion ? RECONVERGING_FACTOR : 1);
    StackPlan plan = {frame, 0, graph->has_deep_calls ? calls : 0};
    if (graph->traits & BROOD_RECURSES && context->user_stack > BROOD_DEFAULT_STACK) {
        plan.frame += BROOD_CALLEE_FRAMES;
        plan.recursion = grown_stack(context, FLATTENED_FACTOR);
    }
    return plan;
}

static size_t total_of(StackPlan plan) { return plan.frame + plan.recursion + plan.calls; }

// That waits for the device, so a small shortfall is let be. Where there is no memory for a higher
// limit, the code makes do with the user's.
static cudaError_t raise_stack_limit(Context *context, StackPlan plan) {
    size_t wanted = total_of(plan), limit = context->stack_limit;
    size_t tolerated = limit + (plan.recursion ? 0 : limit / 8);
    bool was_refused = context->refused_stack && wanted >= context->refused_stack;
    if (wanted <= tolerated || !(plan.recursion + plan.calls) || was_refused) return cudaSuccess;
    size_t marked = wanted + (OUR_REMAINDER - wanted) % FRAME_ROUNDING;
    announce_stack(marked, context->user_stack);
    if (CALL_DRIVER(cuCtxSetLimit, CU_LIMIT_STACK_SIZE, marked) != cudaSuccess)
        context->refused_stack = wanted;
    finish_at_end();
    return cudaDeviceGetLimit(&context->stack_limit, cudaLimitStackSize);
}

static uint32_t stack_for_recursion(StackPlan plan, size_t limit) {
    size_t left = limit > plan.frame ? limit - plan.frame : 0;
    if (limit < total_of(plan) && plan.calls) left /= 2;
    uint32_t bytes = (uint32_t)(plan.recursion < left ? plan.recursion : left) / 16 * 16;
    return bytes > BROOD_STATIC_STACK ? bytes : BROOD_STATIC_STACK;
}

cudaError_t fit_plain_stack(Context *context) {
    if (!has_recursion(context->image)) return cudaSuccess;
    TRY(find_users_stack(context, 0));
    StackPlan plan = {.calls = grown_stack(context, RECONVERGING_FACTOR)};
    return raise_stack_limit(context, plan);
}

cudaError_t fit_stack(Context *context, uint32_t index, uint32_t *stack_bytes) {
    const BroodGraphEntry *graph = &graphs_of(context->manifest)[index];
    size_t *frame = &context->graphs[index].frame;
    if (!needs_stack(graph)) return fit_plain_stack(context);
    if (!*frame) TRY(find_frame(context, index, frame));
    TRY(find_users_stack(context, *frame));
    StackPlan plan = plan_stack(context, graph, *frame);
    TRY(raise_stack_limit(context, plan));
    *stack_bytes = stack_for_recursion(plan, context->stack_limit);
    return fit_plain_stack(context); // for its root and its real grids
}

// A library that is loaded again would take the raised limit for the user's.
void restore_stack(const Context *context) {
    size_t limit;
    if (CALL_DRIVER(cuCtxGetLimit, &limit, CU_LIMIT_STACK_SIZE) != cudaSuccess) return;
    size_t users = users_stack_of(limit);
    if (users == limit) return;
    // Those that stay may need the limit, and may have come too late to hear of it.
    if (has_other_images(context) || has_peers()) announce_stack(limit, users);
    else CALL_DRIVER(cuCtxSetLimit, CU_LIMIT_STACK_SIZE, users);
}

// The user's own call has just waited for the device, so raising the limit now holds nothing up.
static void note_stack_limit(Context *context, size_t value) {
    announce_stack(value, value);
    context->user_stack = context->refused_stack = 0;
    bool is_needed = false;
    for (const BroodManifest *manifest = context->image->manifests; manifest->size;
         manifest = next_manifest(manifest))
        for (uint32_t i = 0; i < manifest->graph_count; i++)
            is_needed |= needs_stack(&graphs_of(manifest)[i]);
    if (is_needed && open_context(context) == cudaSuccess)
        for (uint32_t i = 0; i < context->manifest->graph_count; i++)
            fit_stack(context, i, &(uint32_t){0});
    fit_plain_stack(context);
}

void note_limit(Context *context, enum cudaLimit limit, size_t value) {
    if (limit == cudaLimitDevRuntimePendingLaunchCount)
        context->pending_limit = (UserLimit){true, value};
    if (limit == cudaLimitDevRuntimeSyncDepth) context->sync_depth = (UserLimit){true, value};
    if (limit == cudaLimitStackSize) note_stack_limit(context, value);
    if (limit == cudaLimitMallocHeapSize) note_heap_limit(context);
}

cudaError_t read_limit(const Context *context, enum cudaLimit limit, size_t *value) {
    if (limit == cudaLimitDevRuntimeSyncDepth) {
        *value = context->sync_depth.is_set ? context->sync_depth.value : NVIDIA_SYNC_DEPTH;
        return cudaSuccess;
    }
    TRY(CALL_DRIVER(cuCtxGetLimit, value, (CUlimit)limit));
    if (limit == cudaLimitDevRuntimePendingLaunchCount && context->pending_limit.is_set)
        *value = context->pending_limit.value;
    if (limit == cudaLimitStackSize)
        *value = context->user_stack && *value == context->stack_limit ? context->user_stack
                                                                       : users_stack_of(*value);
    return cudaSuccess;
}
