// The arena by its name, for code that has no settings to find it by.
#pragma once

#include "abi/arena.h"
#include "runtime/device/core/intrinsics.cuh"

// The lowering gives it its size.
__device__ __align__(BROOD_ARENA_ALIGNMENT)
char brood_arena[BROOD_ARENA_ALIGNMENT];

INLINE BroodCommon *arena_common(void) { return (BroodCommon *)brood_arena; }
