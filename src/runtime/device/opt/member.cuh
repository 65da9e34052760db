// What a member of a persistent grid does between its blocks.
#pragma once

#include "runtime/device/opt/parts.cuh"

// The team's copy is of the persistent grid's record.
INLINE void join_persistent(Team *team, Ref persistent) {
    team->persistent = persistent;
    bool is_second = hardware_slot() >= SETTING(worker_warps);
    uint32_t before =
        atomicAdd(&persistent_of(team)->head.next_chunk, is_second ? SECOND_MEMBER : 1);
    if (before & ENROLMENT_CLOSED) return leave_persistent(team);
    team->member_rank = is_second ? before / SECOND_MEMBER + SECOND_MEMBER : before % SECOND_MEMBER;
    change_state(team, STATE(UNASSIGNED), TEAM_MEMBER);
    team->member_footprint = team->footprint = team->record.size & FOOTPRINT_MASK;
    team->rounds = team->posts = team->excused = 0;
    team->record.next_chunk = NO_CHUNKS_LEFT;
}

INLINE void settle_rank(Team *team, uint32_t enrolled) {
    team->member_count = count_enrolled(enrolled);
    if (team->member_rank >= SECOND_MEMBER)
        team->member_rank += enrolled % SECOND_MEMBER - SECOND_MEMBER;
}

// The leader's whole warp calls. Lanes that waited apart would be slow to come together.
INLINE Ref await_post(Team *team) {
    const uint64_t *place = next_post(team);
    uint32_t parity = next_parity(team);
    uint64_t post;
#pragma unroll 1
    while (((post = load_relaxed_wide(place)) >> 32 & POST_PARITY) != parity) __nanosleep(0);
    sync_warp();
    if (lane_index() == 0) team->posts++;
    if (!team->rounds && lane_index() == 0) settle_rank(team, post >> 32 & ~POST_PARITY);
    sync_warp();
    return (Ref)post;
}

// Where the member's share stays, so does what its copy says of chunks.
INLINE void replace_copy(Team *team, uint64_t words, bool is_same_share) {
    sync_warp();
    if (lane_copies() & !(is_same_share & (lane_index() == LANE_OF(next_chunk))))
        ((uint64_t *)&team->record)[lane_index()] = words;
    sync_warp();
}

// Where `*grid` starts a batch, moves the member to its own grid of that. The copy gets the links
// and the flags of the last one. The leader's whole warp calls.
INLINE Seat take_seat(Team *team, Ref *grid) {
    uint32_t grids = count_in_batch(team, *grid), units = size_units(team->record.size);
    Seat seat = {team->member_rank, team->member_count};
    if (grids == 1) return seat;
    if (lane_index() == 0) NOTE_PATH(member_batch);
    uint32_t own = seat.rank % grids;
    Ref last = *grid + (grids - 1) * units;
    *grid += own * units;
    keep_record(team, load_record(lane_index() <= LANE_OF(size) ? last : *grid, false));
    return Seat{seat.rank / grids, (seat.count - own + grids - 1) / grids};
}

// The leader's whole warp calls these three. They give the member its share of the grid that it has
// a copy of, and are false if it has none.
INLINE bool take_block(Team *team, Seat seat) {
    bool has_block = lane_index() == 0 && seat.rank < own_blocks(team);
    if (has_block) take_first_run(team, seat.rank, seat.count);
    return FROM_LANE(has_block, 0);
}

INLINE bool keep_share(Team *team) {
    if (lane_index() == 0) NOTE_PATH(same_share);
    if (members_split()) copy_to_parts(team, leads_part(lane_index()));
    return true;
}

// `is_same_share` says that it lies where the last one did.
INLINE bool take_share(Team *team, Ref grid, bool is_same_share) {
    Seat seat = take_seat(team, &grid);
    if (lane_index() == 0) {
        team->grid = grid;
        if (!is_same_share) team->record.next_chunk = NO_CHUNKS_LEFT;
        if (!is_same_share) team->idle_members = count_idle_members(team);
    }
    if (members_split()) sync_warp();
    return is_same_share     ? keep_share(team)
           : members_split() ? split_member(team, seat)
                             : take_block(team, seat);
}

