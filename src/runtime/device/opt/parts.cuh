// Where a graph's leaves differ in their blocks, each member of a persistent grid is a whole
// worker. For each grid it splits into parts, which are teams of that grid's own footprint that
// never lead. They join again when they have no more blocks. The first part has the member's Team.
#pragma once

#include "runtime/device/block/context.cuh"
#include "runtime/device/opt/persistent.cuh"

// Parts that have ended wait at this barrier, which a team at the last two warps would have.
enum { JOINING_BARRIER = 15 };

// As `staying`, with the part's first warp from bit 8. A warp in no part has no warps.
#define SPLITS 0x80000000u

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
    uint32_t staying = brood_worker.staying[warp];
    return staying % 256 && (staying >> 8) % 32 == warp;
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
INLINE bool split_member(Team *team) {
    uint32_t lane = lane_index(), size = team->record.size, width = footprint_width(size);
    uint32_t part = lane / width, first = part * width, members = team->member_count;
    uint32_t block = part * members + team->member_rank, warps = footprint_warps(size);
    bool exists =
        first + width <= SETTING(worker_warps) && (width == 1 || first / 2 < JOINING_BARRIER);
    bool is_busy = exists && block < own_blocks(team), leads = is_busy & (lane == first);
    uint32_t at_once = __popc(warp_votes(exists & (lane == first))) * members;
    brood_worker.staying[lane] =
        SPLITS | first << 8 | (is_busy && lane - first < warps ? warps : 0);
    copy_to_parts(team, leads);
    if (leads) take_first_run(&team[lane], block, at_once);
    sync_warp();
    return any_lane(leads);
}

// ---- All the member's warps call these. ----

INLINE bool is_split(void) { return members_split() && VOLATILE(uint32_t, brood_worker.is_split); }

// False for a warp that sits the grid out.
INLINE bool enter_part(uint32_t staying) {
    VOLATILE(uint32_t, brood_worker.is_split) = true;
    enter_team((staying >> 8) % 32, staying % 256);
    return staying % 256;
}

// When the part's run has ended. True if it has another.
INLINE bool part_goes_on(void) {
    Team *part = own_team();
    if (!has_runs_to_claim(part)) return false;
    if (team_thread() == 0) VOLATILE(uint16_t, part->has_claimed) = take_further_run(part);
    gather_team();
    return VOLATILE(uint16_t, part->has_claimed);
}

INLINE void join_parts(void) {
    sync_at(JOINING_BARRIER, SETTING(worker_warps) * 32);
    enter_team(0, SETTING(worker_warps));
    if (hardware_thread() == 0) VOLATILE(uint32_t, brood_worker.is_split) = false;
}
