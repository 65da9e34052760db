// What a team's first warp does between blocks, while the others wait at the team's barrier. It
// tries the optimisations, and leaves the rest to advance.cuh.
#pragma once

#include "runtime/device/opt/batch.cuh"
#include "runtime/device/opt/continuation.cuh"
#include "runtime/device/worker/advance.cuh"
#include "runtime/device/worker/fetcher.cuh"

// Assigns the team to the record that it has a copy of, if it can run that as a whole. `ready` is
// the first lane's.
INLINE bool open_whole(Team *team, Ready ready) {
    Record *copy = &team->record;
    Links links = copy->links;
    uint32_t blocks = copy->grid_x, traits = team_traits(team);
    bool is_whole = is_whole_for(copy->size, team->footprint) & links.pending == 1 &
                    !(has_persistent_grids() && team->persistent &&
                      (traits & BROOD_WIDE || (members_split() && team->has_posted)));
    prefetch_record(links.next);
    sync_warp();
    if (lane_index() != 0) return is_whole;
    if (ready.parent && ready.parent != PARENT_KEPT)
        record_at(ready.ref)->links.parent = copy->links.parent = links.parent = ready.parent;
    if (!is_whole) return false;
    change_state(team, STATE(UNASSIGNED), TEAM_WHOLE_GRID);
    adopt(team, ready.ref, is_observed(links, traits), false, blocks == 1);
    team->block_x = team->block_y = team->block_z = 0;
    team->block_end_x = blocks;
    trace_record(BROOD_EVENT_START, ready.ref);
    return true;
}

// Fetches more from the ring while the other teams are busy, unless somebody else is at it.
INLINE void refill_inbox(void) {
    if (!BY_FIRST_LANE(should_refill() && !is_evicted()) || !try_to_fetch()) return;
    fetch_entries();
    stop_fetching();
    sync_warp();
}

// Ends the run at hand. True if the share has more; else the team has a copy of what is `*ready`,
// if anything is. Only the first lane gets more of that than its `ref`.
INLINE bool fetch_next(Team *team, Ready *ready) {
    enum : uint32_t { HAS_BLOCKS = 1u << 30, ACQUIRES = 1u << 31 };
    refill_inbox();
    uint32_t news = BY_FIRST_LANE(
        move_on(team, ready) ? HAS_BLOCKS : ready->ref | (ready->acquire ? ACQUIRES : 0));
    ready->ref = news % HAS_BLOCKS;
    if (ready->ref) keep_record(team, load_record(ready->ref, news & ACQUIRES));
    return news == HAS_BLOCKS;
}

// Finds the team's next run of blocks, or its place in a persistent grid. False if there is
// neither.
INLINE bool advance(Team *team) {
    enum { INVITES = 8 };
    Ready ready = NOTHING_READY;
    Unfinished coordinated = {};
#pragma unroll 1
    for (;; sync_warp()) {
        if (has_persistent_grids() && team->state == TEAM_MEMBER) return true;
        bool is_unfinished = ready.ref; // only a coordinator knows its next record already
        bool has_blocks = !ready.ref && fetch_next(team, &ready);
        if (!has_blocks && !ready.ref) return false;
        bool is_assigned = !has_blocks && open_whole(team, ready);
        if (has_persistent_grids() && is_unfinished) finish_grids(team, &coordinated);
        if (is_assigned) return true;
        uint32_t step = 0;
        if (lane_index() == 0 && !has_blocks && open_one_block(team, ready.ref, ready.share)) {
            step = STEP_RUN;
        } else if (lane_index() == 0) {
            step = has_blocks ? STEP_RUN : open_record(team, ready.ref, ready.share);
            if (step == STEP_RUN) step = start_run(team);
            if (GRAPH_HAS(BROOD_WIDE) && team->invited) step |= INVITES;
        }
        sync_warp();
        step = FROM_LANE(step, 0);
        if (GRAPH_HAS(BROOD_WIDE) && step & INVITES) send_invitations(team);
        step %= INVITES;
        if (step == STEP_RUN || (has_tasks() && step == STEP_TASKS)) return true;
        if (has_persistent_grids() && step == STEP_ENROL && lane_index() == 0 &&
            !close_enrolment(team))
            dismiss_persistent(team);
        ready = has_persistent_grids() && step == STEP_COORDINATE ? coordinate(team, &coordinated)
                                                                  : NOTHING_READY;
    }
}

// Tells the team's warps which of them stay for what it has found.
INLINE void advance_and_regroup(Team *team) {
    uint32_t old_footprint = team->footprint;
    bool runs = advance(team);
    sync_warp();
    uint32_t lane = lane_index(), first = GET(TEAM), warps = GET(TEAM_WARPS);
    uint32_t footprint = team->footprint, staying = runs ? footprint_warps(footprint) : 0;
    if (lane < warps) brood_worker.staying[first + lane] = lane < staying ? staying : 0;
    // The warps that a team holds only for their shared memory are not there to go by themselves.
    if ((footprint != old_footprint || !runs) && footprint_width(old_footprint) > warps &&
        lane == 0) {
        fence_block(); // the team's use of those slices comes before the next team's
        atomicOr(&brood_worker.idle, (low_bits(footprint_width(old_footprint)) & ~low_bits(warps))
                                         << first);
    }
}

INLINE void lead(void) {
    Team *team = own_team();
    TeamState state = team->state;
    bool is_alone = team->is_alone;
    if (lane_index() == 0) count_run(team);
    sync_warp();
    if (GRAPH_HAS(BROOD_RELAUNCHES) && state == TEAM_RELAUNCHED) {
        if (lane_index() == 0) change_state(team, STATE(RELAUNCHED), TEAM_WHOLE_GRID);
        return;
    }
    if (state == TEAM_WHOLE_GRID) {
        if (has_persistent_grids() && team->persistent) post_early(team);
        else if (start_batch(team) || (USES(CONTINUATION) && continue_with_next(team))) return;
    } else if (GRAPH_HAS(BROOD_WIDE) && (state == TEAM_SOLE_SHARE || state == TEAM_ONE_SHARE) &&
               !is_alone) {
        if (USES(CONTINUATION) && BY_FIRST_LANE(go_on(team))) return;
        if (defers_shares() && lane_index() == 0) defer_share_if_needed(team);
    }
#pragma unroll 1
    do {
        if (has_persistent_grids() && state == TEAM_MEMBER) {
            if (follow(team)) return;
            if (lane_index() == 0)
                leave_persistent(team), change_state(team, STATE(MEMBER), TEAM_UNASSIGNED);
        }
        sync_warp();
        advance_and_regroup(team);
        state = team->state;
        sync_warp();
    } while (has_persistent_grids() && state == TEAM_MEMBER);
}