// Whether these words are of work for the members that is shared out as the team's copy was.
INLINE bool has_same_shape(const Team *team, uint64_t words) {
    uint32_t striding = team->block_end_x ? 0 : (BROOD_BRIEF | BROOD_EVEN | BROOD_WIDE) << 16;
    uint32_t lane = lane_index(), size = words >> 32;
    uint32_t footprint = members_split() ? team->record.size : team->member_footprint;
    bool suits = is_members_kind((uint32_t)words, size, own_blocks(team)) &&
                 !((size ^ footprint) & FOOTPRINT_MASK) &&
                 !(((uint32_t)words ^ team->record.kernel) & striding) &&
                 !(FACT(BROOD_HAS_INDEPENDENT_GRIDS) && (size | team->record.size) & UNFENCED);
    bool differs = (lane == LANE_OF(size) & !suits) |
                   (lane == LANE_OF(grid_x) & words != *(const uint64_t *)&team->record.grid_x);
    return !any_lane(differs);
}

// For a member that is idle in the grid at hand. Goes down the chain for as long as it is
// excused, and waits for the barrier before the grid that it stops at. True if it has a block
// there. The leader's whole warp calls.
INLINE bool run_ahead(Team *team) {
    uint32_t lane = lane_index(), busy = team->member_count;
    bool has_blocks = false;
#pragma unroll 1
    while (!has_blocks) {
        uint32_t excused = excused_members(team->idle_members, team->rounds + 1);
        Ref ref = successor_of(team);
        if (!excused || !ref || !keep_successor(team, load_record(ref, false))) break;
        busy = team->member_count - excused;
        if (lane == 0) {
            NOTE_PATH(excused);
            team->rounds++;
            team->excused += excused;
        }
        has_blocks = take_share(team, ref, false);
        sync_warp();
    }
    // Its polls would hold up the arrivals of the few that work.
#pragma unroll 1
    while ((int32_t)(arrivals_due(team) - load_relaxed(&persistent_of(team)->head.link)) >
           (int32_t)busy)
        __nanosleep(EXCUSED_NAP_NS);
    await_arrivals(team);
    sync_warp();
    return has_blocks;
}

// Returns the count, since reading what it was keeps early members from crowding out the late with
// their polls. The leader's whole warp calls.
INLINE uint32_t arrive(uint32_t *arrivals) {
    fence_release(); // pairs with the acquire in await_count()
    sync_warp();
    return BY_FIRST_LANE(atomicAdd(arrivals, 1) + 1);
}

// Finds a member's next run of blocks. False when it has been dismissed. The leader's whole warp
// calls.
INLINE bool follow(Team *team) {
    uint32_t lane = lane_index();
    if (lane == 0 && team->rounds) trace_record(BROOD_EVENT_END, team->grid);
    // One block or a stride is also its share of a next grid in that shape.
    bool has_fixed_share = !has_runs_to_claim(team);
    bool has_blocks = !members_split() && !has_fixed_share && BY_FIRST_LANE(take_further_run(team));
#pragma unroll 1
    for (; !has_blocks; has_fixed_share = false) {
        Ref ref = successor_of(team);
        uint64_t words = ref ? load_record(ref, false) : 0;
        uint32_t *arrivals = &persistent_of(team)->head.link, rounds = team->rounds + 1;
        bool is_excused = is_independent(team) && excused_members(1, rounds) && ref &&
                          loaded_suits_members(team, words);
        if (is_excused && lane == 0) NOTE_PATH(no_barrier);
        uint32_t arrived = is_excused ? 0 : arrive(arrivals);
        bool is_same_share = has_fixed_share & has_same_shape(team, words);
        bool goes_on = is_same_share || (ref && loaded_suits_members(team, words));
        bool waits = goes_on && !is_excused;
        if (!goes_on) {
            ref = await_post(team);
            if (FACT(BROOD_HAS_WIDE_TAILS)) waits = ref & POSTED_AHEAD, ref &= ~POSTED_AHEAD;
            if (!ref) return false;
            words = load_record(ref, true);
            is_same_share = has_fixed_share & has_same_shape(team, words);
        }
        replace_copy(team, words, is_same_share);
        if (lane == 0) {
            team->rounds = rounds;
            if (goes_on) team->excused += excused_members(team->idle_members, rounds);
        }
        has_blocks = take_share(team, ref, is_same_share);
        sync_warp();
        if (!has_blocks) has_blocks = run_ahead(team);
        else if (waits) await_count(arrivals, arrived, arrivals_due(team));
        sync_warp();
    }
    if (lane == 0) trace_record(BROOD_EVENT_START, team->grid);
    return true;
}
