// What a twin calls to behave like a hardware block while it runs on a team.
//
// A thread that returns has not exited for the hardware. So it goes on answering the team's
// barriers until all have returned, and warp collectives learn from `gone` not to wait for it.
#pragma once

#include "runtime/device/block/frames.cuh"
#include "runtime/device/block/run.cuh"
#include "runtime/device/team/inbox.cuh"
#include "runtime/device/team/timing.cuh"

#define MEETING_ENDS 0xfffffffeu

// ---- The start and the end of a block ----

// All the team's threads call, when they come from the worker's loop.
EXPORT void brood_twin_begin(void) {
    uint32_t slice = __cvta_generic_to_shared(brood_slices) + GET(TEAM) * SETTING(slice_bytes);
    // ptxas joins neighbouring loads only where it can see that the slice is aligned.
    SET(SLICE, (SELF_HAS(BROOD_BRIEF | BROOD_LOOSE) ? slice : pinned(slice)) & ~15u);
    SET(THREAD,
        runs_on(FACT(BROOD_OWN_TRAITS)) ? pinned(team_thread()) + lane_index() : team_thread());
    SET(GENERATION, 0);
    if (!has_barrier_in_loop()) return;
    SET(BARRIER, pinned(GET(TEAM) / 2));
    if (FACT(BROOD_OWN_BLOCK)) return;
    SET(TEAM_THREADS, pinned(GET(TEAM_WARPS) * 32));
    SET(BARRIER_LANES, pinned(GET(TEAM_WARPS) > 1 ? ALL_LANES : 0));
}

INLINE uint32_t first_site(void) {
    uint32_t threads = block_threads(own_block());
    bool takes_part = GET(THREAD) < threads || threads % 32 == 0;
    return takes_part ? BROOD_SITE_START : BROOD_SITE_END;
}

INLINE uint32_t enter_at(uint32_t site) {
    if (SELF_HAS(BROOD_COLLECTIVES)) {
        brood_worker.gone[own_warp()] = warp_votes(site == BROOD_SITE_END);
        if (SELF_HAS(BROOD_SUSPENDS)) brood_worker.parked[own_warp()] = 0;
        sync_warp();
    }
    return site;
}

// All the team's threads call. Returns the thread's site.
EXPORT uint32_t brood_block_begin(void) {
    SET(CTAID_X, own_team()->block_x);
    SET(CTAID_END, own_team()->block_end_x);
    SET(STRIDES, !GET(CTAID_END));
    SET(IS_ON_BATCH, own_team()->state == TEAM_IN_BATCH);
    if (may_stride()) SET(CTAID_YZ, own_team()->block_y | own_team()->block_z << 16);
    uint32_t thread = GET(THREAD), block = own_block(), threads = block_threads(block);
    set_thread_index(thread, block);
    if (SELF_HAS(BROOD_YIELDS)) own_team()->turn_start = nanoseconds();
    start_timing();
    uint32_t site = first_site();
    if (SELF_HAS(BROOD_SUSPENDS) && own_team()->record.frame) site = resume(thread, threads);
    return enter_at(site);
}

// The same for a further block of a run, where the threads meet between blocks.
EXPORT uint32_t brood_block_again(void) { return enter_at(first_site()); }

// A thread of a kernel with warp collectives calls when it returns. The atomics of a warp's lanes
// would take turns, and a whole warp leaves nobody to tell.
EXPORT void brood_thread_gone(void) {
    uint32_t lanes = __activemask();
    if (lanes != ALL_LANES && !(lanes & lanes_below()))
        atomicOr(&brood_worker.gone[own_warp()], lanes);
}

// Every thread of the team takes part in every meeting. It is `away` unless it stands at one of the
// user's barriers. Returns the votes, or a MEETING_ value.
INLINE uint32_t meet(bool away, bool suspends, bool counts, bool vote) {
    if (!away && SELF_HAS(BROOD_UNANIMOUS)) {
        NOTE_PATH(plain_barrier);
        return counts ? team_count_here(vote) : (team_sync(), 0);
    }
    uint32_t absent = team_count(away);
    if (SELF_HAS(BROOD_SUSPENDS) && absent && team_count(suspends)) return BROOD_MEETING_SUSPENDS;
    if (away && absent == team_threads()) return MEETING_ENDS;
    if (counts || (FACT(BROOD_OWN_COUNTS_VOTES) && absent)) return team_count(vote) % 2048;
    return 0;
}

