// A twin that polls and cannot yield keeps its team until it has what it waits for. That may be
// up to the other blocks of its grid, so each of them must be sure of a team. Such grids reserve
// up to half of the workers' warps between them. The rest become real ones, which the hardware
// starts in turn. The two kinds take turns too, since each could hold space that the other needs.
#pragma once

#include "runtime/device/core/likeness.cuh"
#include "runtime/device/team/team.cuh"

// The tree's reservations are one word: their warps, this flag, and their blocks that have no team.
#define RESERVATIONS_BARRED (1ull << 31)
#define RESERVED_BLOCK (1ull << 32)

INLINE bool has_reservations(void) {
    return FACT(BROOD_TWINS_KEEP_TEAMS) && GRAPH_HAS(BROOD_REAL_IF_WIDE);
}

// For the dispatcher, while there are real grids. Returns whether some blocks have yet to start.
INLINE bool bar_reservations(bool bars) {
    if (!has_reservations()) return false;
    unsigned long long *word = (unsigned long long *)&TREE->reservations;
    if (bars) return atomicOr(word, RESERVATIONS_BARRED) >= RESERVED_BLOCK;
    atomicAnd(word, ~RESERVATIONS_BARRED);
    return false;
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
    uint64_t wanted = blocks * (RESERVED_BLOCK + reserved_warps(team));
    uint32_t most = SETTING(workers) * SETTING(worker_warps) / 2;
    if ((uint32_t)(add_wide(&TREE->reservations, wanted) + wanted) <= most ||
        block_threads(copy->block) > kernel_info(copy->kernel % 0x10000)->max_threads)
        return true;
    add_wide(&TREE->reservations, -wanted);
    return false;
}

// When the team starts a block of such a grid, and when it has run it.
INLINE void take_up_reserved(void) { add_wide(&TREE->reservations, -RESERVED_BLOCK); }
INLINE void release_reserved(const Team *team) {
    add_wide(&TREE->reservations, -(uint64_t)reserved_warps(team));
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
