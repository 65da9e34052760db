// What the coordinator of a persistent grid does. Its first thread calls all that say nothing else.
#pragma once

#include "runtime/device/opt/persistent.cuh"

// Whether the grid at hand is worth members, and has something to follow it.
INLINE bool could_persist(const Team *team) {
    return is_persistent_work(team->record.kernel, team->block_end) && is_worth_sharing(team) &&
           (team->record.links.next | team->record.links.parent |
            launches_tails(team->record.kernel)) &&
           !team->assignment && SETTING(workers) > 1;
}

// Else another team may be the one that goes on, while the members hold nearly all warps.
INLINE bool is_all_that_is_awaited(const Team *team) {
    Links links = team->record.links;
    return links.next || !links.parent ||
           (load_relaxed(&record_at(links.parent)->links.pending) & COUNT_MASK) == 1;
}

INLINE bool has_little_else_to_do(void) {
    uint32_t unretired = load_relaxed_wide(&TREE->pushed) - load_relaxed_wide(&TREE->retired);
    return (int32_t)(unretired - VOLATILE(uint32_t, brood_worker.credit)) <=
           (int32_t)SETTING(workers) / 4;
}

// Members that run fewer than FEWEST_PERSISTENT_GRIDS cost more than they save, as where a loop has
// a wide parent between its leaves. After that the tree lets as many chances pass as it has had.
INLINE bool takes_chance(void) {
    return atomicAdd(&TREE->chances, 1) >= load_relaxed(&TREE->next_chance);
}

// Whether the ring holds more than the invitations that nobody has answered.
INLINE bool others_wait(const Team *team) { return ring_backlog() > (int32_t)team->unanswered; }

// These two are for the grid at hand.
INLINE uint32_t footprint_of_members(const Team *team) {
    uint32_t all = SETTING(worker_warps);
    return members_split() ? make_footprint(all, all) : team->record.size & FOOTPRINT_MASK;
}

INLINE uint32_t members_to_invite(const Team *team) {
    uint32_t footprint = footprint_of_members(team);
    uint32_t workers = min(workers_to_invite(footprint), SETTING(workers) - 1);
    uint32_t shares =
        min(workers * (SETTING(worker_warps) / footprint_width(footprint)), MAX_SHARES - 1);
    // About half of those who come may be second workers, which long blocks are to do without.
    bool has_spares = !SETTING(has_dispatcher) && !(team_traits(team) & BROOD_BRIEF);
    bool has_batches = !SETTING(has_dispatcher) && is_independent(team);
    return min(shares, (uint32_t)team->block_end * (has_batches ? 32 : 1 + has_spares));
}

// Workers that the dispatcher has yet to start would keep the others waiting to enrol.
INLINE bool has_workers_for_members(const Team *team) {
    return !SETTING(has_dispatcher) ||
           -2 * ring_backlog() >= (int32_t)min(members_to_invite(team), SETTING(workers));
}

// Leaves the invitations to be sent. False if the arena is full.
INLINE bool found_persistent(Team *team) {
    uint32_t footprint = footprint_of_members(team);
    team->persistent = take_spare_records(1);
    if (!team->persistent) return false;
    count_units(1);
    write_header(team->persistent, 0, make_uint4(KERNEL_PERSISTENT, footprint | ONE_UNIT, 0, 0), 0,
                 0);
    team->invited = team->member_count = members_to_invite(team);
    persistent_of(team)->head.links.pending = team->invited + 1;
    persistent_of(team)->posts[0] = persistent_of(team)->posts[1] = 0;
    team->invited_to = team->persistent;
    team->member_footprint = footprint;
    team->rounds = 1; // members arrive once as they join
    team->posts = team->runs_since_post = team->has_posted = team->excused = 0;
    return true;
}

