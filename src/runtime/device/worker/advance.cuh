// How a team goes from one block to the next, in every case. It prefers its own grid, then what
// that made ready, then the inbox. Only its first thread runs this.
#pragma once

#include "runtime/device/api/stream.cuh"
#include "runtime/device/opt/coordinator.cuh"
#include "runtime/device/opt/member.cuh"
#include "runtime/device/team/inbox.cuh"
#include "runtime/device/worker/deferral.cuh"

// ---- Opening a record, of which the team has a copy ----

// What the leader's whole warp does next.
typedef enum Step { STEP_AGAIN, STEP_RUN, STEP_TASKS, STEP_ENROL, STEP_COORDINATE } Step;

// Replaces a block's copy with one of its grid, but for its links and how it stopped.
INLINE void copy_grid(Team *team, Ref grid) {
    const uint4 *from = (const uint4 *)record_at(grid);

#pragma unroll
    for (int i = 1; i < (BROOD_HEADER_BYTES + BROOD_COPIED_ARGUMENTS) / 16; i++)
        if (i != 3 && i < copied_quads()) ((uint4 *)&team->record)[i] = from[i];
}

// Takes up a suspended block of a grid that has several. The block counts its own children.
INLINE void open_block_record(Team *team, Ref ref) {
    const Record *copy = &team->record;
    team->grid = copy->links.parent;
    team->block = (uint64_t)copy->first_chunk << 32 | copy->next_chunk;
    team->block_end = team->block + 1;
    team->owner = ref;
    team->is_alone = false;
    change_state(team, STATE(SOLE_SHARE), TEAM_RESUMED_BLOCK);
    copy_grid(team, team->grid);
}

// A chain that began with a short grid gets more members for a long one. That ends, since
// afterwards all that it could invite have come, or some have not answered.
INLINE bool has_use_for_more_members(const Team *team) {
    return members_to_invite(team) * footprint_width(footprint_of_members(team)) >
           team->member_count * footprint_width(team->member_footprint);
}

INLINE Step open_for_persistent(Team *team) {
    const Record *copy = &team->record;
    if (team->persistent) {
        if (suits_members(team, copy->kernel, copy->size, team->block_end)) return STEP_COORDINATE;
        bool outgrows = could_persist(team) && has_use_for_more_members(team) &&
                        team->runs_since_post < COORDINATOR_PATIENCE && !team->unanswered &&
                        has_workers_for_members(team);
        if (team_traits(team) & BROOD_POLLS || is_worth_sharing(team))
            team->runs_since_post = COORDINATOR_PATIENCE;
        if (!outgrows) return STEP_RUN;
        NOTE_PATH(outgrown);
        send_members_away(team);
    } else if (!could_persist(team) ||
               !(is_all_that_is_awaited(team) & has_little_else_to_do() &
                 has_workers_for_members(team)) ||
               !takes_chance()) {
        return STEP_RUN;
    }
    if (!found_persistent(team)) return STEP_RUN;
    team->assignment = opening_entry(team->grid, copy->size); // once the members are known
    return STEP_ENROL;
}

// Space that is broken up takes long to come free again, so a team keeps it for work that needs
// it. Not where that work takes turns: it could come round for ever, ahead of what it waits for.
INLINE bool would_waste_footprint(const Team *team, uint32_t footprint) {
    if (GRAPH_HAS(BROOD_YIELDS) ||
        (takes_turns() && VOLATILE(uint32_t, brood_worker.has_ended_turn)) ||
        footprint_width(footprint) * 4 > footprint_width(team->footprint) ||
        footprint_width(team->footprint) * 4 <= SETTING(worker_warps))
        return false;
    Entry front = inbox_front().entry;
    return (Ref)front && entry_footprint(front) == team->footprint;
}

INLINE Step open_tasks(Team *team, Ref ref, uint32_t more) {
    if (team->footprint != task_footprint()) {
        ring_push(make_entry(ref, task_footprint(), more, 1));
        return STEP_AGAIN;
    }
    if (has_persistent_grids() && team->persistent) dismiss_persistent(team);
    change_state(team, STATE(UNASSIGNED), TEAM_AT_TASKS);
    team->grid = ref;
    team->block_x = more;
    return STEP_TASKS;
}

