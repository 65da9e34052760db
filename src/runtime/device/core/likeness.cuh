// Which real grids are alike enough to be one launch, a batch. The launching threads work that out,
// since the dispatcher has few.
#pragma once

#include "runtime/device/core/record.cuh"

typedef struct BlockShape {
    uint32_t block, shared_bytes; // as in a record
} BlockShape;

// What a batch gives the blocks of a grid that asks for `own`. Surplus threads exit at once.
INLINE BlockShape shape_in_batch(uint32_t kernel, BlockShape own) {
    enum { SHARED_STEP = 1024, MOST_ROUNDED_SHARED = 8 * SHARED_STEP };
    bool is_row = own.block / 2048 == BROOD_PACK_BLOCK(0, 1, 1) / 2048;
    if (is_row && !KERNEL_FACT(kernel, BROOD_KERNEL_BLOCK)) own.block = round_up(own.block, 32);
    bool could_tell =
        KERNEL_FACT(kernel, BROOD_KERNEL_TRAITS) & (BROOD_MEASURES_SHARED | BROOD_IMPLICIT);
    if (!could_tell && own.shared_bytes <= MOST_ROUNDED_SHARED &&
        KERNEL_FACT(kernel, BROOD_KERNEL_STATIC_SHARED) <= BROOD_PLAIN_SHARED - MOST_ROUNDED_SHARED)
        own.shared_bytes = round_up(own.shared_bytes, SHARED_STEP);
    return own;
}

INLINE bool kernel_polls(uint32_t kernel) {
    return GRAPH_HAS(BROOD_POLLS) && KERNEL_FACT(kernel, BROOD_KERNEL_TRAITS) & BROOD_POLLS;
}

// A grid that polls may be waiting for what follows another of its batch, so each of these must
// complete as its own threads end. That will not do for what the hardware finishes after them.
INLINE bool completes_in_batch(uint32_t kernel) {
    return kernel_polls(kernel) && KERNEL_FACT(kernel, BROOD_KERNEL_IS_ALLOWED);
}

// A batch's grids have one kernel and shape, and sizes within a factor of two, so that at most half
// of its blocks have nothing to do.
INLINE void offer_for_batch(Record *record, uint32_t kernel, uint64_t blocks, BlockShape own) {
    if (!(KERNEL_FACT(kernel, BROOD_KERNEL_TRAITS) & BROOD_BATCHES) || blocks > INT32_MAX) return;
    BlockShape shape = shape_in_batch(kernel, own);
    uint32_t block = shape.block - BROOD_PACK_BLOCK(1, 1, 1);
    uint64_t key = (kernel + 1) << 5 | __clz((uint32_t)blocks);
    key = key << 26 | block % 1024 | (block >> 11) % 1024 << 10 | block >> 22 << 20;
    bool may_join = !kernel_polls(kernel) || completes_in_batch(kernel);
    record->batch_key = may_join ? key << 18 | shape.shared_bytes : 0;
    record->batch_blocks = blocks;
}
