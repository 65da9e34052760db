// Whose memory a generic address outside the global window names.
#pragma once

#include "sim/vm/run/run.h"

enum { THREAD_BITS = 10 };

// The owner that this lane's own addresses in `window` carry.
static inline uint64_t own_tag(const Run *run, Window window, uint32_t lane) {
    const VmBlock *block = &run->block->public;
    if (!run->device->observer.wants_owners) return 0;
    if (window == WINDOW_LOCAL)
        return (block->id << THREAD_BITS | (run->warp->index * WARP_SIZE + lane)) & OWNER_MASK;
    return (window == WINDOW_SHARED ? block->id : block->grid->id) & OWNER_MASK;
}

static inline Window window_for(PtxSpace space) {
    return space == PTX_SHARED  ? WINDOW_SHARED
           : space == PTX_LOCAL ? WINDOW_LOCAL
           : space == PTX_PARAM ? WINDOW_PARAMETERS
                                : WINDOW_GLOBAL;
}

static inline uint32_t rank_in(uint64_t address) { return ((uint32_t)address >> RANK_SHIFT) - 1; }