INLINE Step open_record(Team *team, Ref ref, uint32_t share) {
    const Record *copy = &team->record;
    Links links = copy->links;
    uint32_t kernel = copy->kernel % 0x10000, footprint = copy->size & FOOTPRINT_MASK;
    uint64_t blocks = own_blocks(team);
    CHECK(team->state == TEAM_UNASSIGNED && (links.pending & COUNT_MASK) > 0);
    bool lacks_teams = needs_reservation(team, blocks) && !share && !try_to_reserve(team, blocks);
    if (lacks_teams) turn_real(team, ref, blocks);
    if (lacks_teams || is_real(copy->size)) {
        push_real(ref);
        return STEP_AGAIN;
    }
    if (is_task(copy->size)) return open_tasks(team, ref, share);
    adopt(team, ref, is_observed(links, team_traits(team)), share || links.pending != 1,
          blocks == 1);
    if (GRAPH_HAS(BROOD_YIELDS)) team->resumed_early = (links.pending & COUNT_MASK) > 1;
    if (has_persistent_grids() && kernel == KERNEL_PERSISTENT) {
        join_persistent(team, ref);
        return STEP_AGAIN;
    }
    if (GRAPH_HAS(BROOD_EVENTS) && kernel >= KERNEL_MARKER) {
        if (pass_signal(ref, kernel, copy->first_chunk))
            change_state(team, STATE(UNASSIGNED), TEAM_SPENT);
        return STEP_AGAIN;
    }
    if (GRAPH_HAS(BROOD_WIDE) && share) {
        team->footprint = footprint;
        bool has_chunk = team_traits(team) & BROOD_POLLS ? take_further_chunk(team)
                                                         : take_chunk(team, share - 1);
        // The others may have taken them all.
        change_state(team, STATE(UNASSIGNED), has_chunk ? TEAM_ONE_SHARE : TEAM_SPENT);
        return has_chunk ? STEP_RUN : STEP_AGAIN;
    }
    team->block = 0;
    team->block_end = blocks;
    Step step = has_persistent_grids() ? open_for_persistent(team) : STEP_RUN;
    if (step != STEP_RUN) return step;
    if (fits(footprint, team->footprint) && !would_waste_footprint(team, footprint)) {
        team->footprint = footprint;
        change_state(team, STATE(UNASSIGNED), TEAM_SOLE_SHARE);
    }
    return STEP_RUN;
}

INLINE Ref allocate_or_give_up(void) {
    Ref ref = allocate_for_team(1);
    if (!ref) give_up("no record is left for a block; raise cudaLimitDevRuntimePendingLaunchCount");
    return ref;
}

INLINE bool has_polled_stream(const Team *team) {
    return (~team_traits(team) & (BROOD_YIELDS | BROOD_IMPLICIT)) == 0;
}

// A block that can suspend has a record to count its own children on: the grid's, if it is the
// only block.
INLINE void prepare_to_suspend(Team *team) {
    if (GRAPH_HAS(BROOD_WIDE) && !team->is_alone) {
        Ref ref = allocate_or_give_up();
        write_header(ref, team->grid, make_uint4(KERNEL_BLOCK, team->footprint | ONE_UNIT, 0, 0), 0,
                     0);
        *(uint64_t *)&record_at(ref)->next_chunk = team->block;
        atomicAdd(&record_at(team->grid)->links.pending, 1);
        team->record.links = Links{1, 0, team->grid, 0};
        team->owner = ref;
        team->owner_is_shared = false;
    }
    if (has_polled_stream(team)) {
        team->polled_stream = allocate_or_give_up();
        *(uint4 *)handle_at(team->polled_stream) = make_uint4(0, 0, HANDLE_STREAM, 1);
    }
}

// The team has blocks to run, but no share if they do not fit it. Then it hands them all on.
INLINE Step start_run(Team *team) {
    bool has_share = team->state != TEAM_UNASSIGNED;
    if (has_persistent_grids() && team->persistent &&
        (team->runs_since_post >= COORDINATOR_PATIENCE || !has_share))
        dismiss_persistent(team);
    if (team->state != TEAM_ONE_SHARE && wants_help(team)) plan_shares(team, has_share);
    else if (!has_share) ring_push(opening_entry(team->grid, team->record.size));
    if (!has_share) return STEP_AGAIN;
    if (GRAPH_HAS(BROOD_SUSPENDS) && GRAPH_HAS(BROOD_WIDE) && team->record.kernel == KERNEL_BLOCK)
        open_block_record(team, team->grid);
    if (defers_shares() && team->record.kernel == KERNEL_SHARE)
        open_deferred_share(team, team->grid);
    if (GRAPH_HAS(BROOD_SUSPENDS) && team_traits(team) & BROOD_SUSPENDS && !team->record.frame)
        prepare_to_suspend(team);
    if (needs_reservation(team, own_blocks(team))) take_up_reserved();
    take_run(team);
    trace_record(BROOD_EVENT_START, team->grid);
    return STEP_RUN;
}

