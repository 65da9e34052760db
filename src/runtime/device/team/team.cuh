// A worker is a resident hardware block. It lends runs of its warps to child blocks: each run is a
// team, with a hardware barrier and a slice of shared memory of its own.
#pragma once

#include "runtime/device/core/census.cuh"
#include "runtime/device/core/complete.cuh"

enum { INBOX_SIZE = 64 };

typedef enum TeamState {
    TEAM_UNASSIGNED,
    TEAM_WHOLE_GRID,    // the run at hand is the whole grid
    TEAM_SOLE_SHARE,    // the rest of the grid is ours, until we invite others
    TEAM_ONE_SHARE,     // further chunks come from the grid's counter
    TEAM_RESUMED_BLOCK, // one block with a record of its own, and no count on the grid
    TEAM_SPENT,         // nothing is left to run, but the count on the grid is still to be given up
    TEAM_MEMBER,        // of a persistent grid, whose coordinator holds the count
    TEAM_IN_BATCH,      // at a whole grid, with more like it in the records that lie next
    TEAM_RELAUNCHED,    // a whole grid's first child has taken it over
    TEAM_AT_TASKS, // `grid` is a task or a bundle, and `block_x` counts more tasks that lie next
} TeamState;

// What one generation of a twin has launched; see relaunch.cuh.
typedef struct __align__(4) Offspring {
    uint16_t heir; // the index of the kernel that takes over, plus one, and the generation's mark
    uint16_t siblings; // the generation plus one, if it has launched any others
}
Offspring;

// A team's first warp, its leader, owns this between blocks. The block's threads read it, and add
// to the part about launches. Words that change together are neighbours, for one 16-byte access.
typedef struct __align__(16) Team {
    Record record; // a copy of the grid's, and of its first arguments
    uint4 arguments[BROOD_COPIED_ARGUMENTS / 16];

    // What the block has launched. Most of it waits here for the block to end or suspend.
    uint32_t queued;
    Ref implicit_last;
    uint32_t owner_is_shared; // others may hold counts on it, or it may differ from the copy
    TeamState state;

    Ref grid, owner;   // `owner` counts the block's children: the grid, the block itself, or nobody
    uint32_t is_alone; // the grid has one block, and its tail launches are in the copy
    uint32_t footprint; // the team's own

    uint32_t block_x, block_y, block_z, block_end_x; // the run of blocks at hand
    uint64_t block, block_end;                       // what is left of the chunk

    Ref implicit_first;
    Ref stack;      // ready records held back while the ring is long
    Ref persistent; // that it coordinates or is a member of
    uint32_t stop;  // STOP_ bits, when the block has suspended

    uint32_t member_count, member_footprint, rounds, posts;
    union {
        uint32_t member_rank; // a member's
        uint32_t enrolled;    // a coordinator's; see count_enrolled()
    };
    uint16_t resumed_early; // from a yield, with children still running
    uint16_t runs_in_turn;  // see takes_turns()
    Entry assignment;       // shares that are its own, and not yet taken up

    Ref invited_to;
    uint32_t invited;     // shares to offer before the block starts
    uint32_t stack_words; // the most that any suspending thread has
    uint32_t implicit_footprint;
    Entry local_queue[LOCAL_QUEUE_SIZE + 1]; // the last place is for the implicit stream
    uint32_t runs_since_post;                // a coordinator's, as is the next
    uint16_t has_posted;
    uint16_t has_claimed; // a part has a further run
    Ref batch_first, batch_last;
    Ref polled_stream;            // the implicit stream of a block that yields
    uint32_t excused;             // arrivals that members have been spared so far
    uint32_t idle_members;        // see count_idle_members()
    uint32_t unanswered;          // a coordinator's invitations, as entries of the ring
    uint32_t stride_x, stride_yz; // from each block of a run to the next, if its end is 0
    union {
        uint32_t turn_start;  // of a block that yields, in nanoseconds, or is timed, in cycles
        uint32_t launching_x; // the last block of a run that has taken a record
    };
    uint32_t claimed; // the last generation that has tried to relaunch, plus one
    Offspring offspring[2];
}
Team;

typedef struct Worker {
    Team teams[32]; // by first warp
    Entry inbox[INBOX_SIZE];
    uint64_t wakeup;
    uint64_t spare_records; // a word of the map, then those of its units that are ours
    uint32_t inbox_head;    // an index, times 64, plus the shares taken from that entry
    uint32_t inbox_tail;
    uint32_t batch_share;      // how many records of a batch a team takes at once
    uint32_t idle;             // warps that no team takes up; only the fetcher clears bits
    uint32_t fetching;         // the lock of the one warp that reads the ring
    uint32_t hungry;           // the fetcher's ticket is ahead of the ring
    uint32_t credit;           // entries taken from the ring and not yet retired
    int32_t backlog;           // of the ring, when last seen
    uint32_t frames_are_short; // when a block last suspended here
    uint32_t found_closed;     // the census, at the end of some team's turn
    uint32_t has_ended_turn;   // some team has, so the tree may be polling
    uint32_t has_long_chains;  // a turn has ended with more to run, since a team was last formed
    uint32_t root_has_tails;   // they must see all other work, so retiring takes a fence
    uint32_t orders[32];       // for idle warps, from the fetcher
    uint32_t staying[32];      // for a team's warps: how many it has from now on, or 0 to leave
    uint8_t part_flags[32];    // see parts.cuh
    uint32_t gone[32], parked[32]; // lanes that have returned, or will suspend
} Worker;

