// The census of a tree's workers: how many have ever arrived, how many are present, and whether the
// dispatcher has closed the tree to them. It is one word, so a worker either finds the tree closed
// or is seen by the dispatcher that closed it.
#pragma once

#include "runtime/device/core/intrinsics.cuh"

typedef uint64_t Census;

#define CENSUS_CLOSED (1ull << 31) // workers are to leave, and those that arrive do so at once
#define CENSUS_ARRIVAL (1ull << 32)

INLINE Census take_census(void) { return load_relaxed_wide(&TREE->census); }
INLINE uint32_t workers_arrived(Census census) { return census / CENSUS_ARRIVAL; }
INLINE uint32_t workers_present(Census census) { return census % CENSUS_CLOSED; }
INLINE bool is_closed(Census census) { return census & CENSUS_CLOSED; }

// Returns the census before the caller.
INLINE Census join_census(void) { return add_wide(&TREE->census, CENSUS_ARRIVAL + 1); }
INLINE void leave_census(void) { add_wide(&TREE->census, -1ull); }
INLINE void toggle_closed(void) { atomicXor((unsigned long long *)&TREE->census, CENSUS_CLOSED); }
