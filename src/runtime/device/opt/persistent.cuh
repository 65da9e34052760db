// A persistent grid runs wide grids in a row without being invited to each. The team that would run
// such a grid alone, the coordinator, posts it to the members and waits for them to arrive. They go
// on down its chain by themselves, through a barrier, for as long as the grids suit them.
//
// Only teams that are running when enrolment closes become members, and their kernels neither
// launch nor poll, so every wait here ends.
#pragma once

#include "runtime/device/team/chunks.cuh"
#include "runtime/device/team/copy.cuh"
#include "runtime/device/team/spares.cuh"

// It lies in a record's unit. Its count is of those who may still look at it.
typedef struct PersistentGrid {
    Record head;   // `next_chunk` counts those who enrol, and `link` all arrivals
    uint64_t post; // a grid, or 0 to dismiss them; then the members, and the post's parity
} PersistentGrid;

#define ENROLMENT_CLOSED 0x80000000u
#define POST_PARITY 0x80000000u

INLINE PersistentGrid *persistent_of(const Team *team) {
    return (PersistentGrid *)record_at(team->persistent);
}

INLINE bool is_persistent_work(uint32_t kernel, uint64_t blocks) {
    return (kernel >> 16 & (BROOD_WIDE | BROOD_CALLS_RUNTIME | BROOD_POLLS)) == BROOD_WIDE &&
           blocks <= LONGEST_PERSISTENT_WORK;
}

// Whether the members run such a grid warp by warp. A smaller block each is quicker, if that will
// do.
INLINE bool deals_warps(const Team *team, uint32_t kernel, uint32_t size, uint32_t blocks) {
    uint32_t warps = footprint_warps(size), own = footprint_warps(team->member_footprint);
    return members_adapt() && kernel >> 16 & BROOD_LOOSE &&
           (warps > own || (warps < own && blocks > team->member_count));
}

// How many of its blocks then run at once.
INLINE uint32_t dealt_blocks(const Team *team, uint32_t size) {
    return team->member_count * footprint_warps(team->member_footprint) / footprint_warps(size);
}

// A smaller block leaves warps unused, so there must be few.
INLINE bool fits_members(const Team *team, uint32_t kernel, uint32_t size, uint32_t blocks) {
    uint32_t own = team->member_footprint;
    return members_adapt() &&
           (footprint_warps(own) >= WARPS_WITH_TWO_BARRIERS || kernel >> 16 & BROOD_LOOSE) &&
           footprint_warps(size) <= footprint_warps(own) &&
           footprint_width(size) <= footprint_width(own) &&
           blocks <= team->member_count * (kernel >> 16 & BROOD_BRIEF ? BLOCKS_PER_MEMBER : 1);
}

// The coordinator and the members each work this out, and must agree. A lone block of several warps
// counts as wide, since the members would have to go if it did not fit the coordinator's team.
INLINE bool suits_members(const Team *team, uint32_t kernel, uint32_t size, uint64_t blocks) {
    if (members_adapt() && blocks == 1 && footprint_warps(size) > 1) kernel |= BROOD_WIDE << 16;
    if (!is_persistent_work(kernel, blocks)) return false;
    uint32_t at_once = team->member_count;
    if (deals_warps(team, kernel, size, blocks)) {
        at_once = dealt_blocks(team, size);
        if (!at_once || !should_stride(kernel >> 16, blocks, at_once)) return blocks <= at_once;
    } else if ((size & FOOTPRINT_MASK) != team->member_footprint) {
        return fits_members(team, kernel, size, blocks);
    }
    bool is_large = at_once * footprint_width(size) * 2 > SETTING(workers) * SETTING(worker_warps);
    return is_large || blocks <= at_once * BLOCKS_PER_MEMBER;
}

// All below that take or give a record's `words` are for the leader's whole warp.
INLINE bool loaded_suits_members(const Team *team, uint64_t words) {
    uint64_t blocks = grid_blocks(LOADED_FIELD(words, grid_x), LOADED_FIELD(words, grid_yz));
    return suits_members(team, LOADED_FIELD(words, kernel), LOADED_FIELD(words, size), blocks);
}

// The next grid of the chain, if the persistent grid may go on to it by itself. Load it before
// arriving, since it may be freed after that.
INLINE Ref successor_of(const Team *team) {
    Links links = team->record.links;
    return team->record.size & IN_NAMED_STREAM || links.pending != 1 ? 0 : links.next;
}

// True if the persistent grid does go on. The team's copy is then of the successor.
INLINE bool keep_successor(Team *team, uint64_t words) {
    if (!loaded_suits_members(team, words)) return false;
    keep_record(team, words);
    return true;
}

