// Sizes the pools of records, frames and heap blocks. The arena has the default number of records.
#include "runtime/host/module/runtime.h"

enum {
    MIN_RECORDS = 4096,
    MAX_RECORDS = 1 << 29,
    SPARE_RECORDS = 1 << 15, // for those that workers hold in reserve
    DEFAULT_FRAME_MIB = 256,
    MAX_FRAME_MIB = 1 << 17,
    MIN_HEAP_UNITS = 1 << 10,
    MAX_HEAP_UNITS = (256 << 20) / BROOD_HEAP_UNIT,
    SHARE_OF_FREE_MEMORY = 4, // a pool takes at most a quarter, unless the environment sizes it
};

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static cudaError_t limit_to_affordable(size_t *units, size_t unit_bytes) {
    size_t free_bytes, total_bytes;
    TRY(cudaMemGetInfo(&free_bytes, &total_bytes));
    *units = least(*units, free_bytes / SHARE_OF_FREE_MEMORY / unit_bytes);
    return cudaSuccess;
}

static cudaError_t allocate_pool(Context *context, BroodPool *pool, uint32_t capacity,
                                 size_t unit_bytes) {
    char *memory;
    TRY(allocate(context, &memory, brood_pool_bytes(capacity, unit_bytes),
                 brood_map_bytes(capacity)));
    *pool = brood_pool_at(memory, capacity);
    return cudaSuccess;
}

// Trees that are under way may still use a pool that is outgrown, so it is never freed. Growing at
// least twofold bounds that waste. Programs ask for absurd limits, since NVIDIA's runtime clamps
// them.
static cudaError_t size_records(Context *context, size_t limit) {
    BroodPool *pool = &context->settings.records;
    size_t records = BROOD_DEFAULT_RECORDS;
    TRY(number_from_environment("BROOD_ARENA_RECORDS", MIN_RECORDS, MAX_RECORDS, &records));
    size_t wanted = least(limit, MAX_RECORDS) * context->manifest->units_per_launch + SPARE_RECORDS;
    if (limit > NVIDIA_PENDING_LIMIT && wanted > records && wanted > pool->capacity) {
        if (wanted < 2 * (size_t)pool->capacity) wanted = 2 * (size_t)pool->capacity;
        TRY(limit_to_affordable(&wanted, BROOD_RECORD_UNIT));
        if (wanted > records) records = least(wanted, MAX_RECORDS);
    }
    uint32_t capacity = (uint32_t)records / 32 * 32;
    if (capacity <= pool->capacity) return cudaSuccess;
    if (capacity > BROOD_DEFAULT_RECORDS) {
        TRY(allocate_pool(context, pool, capacity, BROOD_RECORD_UNIT));
    } else {
        BroodArenaPlan plan = brood_plan_arena(context->manifest->kernel_count, false);
        *pool = brood_pool_at(context->arena + plan.records, BROOD_DEFAULT_RECORDS);
        pool->capacity = capacity;
    }
    forget_slots(context); // their rings are too short
    return cudaSuccess;
}

static cudaError_t size_frames(Context *context) {
    const size_t units_in_mib = (1 << 20) / BROOD_FRAME_UNIT;
    size_t mib = 0, units = DEFAULT_FRAME_MIB * units_in_mib;
    TRY(number_from_environment("BROOD_FRAME_MIB", 1, MAX_FRAME_MIB, &mib));
    if (mib) units = mib * units_in_mib;
    else TRY(limit_to_affordable(&units, BROOD_FRAME_UNIT));
    if (units < units_in_mib) return cudaErrorMemoryAllocation;
    return allocate_pool(context, &context->settings.frames, (uint32_t)units / 32 * 32,
                         BROOD_FRAME_UNIT);
}

// As large as NVIDIA's heap. Its name is the last thing to be written.
static cudaError_t open_heap(Context *context) {
    size_t limit;
    char *memory;
    context->has_tried_heap = true;
    TRY(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize));
    size_t units = least(limit / BROOD_HEAP_UNIT, MAX_HEAP_UNITS);
    TRY(limit_to_affordable(&units, BROOD_HEAP_UNIT));
    if (units < MIN_HEAP_UNITS) return cudaErrorMemoryAllocation;
    uint32_t log2 = 31 - (uint32_t)__builtin_clz((uint32_t)units), capacity = 1u << log2;
    TRY(allocate(context, &memory, brood_heap_bytes(capacity), brood_heap_head_bytes(capacity)));
    uint64_t name_and_limit[] = {(uint64_t)memory + log2, limit};
    return upload(context, &context->settings.common->heap, name_and_limit, sizeof name_and_limit);
}

// The user's own call has just waited for the device, and the next kernel may be in any stream.
cudaError_t note_heap_limit(Context *context) {
    size_t limit;
    if (!context->has_tried_heap) return cudaSuccess;
    TRY(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize));
    TRY(upload(context, &context->settings.common->heap_limit, &limit, sizeof limit));
    return cudaStreamSynchronize(context->setup_stream);
}

cudaError_t size_pools(Context *context, const BroodGraphEntry *graph) {
    size_t limit;
    TRY(cudaDeviceGetLimit(&limit, cudaLimitDevRuntimePendingLaunchCount));
    size_t share = least(limit, INT32_MAX) / count_images();
    context->settings.real_limit = (uint32_t)(share < 4 ? 2 : share / 2); // see bypass_places()
    if (limit < context->pending_limit.value) limit = context->pending_limit.value;
    if (limit > context->sized_for || !context->settings.records.capacity)
        TRY(size_records(context, limit));
    if (limit > context->sized_for) context->sized_for = limit;
    // Without it, all blocks come from NVIDIA's.
    if (context->manifest->has_heap && !context->has_tried_heap) open_heap(context);
    bool needs_frames = graph->traits & BROOD_SUSPENDS && !context->settings.frames.capacity;
    return needs_frames ? size_frames(context) : cudaSuccess;
}
