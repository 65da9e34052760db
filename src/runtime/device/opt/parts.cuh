// Where a graph's blocks differ in size, or may be long, each member of a persistent grid is a
// whole worker. For each grid it splits into parts, which are teams of that grid's own footprint
// that never lead. They join again when they have no more blocks. The first part has the member's
// Team.
#pragma once

#include "runtime/device/block/context.cuh"
#include "runtime/device/opt/persistent.cuh"

// A split member needs two barriers that no part has. Its warps wait at this one for the next grid.
// At the other, its leader waits for the parts' first warps, and for those that sit the grid out to
// have seen that. Parts of two warps leave the last four out, which keeps both free.
enum { MEMBER_BARRIER = 15, MOST_PAIRED_WARPS = 28 };
INLINE uint32_t joining_barrier(uint32_t width) { return width == 4 ? 13 : 14; }

// What `staying` holds for a warp of a split member. It has no warps if it sits the grid out.
typedef struct Place {
    uint32_t warps, first, joining_warps, joining_barrier, flags;
} Place;

enum { IS_SPLIT = 1, HAS_CLAIMS = 2 };

INLINE uint32_t pack_place(Place place) {
    return place.warps | place.first << 8 | place.joining_warps << 16 |
           place.joining_barrier << 24 | place.flags << 28;
}

INLINE Place unpack_place(uint32_t word) {
    return Place{word % 256, (word >> 8) % 256, (word >> 16) % 256, (word >> 24) % 16, word >> 28};
}

// A member's place among those that share a grid.
typedef struct Seat {
    uint32_t rank, count;
} Seat;

// `at_once` blocks are the first of their teams, and `block` is this one's.
INLINE void take_first_run(Team *team, uint32_t block, uint32_t at_once) {
    uint32_t blocks = own_blocks(team);
    team->record.next_chunk = blocks > at_once ? 0 : NO_CHUNKS_LEFT;
    team->record.first_chunk = at_once;
    team->block = block, team->block_end = block + 1;
    take_run(team);
    if (should_stride(team_traits(team), blocks, at_once)) make_run_stride(team, 0, at_once);
}

// One counter serves a claim in 2 ns, so of many blocks a team claims several at once.
INLINE bool take_further_run(Team *team) {
    if (team->block >= team->block_end) {
        uint32_t blocks = own_blocks(team), count = 1u << chunk_log2(team, blocks);
        uint32_t first =
            team->record.first_chunk + atomicAdd(&record_at(team->grid)->next_chunk, count);
        if (first >= blocks) return false;
        team->block = first, team->block_end = min(first + count, blocks);
    }
    take_run(team);
    return true;
}

INLINE bool has_runs_to_claim(const Team *team) {
    return VOLATILE(uint32_t, team->record.next_chunk) != NO_CHUNKS_LEFT &&
           VOLATILE(uint32_t, team->block_end_x);
}

// Whether the warp is the first of a part with blocks to run.
INLINE bool leads_part(uint32_t warp) {
    Place place = unpack_place(brood_worker.staying[warp]);
    return place.warps && place.first == warp;
}

// The leader's whole warp calls these two, and each lane sees to the warp of its own number.
INLINE void copy_to_parts(Team *team, bool leads) {
    uint32_t lane = lane_index();
#pragma unroll 1
    for (uint32_t others = warp_votes(leads) & ~1u; others; others &= others - 1) {
        Team *part = &team[lowest_bit(others)];
        if (lane_copies()) ((uint64_t *)&part->record)[lane] = ((uint64_t *)&team->record)[lane];
        if (lane == 0) NOTE_PATH(further_part), part->grid = team->grid;
        if (FACT(BROOD_HAS_WIDE_TAILS)) part->is_alone = false;
    }
    sync_warp();
}

// Each member has a block before any has two. False if there is none for this one.
INLINE bool split_member(Team *team, Seat seat) {
    uint32_t lane = lane_index(), size = team->record.size, width = footprint_width(size);
    uint32_t part = lane / width, first = part * width;
    uint32_t block = part * seat.count + seat.rank, warps = footprint_warps(size);
    bool exists = first + width <= min(SETTING(worker_warps), width == 2 ? MOST_PAIRED_WARPS : 32);
    bool is_busy = exists && block < own_blocks(team), leads = is_busy & (lane == first);
    uint32_t at_once = __popc(warp_votes(exists & (lane == first))) * seat.count;
    copy_to_parts(team, leads);
    if (leads) take_first_run(&team[lane], block, at_once);
    sync_warp();
    uint32_t flags = IS_SPLIT | (has_runs_to_claim(team) ? HAS_CLAIMS : 0);
    if (!is_busy || lane - first >= warps) warps = 0;
    uint32_t joining = SETTING(worker_warps) - __popc(warp_votes(warps && !leads));
    brood_worker.staying[lane] =
        pack_place(Place{warps, first, joining, joining_barrier(width), flags});
    sync_warp();
    return any_lane(leads);
}

// ---- All the member's warps call these. ----

// The leader may be rewriting `staying` as soon as a part's first warp has left it, so each warp
// keeps its own copy of these.
INLINE uint32_t part_flags(void) {
    return members_split() ? VOLATILE(uint8_t, brood_worker.part_flags[own_warp()]) : 0;
}

// When the part's run has ended. True if it has another.
INLINE bool part_goes_on(void) {
    Team *part = own_team();
    if (team_thread() == 0) VOLATILE(uint16_t, part->has_claimed) = take_further_run(part);
    gather_team();
    return VOLATILE(uint16_t, part->has_claimed);
}

INLINE void report_to_leader(Place place) {
    sync_warp();
    asm volatile("bar.arrive %0, %1;" ::"r"(place.joining_barrier), "r"(place.joining_warps * 32)
                 : "memory");
}

// True for the member's leader, once all its parts have ended.
INLINE bool leave_part(void) {
    if (own_warp() != GET(TEAM)) return false;
    Place place = unpack_place(brood_worker.staying[own_warp()]);
    if (GET(TEAM)) return report_to_leader(place), false;
    sync_at(place.joining_barrier, place.joining_warps * 32);
    SET(TEAM_WARPS, SETTING(worker_warps));
    return true;
}

// Waits until the leader has a use for the warp, and returns its number of warps from then on. Many
// warps come here between two grids and share a few schedulers, so every instruction tells.
INLINE uint32_t await_place(void) {
    bool was_split = part_flags();
    Place place;
#pragma unroll 1
    for (;; was_split = true) {
        if (was_split) sync_at(MEMBER_BARRIER, SETTING(worker_warps) * 32);
        else gather_team();
        place = unpack_place(VOLATILE(uint32_t, brood_worker.staying[own_warp()]));
        if (place.warps || !place.flags) break;
        report_to_leader(place);
    }
    if (was_split | place.flags) {
        VOLATILE(uint8_t, brood_worker.part_flags[own_warp()]) = place.flags;
        enter_team(place.first, place.warps);
    }
    return place.warps;
}