INLINE bool is_independent(const Team *team) {
    return FACT(BROOD_HAS_INDEPENDENT_GRIDS) && team->record.size & INDEPENDENT;
}

INLINE uint32_t count_busy_members(const Team *team) {
    uint32_t blocks = own_blocks(team), size = team->record.size;
    if (!deals_warps(team, team->record.kernel, size, blocks))
        return min(blocks, team->member_count);
    uint32_t warps = min(blocks, dealt_blocks(team, size)) * footprint_warps(size);
    return (warps - 1) / footprint_warps(team->member_footprint) + 1;
}

// Those that the next grid need not wait for. After a run of independent grids, any may be at work.
INLINE uint32_t count_idle_members(const Team *team) {
    if (FACT(BROOD_HAS_INDEPENDENT_GRIDS) && team->record.size & UNFENCED)
        return is_independent(team) ? team->member_count : 0;
    return team->member_count - count_busy_members(team);
}

// Idle members need not arrive after a grid, if its successor suits them too. All come to every
// 32nd barrier, after which the coordinator can free the records.
INLINE uint32_t excused_members(uint32_t idle, uint32_t round) { return round % 32 ? idle : 0; }

INLINE uint32_t arrivals_due(const Team *team) {
    return team->rounds * team->member_count - team->excused;
}

// Pairs with the fence before each arrival.
INLINE void await_arrivals(const Team *team) {
    uint32_t due = arrivals_due(team);
    await_count(&persistent_of(team)->head.link, due - 1, due);
}

// The team's first thread calls, as it does all below that say nothing else.
INLINE void leave_persistent(Team *team) {
    if (atomicSub(&persistent_of(team)->head.links.pending, 1) == 1)
        free_record(team->persistent, ONE_UNIT);
    team->persistent = 0;
}

// ---- The coordinator; member.cuh has the other side ----

// Whether the grid at hand is worth members, and has something to follow it.
INLINE bool could_persist(const Team *team) {
    return is_persistent_work(team->record.kernel, team->block_end) && is_worth_sharing(team) &&
           (team->record.links.next | team->record.links.parent) && !team->assignment &&
           SETTING(workers) > 1;
}

// Else another team may be the one that goes on, while the members hold nearly all warps.
INLINE bool is_all_that_is_awaited(const Team *team) {
    Links links = team->record.links;
    return links.next || (load_relaxed(&record_at(links.parent)->links.pending) & COUNT_MASK) == 1;
}

INLINE bool has_little_else_to_do(void) {
    uint32_t unretired = load_relaxed_wide(&TREE->pushed) - load_relaxed_wide(&TREE->retired);
    return (int32_t)(unretired - VOLATILE(uint32_t, brood_worker.credit)) <=
           (int32_t)SETTING(workers) / 4;
}

// Members that run fewer than FEWEST_PERSISTENT_GRIDS cost more than they save, as where each grid
// of a loop has another shape. After that the tree lets as many chances pass as it has had.
INLINE bool takes_chance(void) {
    return !members_adapt() || atomicAdd(&TREE->chances, 1) >= load_relaxed(&TREE->next_chance);
}

INLINE void judge_members(const Team *team) {
    if (members_adapt() && team->rounds <= FEWEST_PERSISTENT_GRIDS)
        atomicExch(&TREE->next_chance, 2 * load_relaxed(&TREE->chances) + 1);
}

// Whether the ring holds more than the invitations that nobody has answered.
INLINE bool others_wait(const Team *team) { return ring_backlog() > (int32_t)team->unanswered; }

// For the grid at hand.
INLINE uint32_t members_to_invite(const Team *team) {
    uint32_t footprint = team->record.size & FOOTPRINT_MASK;
    uint32_t workers = min(workers_to_invite(footprint), SETTING(workers) - 1);
    uint32_t shares =
        min(workers * (SETTING(worker_warps) / footprint_width(footprint)), MAX_SHARES - 1);
    return min(shares, (uint32_t)team->block_end);
}

// Workers that the dispatcher has yet to start would keep the others waiting to enrol.
INLINE bool has_workers_for_members(const Team *team) {
    return !SETTING(has_dispatcher) ||
           -2 * ring_backlog() >= (int32_t)min(members_to_invite(team), SETTING(workers));
}

