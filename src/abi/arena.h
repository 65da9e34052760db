// The arena: one zeroed variable of a lowered image, which is all that its trees need by default.
// The driver makes one for each context, when it loads the image. C, and CUDA written as C.
#pragma once

#include "abi/layout.h"

#define BROOD_ARENA_SYMBOL "brood_arena"
#define BROOD_TABLE_SYMBOL "brood_entries"

enum {
    BROOD_ARENA_ALIGNMENT = 256,
    BROOD_VOTES_OFFSET = BROOD_ARENA_ALIGNMENT,
    BROOD_DEFAULT_RECORDS = 1 << 20,
    BROOD_ARENA_FRAME_UNITS = (64 << 20) / BROOD_FRAME_UNIT,
    BROOD_RING_MARGIN = 1 << 17,
    BROOD_WORKER_TICKETS = 256, // that one worker may hold, and to spare
    BROOD_CURSOR_SPREAD = 8,    // trees start at this many places in the pool
};

// Offsets in the arena. It starts with a BroodCommon, and then BroodVotes for each kernel.
typedef struct BroodArenaPlan {
    uint64_t device, records, slot;
    // Only if some kernel starts its tree by itself, with no help from the host.
    uint64_t own_device, own_frames, own_slot;
    uint64_t size;
} BroodArenaPlan;

BROOD_SHARED_CODE uint64_t brood_aligned(uint64_t bytes) {
    return (bytes + BROOD_ARENA_ALIGNMENT - 1) / BROOD_ARENA_ALIGNMENT * BROOD_ARENA_ALIGNMENT;
}

BROOD_SHARED_CODE uint32_t brood_power_of_two(uint32_t least) {
    uint32_t power = 1;
    while (power < least) power *= 2;
    return power;
}

// A pool is its map, which must start as zeros, and then its units.
BROOD_SHARED_CODE uint64_t brood_map_bytes(uint32_t capacity) {
    uint64_t pages = (capacity / 32 + BROOD_MAP_PAGE_WORDS - 1) / BROOD_MAP_PAGE_WORDS;
    return pages * BROOD_MAP_PAGE_WORDS * sizeof(uint32_t);
}

// A team reads a fixed length from any record, the last too.
BROOD_SHARED_CODE uint64_t brood_pool_bytes(uint32_t capacity, uint64_t unit) {
    return brood_aligned(brood_map_bytes(capacity) + capacity * unit + BROOD_COPIED_ARGUMENTS);
}

BROOD_SHARED_CODE BroodPool brood_pool_at(char *memory, uint32_t capacity) {
    BroodPool pool = {memory + brood_map_bytes(capacity), (uint32_t *)memory, capacity};
    return pool;
}

// A pool for the small blocks of device code's malloc.
typedef struct BroodHeap {
    BroodCursor *cursor;
    BroodPool pool;
    uint8_t *lengths; // of the block that starts at each unit
} BroodHeap;

// Of its start, which must be zeros.
BROOD_SHARED_CODE uint64_t brood_heap_head_bytes(uint32_t capacity) {
    return brood_aligned(sizeof(BroodCursor)) + brood_map_bytes(capacity);
}

BROOD_SHARED_CODE uint64_t brood_heap_bytes(uint32_t capacity) {
    return brood_heap_head_bytes(capacity) + (uint64_t)capacity * (BROOD_HEAP_UNIT + 1);
}

// One word names a heap, so that it can appear while kernels run: its address plus the binary
// logarithm of its capacity. 0 gives one with no units.
BROOD_SHARED_CODE BroodHeap brood_heap_at(uint64_t name) {
    uint32_t log2 = name % BROOD_ARENA_ALIGNMENT, capacity = log2 ? 1u << log2 : 0;
    char *memory = (char *)(name - log2); // NOLINT(performance-no-int-to-ptr)
    BroodPool pool = brood_pool_at(memory + brood_aligned(sizeof(BroodCursor)), capacity);
    BroodHeap heap = {(BroodCursor *)memory, pool,
                      (uint8_t *)pool.units + (uint64_t)capacity * BROOD_HEAP_UNIT};
    return heap;
}

// The ring holds every record at once, and the rest is for invitations.
BROOD_SHARED_CODE uint32_t brood_ring_entries(uint32_t records) {
    return brood_power_of_two(records + records / 4 + BROOD_RING_MARGIN);
}

// A slot serves one tree at a time: its counters, its ring, and its queue of real grids.
BROOD_SHARED_CODE uint64_t brood_slot_bytes(uint32_t records) {
    return brood_aligned(sizeof(BroodTree) + brood_ring_entries(records) * sizeof(uint64_t) +
                         brood_power_of_two(records) * sizeof(uint32_t));
}

BROOD_SHARED_CODE uint64_t brood_device_bytes(uint32_t kernels) {
    return sizeof(BroodDeviceInfo) + kernels * sizeof(BroodKernelInfo);
}

BROOD_SHARED_CODE BroodArenaPlan brood_plan_arena(uint32_t kernels, int starts_by_itself) {
    BroodArenaPlan plan;
    plan.device = brood_aligned(BROOD_VOTES_OFFSET + kernels * sizeof(BroodVotes));
    plan.records = plan.device + brood_aligned(brood_device_bytes(kernels));
    plan.slot = plan.records + brood_pool_bytes(BROOD_DEFAULT_RECORDS, BROOD_RECORD_UNIT);
    plan.own_device = plan.slot + brood_slot_bytes(BROOD_DEFAULT_RECORDS);
    plan.own_frames = plan.own_device + brood_aligned(brood_device_bytes(kernels));
    plan.own_slot = plan.own_frames + brood_pool_bytes(BROOD_ARENA_FRAME_UNITS, BROOD_FRAME_UNIT);
    plan.size = starts_by_itself ? plan.own_slot + brood_slot_bytes(BROOD_DEFAULT_RECORDS)
                                 : plan.own_device;
    return plan;
}

// Fills in all that follows from `records`, `workers`, `worker_warps` and the slot.
BROOD_SHARED_CODE void brood_use_slot(BroodSettings *settings, char *slot, uint32_t index) {
    uint32_t records = settings->records.capacity, entries = brood_ring_entries(records);
    uint32_t spare = entries - records - records / 16 - settings->workers * BROOD_WORKER_TICKETS;
    settings->tree = (BroodTree *)slot;
    settings->ring = (uint64_t *)(settings->tree + 1);
    settings->ring_mask = entries - 1;
    settings->real_queue = (uint32_t *)(settings->ring + entries);
    settings->real_mask = brood_power_of_two(records) - 1;
    settings->first_cursor = index % BROOD_CURSOR_SPREAD * (records / BROOD_CURSOR_SPREAD);
    settings->invitations_per_warp = spare / (settings->workers * settings->worker_warps);
    settings->workers_inverse = UINT32_MAX / settings->workers;
}
