// A team that went on with its grid would admit parents faster than their children end. So it may
// put the rest of its share off, in a record: behind the block that has just suspended, when frames
// are short; behind all that is ready, after a yield; or behind the block's children. The team's
// first thread calls these.
#pragma once

#include "runtime/device/team/copy.cuh"
#include "runtime/device/team/inbox.cuh"
#include "runtime/device/team/spares.cuh"

typedef struct DeferredShare {
    Record head; // its parent is the grid
    uint64_t block, block_end;
    TeamState state;
} DeferredShare;

static_assert(sizeof(DeferredShare) <= BROOD_RECORD_UNIT, "a team copies only that much");

// Moves the team's further blocks to a record, or returns 0 if the arena is full. That record must
// get a count on the grid, of its own or as the successor of one that has it.
INLINE Ref set_share_aside(Team *team) {
    Ref ref = allocate_for_team(1);
    if (!ref) return 0;
    NOTE_PATH(deferred_share);
    write_header(ref, team->grid, make_uint4(KERNEL_SHARE, team->footprint | ONE_UNIT, 0, 0), 0, 0);
    DeferredShare *share = (DeferredShare *)record_at(ref);
    share->block = team->block, share->block_end = team->block_end, share->state = team->state;
    team->block_end = team->block;
    team->record.next_chunk = NO_CHUNKS_LEFT;
    return ref;
}

// Call when a block has stopped, before its run is ended.
INLINE void defer_share_if_needed(Team *team) {
    uint32_t stop = GRAPH_HAS(BROOD_SUSPENDS) ? team->stop : 0;
    bool follows_block = stop && frames_are_short(), yields = stop & BROOD_STOP_YIELD;
    bool follows_children =
        (team->queued | team->implicit_last | team->stack) && goes_depth_first();
    Ref share = (follows_block | yields | follows_children) && has_more_blocks(team)
                    ? set_share_aside(team)
                    : 0;
    if (!share) return;
    if (follows_block) {
        record_at(team->owner)->links.next = team->record.links.next = share;
        return;
    }
    atomicAdd(&record_at(team->grid)->links.pending, 1);
    if (!(team_traits(team) & BROOD_SUSPENDS)) team->owner_is_shared = true;
    if (yields) {
        ring_push(opening_entry(share, team->footprint));
        return;
    }
    Ref *bottom = &team->stack;
#pragma unroll 1
    for (uint32_t i = LOCAL_QUEUE_SIZE; i < team->queued && *bottom; i++)
        bottom = &record_at(*bottom)->link;
    note_held_back(team, share);
    record_at(share)->link = *bottom;
    *bottom = share;
}

// The team has a copy of the record `ref`, and gets one of the grid in its place.
INLINE void open_deferred_share(Team *team, Ref ref) {
    const DeferredShare *share = (const DeferredShare *)&team->record;
    Ref grid = team->record.links.parent;
    team->block = share->block, team->block_end = share->block_end;
    change_state(team, STATE(SOLE_SHARE), share->state);
#pragma unroll 1
    for (uint32_t i = 0; i < copied_quads(); i++)
        ((uint4 *)&team->record)[i] = ((const uint4 *)record_at(grid))[i];
    adopt(team, grid, is_observed(team->record.links, team_traits(team)), true, false);
    free_record(ref, ONE_UNIT);
}