// Leaves the invitations to be sent. False if the arena is full.
INLINE bool found_persistent(Team *team) {
    uint32_t footprint = team->record.size & FOOTPRINT_MASK;
    team->persistent = take_spare_records(1);
    if (!team->persistent) return false;
    count_units(1);
    write_header(team->persistent, 0, make_uint4(KERNEL_PERSISTENT, footprint | ONE_UNIT, 0, 0), 0,
                 0);
    team->invited = team->member_count = members_to_invite(team);
    persistent_of(team)->head.links.pending = team->invited + 1;
    persistent_of(team)->post = 0;
    team->invited_to = team->persistent;
    team->member_footprint = footprint;
    team->founded_for_loose = team_traits(team) & BROOD_LOOSE;
    team->rounds = 1; // members arrive once as they join
    team->post_parity = team->runs_since_post = team->has_posted = team->excused = 0;
    return true;
}

INLINE void close_enrolment(Team *team) {
    uint32_t *enrolled = &persistent_of(team)->head.next_chunk, seen = 0;
#pragma unroll 1
    for (uint32_t looks = 0; seen < team->member_count && looks < ENROLMENT_PATIENCE; looks++) {
        __nanosleep(100);
        uint32_t now = load_relaxed(enrolled);
        if (now != seen) seen = now, looks = 0;
    }
    uint32_t invited = team->member_count,
             entries = min(invited, workers_to_invite(team->member_footprint));
    team->member_count = atomicOr(enrolled, ENROLMENT_CLOSED);
    team->unanswered = ((invited - team->member_count) * entries + invited - 1) / invited;
    // Else one that is slow to join could be taken for one that has run a grid.
    await_arrivals(team);
}

// Before a grid goes a fence, which pairs with the members' acquire of its record.
INLINE void post(Team *team, Ref grid) {
    team->post_parity ^= POST_PARITY;
    store_relaxed_wide(&persistent_of(team)->post,
                       (uint64_t)(team->post_parity | team->member_count) << 32 | grid);
}

INLINE void post_if_suited(Team *team, const Ref *child) {
    uint64_t words = load_record(*child, false);
    fence_release();
    if (!loaded_suits_members(team, words) || lane_index() != 0) return;
    NOTE_PATH(early_post);
    post(team, *child);
    team->has_posted = true;
    team->runs_since_post = 0;
}

// When a whole grid has ended, posts the child that let_go() will leave its team with. The members
// then need not wait while the coordinator gets round to it. The leader's whole warp calls.
INLINE void post_early(Team *team) {
    if (!USES(CONTINUATION)) return;
    bool has_other_streams = FACT(BROOD_TWINS_LAUNCH) && GRAPH_HAS(BROOD_UNORDERED | BROOD_STREAMS);
    if (GRAPH_HAS(BROOD_IMPLICIT) && team->implicit_last)
        post_if_suited(team, &team->implicit_first);
    else if (has_other_streams && team->queued)
        post_if_suited(team,
                       (const Ref *)&team->local_queue[min(team->queued, LOCAL_QUEUE_SIZE) - 1]);
}

// Members leave only once the post has landed, so it cannot land in a record that is freed.
INLINE void dismiss_persistent(Team *team) {
    if (team->member_count) post(team, 0);
    leave_persistent(team);
}

// If the grid at hand is all that its parent waits for, and the parent's tails come next, returns
// the parent's links, with the team's copy now of the first tail. The leader's whole warp calls.
INLINE Links copy_tail_of(Team *team, Ref parent) {
    Links own = team->record.links;
    if (!GRAPH_HAS(BROOD_TAILS) || !parent || own.next || own.pending != 1) return Links{};
    Links links = as_links(load_acquire_quad(record_at(parent)));
    if (any_lane(links.pending != 1 || links.next || !links.tail_first)) return Links{};
    keep_record(team, load_record(links.tail_first, false));
    return links;
}

// The grids that some member may still look at, one for each lane.
typedef struct Unfinished {
    Ref ref; // 0 for none
    uint32_t size;
} Unfinished;

// Waits for all the members, and frees the grids. The leader's whole warp calls.
INLINE void finish_grids(const Team *team, Unfinished *grid) {
    await_arrivals(team);
    if (grid->ref) free_record(grid->ref, grid->size);
    grid->ref = 0;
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
        // Members hold warps that other work may be waiting for.
        team->runs_since_post = others_wait(team) ? COORDINATOR_PATIENCE : 0;
    }
#pragma unroll 1
    for (;;) {
        if (lane == 0) team->rounds++;
        sync_warp();
        if (lane == team->rounds % 32) *grid = Unfinished{ref, team->record.size};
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
    if (grid->ref == ref) grid->ref = 0;
    finish_grids(team, grid);
    if (lane == 0) {
        record_at(ref)->links.parent = team->record.links.parent = parent;
        adopt(team, ref, true, team->record.links.pending != 1, team->is_alone);
        change_state(team, STATE(UNASSIGNED), TEAM_SPENT);
    }
    return NOTHING_READY;
}
