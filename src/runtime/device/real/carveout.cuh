// NVIDIA's device runtime (CUDA 13.0) sets aside too little of a multiprocessor for a grid's shared
// memory: enough for the blocks that would make up the kernel's largest block, and no more. No
// attribute changes that. With __launch_bounds__ it is often one block at a time, so a real grid's
// form has none. What is set aside comes in steps, and a few more bytes may reach the next.
#pragma once

#include "runtime/device/api/query.cuh"

enum { KIB = 1024, SHARED_GRAIN = 128 };

// The steps are 8, 16, 32, 64, 100, 132 KiB and so on.
INLINE uint32_t carveout_for(const Processor *has, uint32_t bytes) {
    uint32_t step = bytes <= 64 * KIB
                        ? 1u << 32 - __clz(max(bytes, 8 * KIB) - 1)
                        : round_up(max(bytes, 100 * KIB) - 4 * KIB, 32 * KIB) + 4 * KIB;
    return min(step, has->shared);
}

// The dynamic shared memory to ask for in place of `shared`. `most_threads` are those of the
// largest block of the code that is launched.
INLINE uint32_t padded_shared(const Processor *has, const BroodKernelInfo *info,
                              uint32_t most_threads, uint32_t threads, uint32_t shared) {
    uint32_t fixed = info->static_shared + has->reserved_shared;
    uint32_t each = round_up(fixed + shared, SHARED_GRAIN), assumed = most_threads / threads;
    if (!each || !assumed) return shared;
    uint32_t carveout = carveout_for(has, assumed * each);
    uint32_t larger = round_up(carveout / assumed + 1, SHARED_GRAIN);
    uint32_t padded = (larger - fixed) / BROOD_STREAM_SHARED * BROOD_STREAM_SHARED;
    uint32_t most = resident_blocks(has, info, threads, shared);
    // It must do no harm where the runtime sets aside enough by itself.
    bool gains = min(carveout_for(has, assumed * larger) / larger, most) > carveout / each &&
                 padded > shared &&
                 padded <= min(info->max_dynamic_shared, info->grid_max_shared) &&
                 resident_blocks(has, info, threads, padded) == most;
    return gains ? padded : shared;
}