static_assert(sizeof(Worker) + 1024 <= 16000,
              "past this, two workers take twice as much of the L1 cache, and bfs a tenth longer");

__shared__ Worker brood_worker;
extern __shared__ __align__(16) char brood_slices[];

#define VOLATILE(Type, place) (*(volatile Type *)&(place))

INLINE Team *own_team(void) { return (Team *)__cvta_shared_to_generic(GET(TEAM_PLACE)); }

INLINE void enter_team(uint32_t first, uint32_t warps) {
    SET(TEAM, first);
    SET(TEAM_PLACE, pinned(__cvta_generic_to_shared(&brood_worker.teams[first])));
    SET(TEAM_WARPS, warps);
}

#define STATE(name) (1u << TEAM_##name)

// A team's state changes only here. `from` holds the STATE() of each that it may leave.
INLINE void change_state(Team *team, uint32_t from, TeamState to) {
    CHECK(from >> VOLATILE(TeamState, team->state) & 1);
    team->state = to;
}

INLINE void forget_offspring(Team *team) {
    team->claimed = 0;
    for (int i = 0; i < 2; i++) VOLATILE(uint32_t, team->offspring[i]) = 0;
}

INLINE uint32_t team_traits(const Team *team) {
    return team->record.kernel >> 16 & FACT(BROOD_GRAPH_TRAITS);
}

// Whether anything could tell when a grid with these links and traits is complete.
INLINE bool is_observed(Links links, uint32_t traits) {
    return links.next || links.parent || links.pending & HAS_LEFTOVERS ||
           traits & (BROOD_TAILS | BROOD_STREAMS | BROOD_SUSPENDS);
}

// Makes the team the holder of a count on the grid `ref`, which it has a copy of.
INLINE void adopt(Team *team, Ref ref, bool is_watched, bool is_shared, bool is_alone) {
    CHECK(ref && !team->queued && !team->implicit_last);
    team->grid = ref;
    team->owner = is_watched ? ref : 0;
    team->owner_is_shared = is_shared;
    team->is_alone = is_alone;
}

INLINE uint32_t own_block(void) {
    return FACT(BROOD_OWN_BLOCK) ? FACT(BROOD_OWN_BLOCK) : own_team()->record.block;
}

INLINE uint32_t team_thread(void) { return hardware_thread() - GET(TEAM) * 32; }

INLINE bool has_persistent_grids(void) {
    return USES(PERSISTENT) &&
           GRAPH_HAS(BROOD_IMPLICIT | BROOD_TAILS | BROOD_STREAMS | BROOD_SUSPENDS);
}

// Whether a twin with these traits goes through a run of several blocks without its leader.
INLINE bool runs_on(uint32_t traits) {
    return USES(COARSENING) && (~traits & (BROOD_EVEN | BROOD_WIDE)) == 0;
}

// Whether a few of its blocks take hardly longer than one.
INLINE bool is_coarse(uint32_t traits) {
    return USES(COARSENING) && (traits & (BROOD_LOOSE | BROOD_BRIEF | BROOD_CALLS_RUNTIME)) ==
                                   (BROOD_LOOSE | BROOD_BRIEF);
}

// Whether a block of the twin at hand ends its run by launching, so that its children are handed
// on.
INLINE bool launch_ends_run(void) {
    return runs_on(FACT(BROOD_OWN_TRAITS)) && SELF_HAS(BROOD_LAUNCHES) && !SELF_HAS(BROOD_DETACHED);
}

INLINE bool can_stride(uint32_t traits) { return runs_on(traits) && traits & BROOD_DETACHED; }

// Blocks with loops may be long, so that a team which is slow matters unless each has several.
INLINE bool should_stride(uint32_t traits, uint32_t blocks, uint32_t teams) {
    return can_stride(traits) &&
           blocks > teams * (traits & BROOD_BRIEF ? 1 : LONG_BLOCKS_TO_STRIDE);
}

// A cramped twin would otherwise spill what its barrier follows from, and reload it for each block.
INLINE bool has_barrier_in_loop(void) {
    return SELF_HAS(BROOD_BARRIERS) && (!SELF_HAS(BROOD_BRIEF) || FACT(BROOD_OWN_IS_CRAMPED));
}

// See parts.cuh.
INLINE bool members_split(void) { return has_persistent_grids() && FACT(BROOD_SPLITS_MEMBERS); }

// Those that run the block at hand, with the padding of their last warp.
INLINE uint32_t team_threads(void) {
    uint32_t own = round_up(block_threads(FACT(BROOD_OWN_BLOCK)), 32);
    if (own) return own;
    return has_barrier_in_loop() ? GET(TEAM_THREADS) : GET(TEAM_WARPS) * 32;
}