// ---- Ending a run ----

// Notes in its record how a block that can suspend has stopped, and returns its STOP_ bits.
INLINE uint32_t note_stop(Team *team) {
    Record *copy = &team->record, *record = record_at(team->owner);
    uint32_t stop = team->stop;
    if (stop) {
        record->frame = copy->frame;

        if (team->is_alone) record->tail_last = copy->tail_last;
        team->stop = copy->frame = 0;
    } else if (has_polled_stream(team)) {
        close_stream(BY_TEAM, team->polled_stream);
        free_record(team->polled_stream, ONE_UNIT);
    }
    if (stop & BROOD_STOP_YIELD && team->is_alone)
        record->links.tail_first = copy->links.tail_first;
    return stop;
}

// True if the share has more blocks. Else `*ready` is what follows, and the share is given up or
// spent.
INLINE bool end_run(Team *team, Ready *ready) {
    bool more = has_more_blocks(team);
    if (team->state != TEAM_SPENT) {
        trace_record(BROOD_EVENT_END, team->grid);
        if (needs_reservation(team, own_blocks(team))) release_reserved(team);
    }
    bool may_suspend = team_traits(team) & BROOD_SUSPENDS && team->state != TEAM_SPENT;
    bool has_own_record = may_suspend && !team->is_alone;
    uint32_t stop = may_suspend ? note_stop(team) : 0;

    bool yields = GRAPH_HAS(BROOD_YIELDS) && stop & BROOD_STOP_YIELD;
    if (yields || (more && !may_suspend)) {
        if (team_traits(team) & BROOD_CALLS_RUNTIME) publish_all(team);
        if (!yields) return true;
        ring_push(opening_entry(team->owner, team->footprint));
    } else {
        *ready = let_go(team, has_own_record ? team->owner : team->grid,
                        has_own_record ? ONE_UNIT : team->record.size, stop ? SUSPENDED : 0);
    }
    if (!GRAPH_HAS(BROOD_WIDE) || !has_own_record || team->state == TEAM_RESUMED_BLOCK) {
        change_state(team, ~(STATE(UNASSIGNED) | STATE(MEMBER)), TEAM_UNASSIGNED);
        return false;
    }
    // The team still has its count on the grid.
    if (more && ready->ref) publish_ready(*ready);
    if (more) return true;
    if (ready->ref) drop_count(team->grid, 0); // not the last, since what is ready holds one too
    change_state(team, STATE(SOLE_SHARE) | STATE(ONE_SHARE),
                 ready->ref ? TEAM_UNASSIGNED : TEAM_SPENT);
    team->owner = team->grid;
    team->owner_is_shared = true;
    return false;
}

// A turn goes on past a leaf, which has not acquired what its successor needs; see let_go().
INLINE void end_turn(Team *team, Ready *ready) {
    if (ready->ref && !(team_traits(team) & BROOD_CALLS_RUNTIME)) return;
    team->runs_in_turn = 0;
    VOLATILE(uint32_t, brood_worker.has_ended_turn) = true;
    if (may_be_evicted() && is_closed(take_census()))
        VOLATILE(uint32_t, brood_worker.found_closed) = true;
    if (ready->ref | team->stack) cut_turn_short(team);
    if (ready->ref) publish_ready(*ready);
    ready->ref = 0;
}

// True if the share has more blocks. Else `*ready` is the record to open next, if there is any.
INLINE bool move_on(Team *team, Ready *ready) {
    if (team->stack) share_held_back(team);
    if (has_persistent_grids() && team->persistent &&
        team->runs_since_post++ >= COORDINATOR_PATIENCE)
        dismiss_persistent(team);
#pragma unroll 1
    while (team->state != TEAM_UNASSIGNED)
        if (end_run(team, ready)) return true;
    if (is_turn_over(team)) end_turn(team, ready);
    if (ready->ref) return false;
    Entry entry = team->assignment;
    if (!entry) {
        if (has_persistent_grids() && team->persistent) dismiss_persistent(team);
        if (team->stack) {
            *ready = Ready{go_back_to_held(team), PARENT_KEPT};
            return false;
        }
        entry = inbox_take_for(team->footprint);
    }
    *ready = ready_from(entry);
    team->assignment = after_first_share(entry);
    return false;
}
