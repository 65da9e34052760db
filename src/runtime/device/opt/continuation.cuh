// A team that has ended a block runs what follows it, with no ring, count or fence in between.
// These are the commonest cases of advance.cuh in a straight line, since a lone warp runs only one
// instruction in every five cycles or so. They are right when nobody else counts on the record.
#pragma once

#include "runtime/device/opt/persistent.cuh"
#include "runtime/device/team/inbox.cuh"

INLINE bool should_refill(void) {
    return inbox_runs_low() && !VOLATILE(uint32_t, brood_worker.fetching);
}

// Whether a record of this size is one run for a team with just this footprint.
INLINE bool is_whole_for(uint32_t size, uint32_t footprint) {
    return (size & (FOOTPRINT_MASK | IN_NAMED_STREAM | ONE_RUN)) == (footprint | ONE_RUN);
}

// The common case, in a straight line: the team has run a whole grid that nobody else counts on,
// and can run the next as a whole too. That is its one continuation (a chain of children, its
// successor or its tails), or with no continuation and no parent a record from the inbox. False
// leaves the rest to advance().
INLINE bool continue_with_next(Team *team) {
    Links links = team->record.links;
    uint32_t lane = lane_index(), chains = team->queued, size = team->record.size,
             footprint = team->footprint;
    Ref grid = team->grid, queued = (Ref)team->local_queue[0], implicit = team->implicit_first;
    Ref ref = chains ? queued : 0;
    if (GRAPH_HAS(BROOD_IMPLICIT) && team->implicit_last) ref = implicit, chains++;
    if (!GRAPH_HAS(BROOD_TAILS)) links.tail_first = 0;
    uint32_t continuations = chains + (links.next != 0) + (links.tail_first != 0);
    if (team->owner_is_shared | (continuations > 1) | is_turn_over(team)) return false;
    ref |= links.next | links.tail_first;
    uint32_t acquire = false;
    Entry entry = 0;
    if (!continuations) {
        if (links.parent | team->stack) return false;
        entry = team->assignment;
        if (!entry) {
            sync_warp();
            entry =
                BY_FIRST_LANE(team->assignment = should_refill() ? 0 : inbox_take_for(footprint));
        }
        Ready ready = ready_from(entry);
        if (!entry || ready.share) {
            if (lane == 0) {
                trace_record(BROOD_EVENT_END, grid);
                free_record(grid, size);
                change_state(team, STATE(WHOLE_GRID), TEAM_UNASSIGNED);
            }
            return false;
        }
        ref = ready.ref, acquire = ready.acquire;
    }

    uint64_t words = load_record(ref, acquire);
    uint32_t low = (uint32_t)words, high = words >> 32;
    if (any_lane((lane == LANE_OF(links.pending) & low != 1) |
                 (lane == LANE_OF(size) & !is_whole_for(high, footprint))))
        return false;
    if (lane == LANE_OF(links.parent) & links.parent != 0)
        record_at(ref)->links.parent = low = links.parent;
    if (lane_copies()) ((uint2 *)&team->record)[lane] = make_uint2(low, high);
    if (lane == LANE_OF(grid_x)) team->is_alone = low == 1, team->block_end_x = low;
    if (lane == 0) {
        if (continuations) NOTE_PATH(continuation);
        trace_record(BROOD_EVENT_END, grid);
        trace_record(BROOD_EVENT_START, ref);
        team->queued = team->implicit_last = 0;
        if (!continuations) team->assignment = after_first_share(entry);
        team->grid = ref;
        // A record from the inbox may have a parent of its own.
        team->owner =
            is_observed(Links{1, high, links.parent | acquire}, FACT(BROOD_GRAPH_TRAITS)) ? ref : 0;
        Ref coming = entry_shares(entry) > 1 ? ref + entry_stride(entry) : high;
        if (coming)
            for (int offset = 0; offset < BROOD_RECORD_UNIT; offset += 32)
                prefetch((char *)record_at(coming) + offset);
        free_record(grid, size);
    }
    return true;
}

// Whether the team's first thread may just take the next blocks of its chunk.
INLINE bool can_go_on(const Team *team) {
    uint64_t block = team->block;
    bool may_share = VOLATILE(uint32_t, brood_worker.hungry) | (block % BLOCKS_BETWEEN_LOOKS == 0);
    bool has_duties = (team_traits(team) & (BROOD_SUSPENDS | BROOD_POLLS)) | team->queued |
                      team->implicit_last | team->stack |
                      (has_persistent_grids() ? team->persistent : 0);
    return (block < team->block_end) & !has_duties & (team->state == TEAM_ONE_SHARE || !may_share);
}

INLINE bool go_on(Team *team) {
    if (!can_go_on(team)) return false;
    NOTE_PATH(next_block);
    trace_record(BROOD_EVENT_END, team->grid);
    take_run(team);
    trace_record(BROOD_EVENT_START, team->grid);
    return true;
}

// The commonest cases of open_record() and start_run(), in a straight line: a grid of one block
// that fits the team, and a share at a short grid of one dimension. False leaves it to those.
INLINE bool open_one_block(Team *team, Ref ref, uint32_t share) {
    const Record *copy = &team->record;
    Links links = copy->links;
    uint32_t traits = team_traits(team), footprint = copy->size & FOOTPRINT_MASK,
             blocks = copy->grid_x;
    bool is_plain = USES(CONTINUATION) & !is_real(copy->size) & !is_task(copy->size) &
                    (copy->grid_yz == 0x10001) & !(traits & BROOD_POLLS) &
                    !(has_persistent_grids() ? team->persistent : 0);
    bool is_simple =
        share ? (blocks < CHUNKED_BLOCKS) & !(traits & BROOD_SUSPENDS) & !has_striding_shares(team)
              : (blocks == 1) & (footprint == team->footprint);
    if (!(is_plain & is_simple)) return false;
    NOTE_PATH(one_block);
    uint32_t block = share ? copy->first_chunk + share - 1 : 0;
    change_state(team, STATE(UNASSIGNED), share ? TEAM_ONE_SHARE : TEAM_SOLE_SHARE);
    adopt(team, ref, is_observed(links, traits), share || links.pending != 1, !share);
    team->footprint = footprint;
    team->block_x = block, team->block_y = team->block_z = 0, team->block_end_x = block + 1;
    team->block = team->block_end = block + 1;
    trace_record(BROOD_EVENT_START, ref);
    return true;
}
