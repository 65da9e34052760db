// Collectives of a whole warp. All its lanes must come to the same call.
#pragma once

#include "runtime/device/core/quirks.cuh"

INLINE void sync_warp(void) { assume_converged(), __syncwarp(); }
INLINE bool any_lane(bool vote) { return assume_converged(), __any_sync(ALL_LANES, vote); }
INLINE uint32_t warp_votes(bool vote) { return assume_converged(), gather_votes(vote); }

#define FROM_LANE(value, lane)                                                                     \
    ({                                                                                             \
        __typeof__(+(value)) own_ = (value);                                                       \
        assume_converged();                                                                        \
        __shfl_sync(ALL_LANES, own_, lane);                                                        \
    })

// The first lane computes `value`, and all get it.
#define BY_FIRST_LANE(value) FROM_LANE(lane_index() == 0 ? (value) : 0, 0)

// A value that the whole warp shares. ptxas 13.0 would work it out anew at each use, even in a
// loop, from registers that it has spilled. It cannot do so with the result of a shuffle.
INLINE uint32_t pinned(uint32_t value) { return FROM_LANE(value, 0); }
