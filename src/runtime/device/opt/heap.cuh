// NVIDIA's malloc serves its callers nearly one at a time. So small blocks come from a pool while
// that has space, and the rest from NVIDIA's heap; the two together hold no more than that one's
// limit. The lowering puts these functions in place of malloc, free, cudaMalloc and cudaFree, where
// no other code can be given a block to free.
#pragma once

#include "runtime/device/core/arena.cuh"
#include "runtime/device/core/pool.cuh"

enum { LARGE_BLOCK_HEAD = 16 }; // before a block of NVIDIA's heap, for its size

// It has no units until the host has made it, which any kernel may see happen.
INLINE BroodHeap find_heap(void) { return brood_heap_at(load_relaxed_wide(&arena_common()->heap)); }

INLINE Pool pool_of(BroodHeap heap) {
    return make_pool(heap.pool.map, heap.cursor, heap.pool.capacity);
}

// Returns the bytes in use after the caller's change. Lanes that call together take one atomic.
INLINE uint64_t count_heap_bytes(int64_t change) {
    uint32_t peers = __match_any_sync(__activemask(), change), rank = __popc(peers & lanes_below());
    uint64_t before = rank ? 0 : add_wide(&arena_common()->heap_bytes, __popc(peers) * change);
    return __shfl_sync(peers, before, lowest_bit(peers)) + (rank + 1) * change;
}

// These two may return NULL. `*bytes` becomes what the block counts for.
INLINE char *take_small_block(BroodHeap heap, size_t *bytes) {
    if (*bytes - 1 >= LARGEST_SMALL_BLOCK || !heap.pool.capacity) return NULL;
    uint32_t units = ((uint32_t)*bytes + BROOD_HEAP_UNIT - 1) / BROOD_HEAP_UNIT;
    Ref ref = 0;
    if (!pool_try_cursor(pool_of(heap), units, &ref) &&
        !pool_try_scattered(pool_of(heap), units, HEAP_PROBES, &ref))
        return NULL;
    NOTE_PATH(small_block);
    *(volatile uint8_t *)&heap.lengths[ref] = units;
    *bytes = units * BROOD_HEAP_UNIT;
    return heap.pool.units + (size_t)ref * BROOD_HEAP_UNIT;
}

static_assert(LARGEST_SMALL_BLOCK / BROOD_HEAP_UNIT <= UINT8_MAX, "a length is one byte");

INLINE char *take_large_block(size_t bytes) {
    char *head = bytes < INT64_MAX ? (char *)malloc(LARGE_BLOCK_HEAD + bytes) : NULL;
    if (head) *(volatile size_t *)head = bytes;
    return head ? head + LARGE_BLOCK_HEAD : NULL;
}

INLINE void give_block_back(BroodHeap heap, char *block) {
    uint64_t ref = ((uint64_t)block - (uint64_t)heap.pool.units) / BROOD_HEAP_UNIT;
    bool is_small = ref < heap.pool.capacity;
    size_t bytes = is_small ? *(volatile uint8_t *)&heap.lengths[ref] * BROOD_HEAP_UNIT
                            : *(volatile size_t *)(block - LARGE_BLOCK_HEAD);
    count_heap_bytes(-(int64_t)bytes);
    if (!is_small) return free(block - LARGE_BLOCK_HEAD);
    fence_device(); // its use so far comes before the next owner's
    clear_bits(pool_of(heap).map, ref, ref + bytes / BROOD_HEAP_UNIT);
}

INLINE void *take_block_of(size_t bytes) {
    BroodHeap heap = find_heap();
    uint64_t limit = load_relaxed_wide(&arena_common()->heap_limit);
    char *block = take_small_block(heap, &bytes);
    if (!block && !(block = take_large_block(bytes))) return NULL;
    uint64_t in_use = count_heap_bytes(bytes);
    fence_device(); // pairs with the fence before the block was last freed, and publishes its size
    if (in_use <= limit || !limit) return block;
    give_block_back(heap, block);
    return NULL;
}

OUTLINE void *brood_heap_malloc(size_t bytes) { return take_block_of(bytes); }

OUTLINE void brood_heap_free(void *block) {
    if (block) give_block_back(find_heap(), (char *)block);
}

// Only a call that fails can set the thread's last error in NVIDIA's runtime.
OUTLINE cudaError_t brood_heap_Malloc(void **place, size_t bytes) {
    void *block = place && bytes ? take_block_of(bytes) : NULL;
    if (!place || (bytes && !block)) return cudaMalloc(place, (size_t)1 << 48);
    *place = block;
    return cudaSuccess;
}

OUTLINE cudaError_t brood_heap_Free(void *block) {
    if (block) give_block_back(find_heap(), (char *)block);
    return cudaSuccess;
}
