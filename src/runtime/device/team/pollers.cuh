// A twin that polls and cannot yield keeps its team until it has what it waits for. That may be
// up to the other blocks of its grid, so each of them must be sure of a team. Such grids reserve
// up to half of the workers' warps between them. The rest become real ones, which the hardware
// starts in turn. The two kinds take turns too, since each could hold space that the other needs.
#pragma once

#include "runtime/device/core/likeness.cuh"
#include "runtime/device/team/team.cuh"

enum { NO_RESERVATIONS = 1 << 30 }; // a flag in the count of warps

INLINE bool has_reservations(void) {
    return FACT(BROOD_TWINS_KEEP_TEAMS) && GRAPH_HAS(BROOD_REAL_IF_WIDE);
}

// The dispatcher stops reservations when there are real grids, and allows them again when both
// kinds have ended. Returns whether they are stopped, and some are left.
INLINE bool wind_down_reservations(bool has_real_grids) {
    if (!has_reservations()) return false;
    if (has_real_grids) return atomicOr(&TREE->polling_warps, NO_RESERVATIONS) % NO_RESERVATIONS;
    return atomicCAS(&TREE->polling_warps, NO_RESERVATIONS, 0) > NO_RESERVATIONS;
}

INLINE bool needs_reservation(const Team *team, uint64_t blocks) {
    return has_reservations() && team_traits(team) & BROOD_POLLS && blocks > 1 &&
           KERNEL_FACT(team->record.kernel % 0x10000, BROOD_KERNEL_RESERVES_TEAMS);
}

// With its part of those that a worker full of such teams has left over.
INLINE uint32_t reserved_warps(const Team *team) {
    uint32_t teams = SETTING(worker_warps) / footprint_width(team->record.size);
    return (SETTING(worker_warps) + teams - 1) / teams;
}

// For the grid that the team has a copy of. One far wider than all could reserve is real already.
INLINE bool try_to_reserve(const Team *team, uint32_t blocks) {
    const Record *copy = &team->record;
    int32_t warps = blocks * reserved_warps(team);
    int32_t most = SETTING(workers) * SETTING(worker_warps) / 2;
    if (atomicAdd(&TREE->polling_warps, warps) + warps <= most ||
        block_threads(copy->block) > kernel_info(copy->kernel % 0x10000)->max_threads)
        return true;
    atomicSub(&TREE->polling_warps, warps);
    return false;
}

// When the team has run a block of such a grid.
INLINE void release_reserved(const Team *team) {
    atomicSub(&TREE->polling_warps, reserved_warps(team));
}

// Makes the record `ref` what a real launch would have written. The team has a copy.
INLINE void turn_real(const Team *team, Ref ref, uint32_t blocks) {
    const Record *copy = &team->record;
    Record *record = record_at(ref);
    record->kernel = copy->kernel % 0x10000;
    record->size = copy->size & ~FOOTPRINT_MASK | REAL;
    offer_for_batch(record, copy->kernel % 0x10000, blocks,
                    BlockShape{copy->block, copy->shared_bytes});
}