// A block that has read a flag may have learnt of writes that its multiprocessor has stale lines
// of. What follows it may run on the same team, with no acquire of its own.
INLINE void acquire_for_followers(void) {
    const Team *team = own_team();
    if (SELF_HAS(BROOD_OBSERVES) && team_thread() == 0 &&
        team->record.links.next | team->record.links.tail_first | team->queued | team->stack |
            team->implicit_last)
        fence_acquire();
}

// Whether threads that have returned must go on answering the others' barriers.
INLINE bool may_end_apart(void) {
    return SELF_HAS(BROOD_SUSPENDS | BROOD_COLLECTIVES) ||
           (SELF_HAS(BROOD_BARRIERS) && !SELF_HAS(BROOD_UNANIMOUS));
}

// Does that until all have returned. True if the block suspends instead.
INLINE bool await_block_mates(void) {
    uint32_t outcome;
#pragma unroll 1
    do outcome = meet(true, false, false, false);
    while (outcome < MEETING_ENDS);
    return outcome == BROOD_MEETING_SUSPENDS;
}

// All the team's threads call once they have returned. True if the block suspends instead.
EXPORT uint32_t brood_block_end(void) {
    bool suspends = may_end_apart() && await_block_mates();
    if (!may_end_apart()) team_sync();
    acquire_for_followers();
    return suspends;
}

// These stand for the user's barriers, and return BROOD_MEETING_SUSPENDS to have them tried again
// later.
EXPORT uint32_t brood_barrier(void) { return meet(false, false, false, false); }
EXPORT uint32_t brood_barrier_count(uint32_t vote) { return meet(false, false, true, vote); }

// ---- Waits ----

// Returns when the block's other threads have all stopped too. The caller then suspends.
EXPORT void brood_park(uint32_t stop) {
    if (stop) atomicOr(&own_team()->stop, stop);
    if (SELF_HAS(BROOD_COLLECTIVES)) atomicOr(&brood_worker.parked[own_warp()], 1u << lane_index());
    team_count(true);
    team_count(true);
}

EXPORT uint32_t brood_has_children(void) {
    Team *team = own_team();
    return VOLATILE(uint32_t, team->queued) | VOLATILE(uint32_t, team->implicit_last) |
           VOLATILE(uint32_t, team->owner_is_shared);
}

// True for a waiting thread whose block was resumed for the sake of another that polls.
EXPORT uint32_t brood_resumed_early(void) {
    return SELF_HAS(BROOD_YIELDS) && own_team()->resumed_early;
}

INLINE bool keeps_others_waiting(const Team *team) {
    return has_work_waiting(team) || ring_backlog() > 0 || is_evicted();
}

// For a thread that has been round a polling loop `spins` times: the STOP_ bits to park with, plus
// one, or 0 to go on. What it polls for may be up to a waiting block mate, or to work that has no
// team. Every block that polls takes turns in this way, so one that yields with a lock in its hand
// gets a team again.
EXPORT uint32_t brood_poll(uint32_t spins) {
    if (spins % SPINS_BETWEEN_LOOKS) return 0;
    const Team *team = own_team();
    bool is_asked = VOLATILE(uint32_t, team->stop);
    if (!SELF_HAS(BROOD_YIELDS)) return is_asked;
    bool turn_is_over =
        (uint32_t)nanoseconds() - VOLATILE(uint32_t, team->turn_start) > POLLING_TURN_NS;
    return is_asked || (turn_is_over && keeps_others_waiting(team)) ? BROOD_STOP_YIELD + 1 : 0;
}

// Called once a recursive function has taken its frame, before anything is written there.
EXPORT void brood_check_stack(void) {
    if (GET_WIDE(STACK_TOP) - GET_WIDE(STACK_BASE) > SETTING(stack_bytes))
        give_up("a recursive device function ran out of stack; raise cudaLimitStackSize");
}
