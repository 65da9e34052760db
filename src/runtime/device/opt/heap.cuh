// NVIDIA's malloc serves its callers nearly one at a time. So small blocks come from a pool while
// that has space, and the rest from NVIDIA's heap. The lowering puts these functions in place of
// malloc, free, cudaMalloc and cudaFree, where no other code can be given a block to free.
#pragma once

#include "runtime/device/core/arena.cuh"
#include "runtime/device/core/pool.cuh"

// It has no units until the host has made it, which any kernel may see happen.
INLINE BroodHeap find_heap(void) { return brood_heap_at(load_relaxed_wide(&arena_common()->heap)); }

INLINE Pool pool_of(BroodHeap heap) {
    return make_pool(heap.pool.map, heap.cursor, heap.pool.capacity);
}

// NULL leaves it to NVIDIA's heap.
INLINE void *take_small_block(size_t bytes) {
    if (bytes - 1 >= LARGEST_SMALL_BLOCK) return NULL;
    BroodHeap heap = find_heap();
    if (!heap.pool.capacity) return NULL;
    uint32_t units = ((uint32_t)bytes + BROOD_HEAP_UNIT - 1) / BROOD_HEAP_UNIT;
    Ref ref = 0;
    if (!pool_try_cursor(pool_of(heap), units, &ref) &&
        !pool_try_scattered(pool_of(heap), units, HEAP_PROBES, &ref))
        return NULL;
    NOTE_PATH(small_block);
    *(volatile uint8_t *)&heap.lengths[ref] = units;
    fence_device(); // pairs with the fence before the block was last freed, and publishes its
                    // length
    return heap.pool.units + (size_t)ref * BROOD_HEAP_UNIT;
}

static_assert(LARGEST_SMALL_BLOCK / BROOD_HEAP_UNIT <= UINT8_MAX, "a length is one byte");

// False if it is not one.
INLINE bool free_small_block(void *block) {
    BroodHeap heap = find_heap();
    uint64_t ref = ((uint64_t)block - (uint64_t)heap.pool.units) / BROOD_HEAP_UNIT;
    if (ref >= heap.pool.capacity) return false;
    uint32_t units = *(volatile uint8_t *)&heap.lengths[ref];
    fence_device(); // its use so far comes before the next owner's
    clear_bits(pool_of(heap).map, ref, ref + units);
    return true;
}

OUTLINE void *brood_heap_malloc(size_t bytes) {
    void *block = take_small_block(bytes);
    return block ? block : malloc(bytes);
}

OUTLINE void brood_heap_free(void *block) {
    if (!free_small_block(block)) free(block);
}

OUTLINE cudaError_t brood_heap_Malloc(void **place, size_t bytes) {
    void *block = place ? take_small_block(bytes) : NULL;
    if (!block) return cudaMalloc(place, bytes);
    *place = block;
    return cudaSuccess;
}

OUTLINE cudaError_t brood_heap_Free(void *block) {
    return free_small_block(block) ? cudaSuccess : cudaFree(block);
}
