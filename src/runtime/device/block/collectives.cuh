// Warp collectives in a twin, whose mask may name lanes that have returned.
#pragma once

#include "runtime/device/block/block.cuh"

__shared__ uint32_t
    brood_awaited[BROOD_MAX_THREADS]; // the mask of the collective that a thread is at

INLINE bool all_await(uint32_t lanes, uint32_t mask) {
    const volatile uint32_t *awaited = &brood_awaited[own_warp() * 32];
#pragma unroll 1
    for (; lanes; lanes &= lanes - 1)
        if (awaited[lowest_bit(lanes)] != mask) return false;
    return true;
}

// The lanes that are here for the same meeting. Others may be here for one that comes first.
INLINE uint32_t lanes_with(uint32_t mask) { return __match_any_sync(active_lanes(), mask); }

EXPORT uint32_t brood_lanes_with(uint32_t mask) { return lanes_with(mask); }

OUTLINE uint32_t brood_await_lanes(uint32_t mask, uint32_t may_suspend) {
    volatile uint32_t *gone = &brood_worker.gone[own_warp()];
    uint32_t lanes = mask & ~*gone, here = lanes_with(mask);
    if (__all_sync(here, !(lanes & ~here))) return lanes;

    volatile uint32_t *awaited = &brood_awaited[hardware_thread()];
    *awaited = mask;
#pragma unroll 1
    for (;;) {
        lanes = mask & ~*gone;
        if (all_await(lanes, mask)) break;
        if (may_suspend && lanes & VOLATILE(uint32_t, brood_worker.parked[own_warp()])) {
            *awaited = 0;
            return 0;
        }
        __nanosleep(0);
    }
    __syncwarp(lanes);
    *awaited = 0;
    __syncwarp(lanes);
    return lanes;
}

// For a collective whose mask names lanes that are not here. Waits until each has come or returned,
// and gives those that came. Returns 0 when one of them suspends, and the caller must too.
EXPORT uint32_t brood_gather(uint32_t mask) {
    return brood_await_lanes(mask, SELF_HAS(BROOD_SUSPENDS));
}