// False if other streams have shown up meanwhile, which the members would keep waiting.
INLINE bool close_enrolment(Team *team) {
    uint32_t *enrolled = &persistent_of(team)->head.next_chunk, seen = 0;
    uint64_t pushed = load_relaxed_wide(&TREE->pushed);
#pragma unroll 1
    for (uint32_t looks = 0; seen < team->member_count && looks < ENROLMENT_PATIENCE; looks++) {
        __nanosleep(100);
        uint32_t now = count_enrolled(load_relaxed(enrolled));
        if (now != seen) seen = now, looks = 0;
    }
    uint32_t invited = team->member_count,
             entries = min(invited, workers_to_invite(team->member_footprint));
    uint32_t entries_since = load_relaxed_wide(&TREE->pushed) - pushed;
    int32_t backlog = ring_backlog();
    team->enrolled = atomicOr(enrolled, ENROLMENT_CLOSED);
    team->member_count = count_enrolled(team->enrolled);
    team->unanswered = ((invited - team->member_count) * entries + invited - 1) / invited;
    // Else one that is slow to join could be taken for one that has run a grid.
    await_arrivals(team);
    return backlog <= (int32_t)team->unanswered &&
           !(members_fill_gpu(team) && entries_since > MOST_RIVAL_ENTRIES);
}

// Before a grid goes a fence, which pairs with the members' acquire of its record.
INLINE void post(Team *team, Ref grid) {
    store_relaxed_wide(next_post(team),
                       (uint64_t)(next_parity(team) | team->enrolled) << 32 | grid);
    team->posts++;
}

// The team must then be the one to open it, which it is not if it is about to make way for others.
// A grid that is posted ahead may yet get a successor, which matters unless it launches tails.
INLINE void post_if_suited(Team *team, Ref child, bool is_ahead) {
    if (is_turn_over(team) | (team->runs_since_post >= COORDINATOR_PATIENCE)) return;
    uint64_t words = load_record(child, is_ahead);
    fence_release();
    if (is_ahead && !launches_tails(LOADED_FIELD(words, kernel))) return;
    if (!loaded_suits_members(team, words) || lane_index() != 0) return;
    NOTE_PATH(early_post);
    if (is_ahead) NOTE_PATH(posted_ahead);
    post(team, is_ahead ? child | POSTED_AHEAD : child);
    team->has_posted = true;
    team->runs_since_post = 0;
}

// When a whole grid has ended, posts the child that let_go() will leave its team with. The members
// then need not wait while the coordinator gets round to it. The leader's whole warp calls.
INLINE void post_early(Team *team) {
    if (!USES(CONTINUATION)) return;
    bool has_other_streams = FACT(BROOD_TWINS_LAUNCH) && GRAPH_HAS(BROOD_UNORDERED | BROOD_STREAMS);
    if (GRAPH_HAS(BROOD_IMPLICIT) && team->implicit_last)
        post_if_suited(team, team->implicit_first, false);
    else if (has_other_streams && team->queued)
        post_if_suited(team, (Ref)team->local_queue[min(team->queued, LOCAL_QUEUE_SIZE) - 1],
                       false);
}

// Members leave only once the post has landed, so it cannot land in a record that is freed.
INLINE void send_members_away(Team *team) {
    if (team->member_count) post(team, 0);
    leave_persistent(team);
}

INLINE void dismiss_persistent(Team *team) {
    send_members_away(team);
    if (team->rounds <= FEWEST_PERSISTENT_GRIDS)
        atomicExch(&TREE->next_chance, 2 * load_relaxed(&TREE->chances) + 1);
}

// If the grid at hand is all that its parent waits for, and the parent's tails come next, returns
// the parent's links, with the team's copy now of the first tail. The leader's whole warp calls.
INLINE Links copy_tail_of(Team *team, Ref parent) {
    Links own = team->record.links;
    if (!GRAPH_HAS(BROOD_TAILS) || !parent || own.next || own.pending != 1 ||
        launches_tails(team->record.kernel))
        return Links{};
    Links links = as_links(load_acquire_quad(record_at(parent)));
    if (any_lane(links.pending != 1 || links.next || !links.tail_first)) return Links{};
    keep_record(team, load_record(links.tail_first, false));
    return links;
}