// Teams of two warps and more start at least two apart, so sixteen barriers are enough.
INLINE uint32_t team_barrier_id(void) {
    return has_barrier_in_loop() ? GET(BARRIER) : GET(TEAM) / 2;
}

INLINE void sync_at(uint32_t barrier, uint32_t threads) {
    sync_warp();
    if (threads > 32) asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

// All the block's threads in the team call, each warp together.
INLINE void team_sync(void) { sync_at(team_barrier_id(), team_threads()); }

// All the team's warps call, between blocks.
INLINE void gather_team(void) { sync_at(GET(TEAM) / 2, GET(TEAM_WARPS) * 32); }

// The lanes may call from different places.
INLINE uint32_t count_in_warp(bool vote) {
    uint32_t count = __popc(gather_votes(vote));
    __syncwarp();
    return count;
}

// The lanes that must be together to use the hardware's barrier at once; none in a team of one
// warp.
INLINE uint32_t barrier_lanes(void) {
    if (has_barrier_in_loop() && !FACT(BROOD_OWN_BLOCK)) return GET(BARRIER_LANES);
    return team_threads() > 32 ? ALL_LANES : 0;
}

// A barrier that counts votes. All the team's threads call, from wherever they are.
INLINE uint32_t team_count(bool vote) {
    uint32_t threads = team_threads();
    if (__builtin_expect(__activemask() == barrier_lanes(), true))
        return count_votes(team_barrier_id(), threads, vote);
    return threads > 32 ? brood_count_apart(team_barrier_id(), threads, vote) : count_in_warp(vote);
}

// The same, where all of them come to this one call.
INLINE uint32_t team_count_here(bool vote) {
    sync_warp();
    if (team_threads() == 32) return __popc(warp_votes(vote));
    return count_votes(team_barrier_id(), team_threads(), vote);
}

// Whether a team with `team_footprint` can run blocks that need `footprint`, letting some warps go.
INLINE bool fits(uint32_t footprint, uint32_t team_footprint) {
    return footprint == team_footprint ||
           (footprint_width(footprint) == footprint_warps(footprint) &&
            footprint_warps(footprint) <= footprint_warps(team_footprint));
}

// Past this backlog, teams go depth first, which keeps a recursion's pending launches few.
INLINE int32_t long_backlog(void) {
    return min(SETTING(workers) * LONG_BACKLOG, SETTING(records.capacity) / 16);
}

INLINE bool frames_are_short(void) {
    return GRAPH_HAS(BROOD_SUSPENDS) && VOLATILE(uint32_t, brood_worker.frames_are_short);
}

// A kernel may poll by launching itself until a flag is set, and its team would go from each grid
// to the next for ever. So after a turn of many runs, what is ready goes to the back of the ring.
INLINE bool takes_turns(void) {
    return (GRAPH_HAS(BROOD_OBSERVES) || ALWAYS_TAKES_TURNS) && FACT(BROOD_TWINS_LAUNCH);
}

INLINE bool is_turn_over(const Team *team) {
    return takes_turns() && VOLATILE(uint16_t, team->runs_in_turn) >= RUNS_IN_TURN;
}

INLINE void count_run(Team *team) {
    if (takes_turns()) VOLATILE(uint16_t, team->runs_in_turn) = team->runs_in_turn + 1;
}

// A turn counts only the runs that have led from one to the next. Otherwise a shallow recursion
// would take turns too, and soon be breadth first. So a record that is held back keeps the count,
// above its shared memory. The run that launches it may not have been counted yet.
enum { HELD_RUNS_SHIFT = 20 };
static_assert(RUNS_IN_TURN < 1 << (32 - HELD_RUNS_SHIFT), "the count must fit");

INLINE void note_held_back(const Team *team, Ref ref) {
    if (takes_turns())
        record_at(ref)->shared_bytes |=
            min(VOLATILE(uint16_t, team->runs_in_turn) + 1, RUNS_IN_TURN) << HELD_RUNS_SHIFT;
}

INLINE bool may_be_evicted(void) {
    return (GRAPH_HAS(BROOD_YIELDS) || takes_turns()) && GRAPH_HAS(BROOD_MAY_BE_REAL) &&
           SETTING(has_dispatcher);
}

// Whether the dispatcher wants the GPU for a real grid, even from work that polls. Where no block
// yields, a worker learns of it at the end of a turn. It then leaves however long its other turns
// last, unless they may be waiting for what it would fetch.
INLINE bool is_evicted(void) {
    if (!may_be_evicted()) return false;
    if (!GRAPH_HAS(BROOD_YIELDS) && !VOLATILE(uint32_t, brood_worker.found_closed)) return false;
    return !GRAPH_HAS(BROOD_POLLS | BROOD_YIELDS) || is_closed(take_census());
}

INLINE bool goes_depth_first(void) {
    return VOLATILE(int32_t, brood_worker.backlog) > long_backlog() || frames_are_short();
}