// While the members run a grid that launches tails. If the first of those comes in time, they need
// nothing of us between the two. The leader's whole warp calls this and the next.
INLINE void post_tail_ahead(Team *team, Ref grid) {
    const uint32_t *places[] = {&record_at(grid)->links.tail_first,
                                &persistent_of(team)->head.link};
    const uint32_t *place = lane_index() ? places[1] : places[0];
    Ref tail;
#pragma unroll 1
    for (;; __nanosleep(0)) {
        uint32_t seen = lane_index() < 2 ? load_relaxed(place) : 0;
        if ((int32_t)(FROM_LANE(seen, 1) - arrivals_due(team)) >= 0) return;
        if ((tail = FROM_LANE(seen, 0))) break;
    }
    post_if_suited(team, tail, true);
    sync_warp();
}

// When they have ended it.
INLINE void post_tail(Team *team) {
    sync_warp();
    Ref tail = load_relaxed(&record_at(team->grid)->links.tail_first);
    team->record.links.tail_first = tail;
    if (tail && !team->has_posted) post_if_suited(team, tail, false);
}

// The grids that some member may still look at, one for each lane.
typedef struct Unfinished {
    Ref first, end; // of its units
} Unfinished;

// Waits for all the members, and frees the grids. The leader's whole warp calls.
INLINE void finish_grids(const Team *team, Unfinished *grid) {
    await_arrivals(team);
    if (grid->first != grid->end) free_units(grid->first, grid->end - grid->first);
    grid->end = grid->first;
    sync_warp();
}

// Has the persistent grid run the grid at hand and what follows it. If the team could fetch the
// next record meanwhile, returns that, to be run once `*grid` is finished. Else the team is left
// with a spent share at the last grid. The leader's whole warp calls.
INLINE Ready coordinate(Team *team, Unfinished *grid) {
    uint32_t lane = lane_index();
    Ref ref = team->grid, parent = team->record.links.parent;
    if (lane == 0) {
        NOTE_PATH(persistent);
        if (!team->has_posted) fence_release(), post(team, ref);
        team->has_posted = false;
        count_run(team);
        // Members hold warps that other work may be waiting for.
        team->runs_since_post = others_wait(team) ? COORDINATOR_PATIENCE : 0;
    }
#pragma unroll 1
    for (;;) {
        if (lane == 0) team->rounds++;
        sync_warp();
        uint32_t units = size_units(team->record.size), more = count_in_batch(team, ref) - 1;
        if (lane == team->rounds % 32) *grid = Unfinished{ref, ref + (more + 1) * units};
        if (more) keep_record(team, load_record(ref += more * units, false));
        uint32_t excused = excused_members(count_idle_members(team), team->rounds);
        Ref next = successor_of(team);
        if (!next || !keep_successor(team, load_record(next, false))) break;
        if (!excused) finish_grids(team, grid);
        else if (lane == 0) team->excused += excused;
        ref = next;
    }
    Links above = copy_tail_of(team, parent);
    if (above.tail_first) {
        // A trace must show the tail start after the grid's end.
        if (FACT(BROOD_IS_TRACED)) await_arrivals(team);
        if (lane == 0) free_record(parent, record_at(parent)->size);
        return Ready{above.tail_first, above.parent};
    }
    if (lane == team->rounds % 32) grid->end = ref;
    if (launches_tails(team->record.kernel)) post_tail_ahead(team, ref);
    finish_grids(team, grid);
    if (lane == 0) {
        record_at(ref)->links.parent = team->record.links.parent = parent;
        adopt(team, ref, true, team->record.links.pending != 1, team->is_alone);
        change_state(team, STATE(UNASSIGNED), TEAM_SPENT);
    }
    if (launches_tails(team->record.kernel)) post_tail(team);
    return NOTHING_READY;
}
