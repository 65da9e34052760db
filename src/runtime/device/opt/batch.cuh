// A batch is a series of whole grids of one leaf kernel whose records lie side by side, as those
// do that a warp launches together: a piece of a chain, or a team's share of an entry. The leader
// checks them all at once, a lane each. The twin then runs them in a loop of its own.
#pragma once

#include "runtime/device/opt/member.cuh"

// Moves the team on by one record, and frees the others when that is the last. The leader's whole
// warp calls. The team keeps its parent. `owner` and `is_alone` go stale, but only launches use
// them.
INLINE void step_batch(Team *team, uint32_t units) {
    uint32_t lane = lane_index();
    Ref ref = team->grid + units, first = team->batch_first, last = team->batch_last;
    uint64_t words = load_record(ref, false);
    sync_warp();
    if (lane_copies() & (lane != LANE_OF(links.parent))) ((uint64_t *)&team->record)[lane] = words;
    if (lane == LANE_OF(grid_x)) team->block_end_x = (uint32_t)words, team->grid = ref;
    if (lane == 0) {
        NOTE_PATH(batch);
        trace_record(BROOD_EVENT_END, ref - units);
        trace_record(BROOD_EVENT_START, ref);
    }
    if (ref != last) return;
    sync_warp();
    if (lane != 0) return;
    change_state(team, STATE(IN_BATCH), TEAM_WHOLE_GRID);
    count_units(first - last);
    brood_pool_free(record_pool().map, first, last - first);
}

// How many of the `most` records past the team's own can follow it. Unordered ones share its
// parent, and in a chain each is the successor of the one before.
INLINE uint32_t measure_batch(const Team *team, uint32_t most, bool is_unordered) {
    const Record *own = &team->record;
    uint32_t lane = lane_index(), units = size_units(own->size);
    Ref ref = team->grid + (lane + 1) * units;
    bool is_alike = false, leads_on = false;
    if (lane < most && ref < SETTING(records.capacity)) {
        const Record *record = record_at(ref);
        Links links = record->links;
        is_alike = (links.pending == 1) & (links.parent == (is_unordered ? own->links.parent : 0)) &
                   (record->kernel == own->kernel) & (record->size == own->size) &
                   (record->block == own->block) & touch_arguments(record);
        leads_on = links.next == (is_unordered ? 0 : ref + units);
    }
    return batch_length(is_alike, leads_on);
}

// When the team has ended a whole grid, starts a batch from it if there is one. The leader's whole
// warp calls. It acquired the records when it came to the chain or the entry.
INLINE bool start_batch(Team *team) {
    if (!USES(BATCH) || !GRAPH_HAS(BROOD_LEAF)) return false;
    Links links = team->record.links;
    Entry entry = team->assignment;
    uint32_t units = size_units(team->record.size);
    Ref grid = team->grid;
    bool is_unordered = !links.next & (entry_stride(entry) == units) &
                        (entry_ref(entry) + entry_first_share(entry) * units == grid + units);
    if ((team_traits(team) & BROOD_CALLS_RUNTIME) | !(is_unordered | (links.next == grid + units)))
        return false;
    uint32_t length = measure_batch(team, is_unordered ? entry_shares(entry) : 32, is_unordered);
    if (!length) return false;
    if (lane_index() == 0) {
        change_state(team, STATE(WHOLE_GRID), TEAM_IN_BATCH);
        team->batch_first = grid;
        team->batch_last = grid + length * units;
        if (is_unordered)
            team->assignment = length < entry_shares(entry) ? entry_without(entry, length) : 0;
        // The last record's count on the parent stands for them all.
        if (is_unordered && links.parent)
            atomicSub(&record_at(links.parent)->links.pending, length);
    }
    sync_warp();
    step_batch(team, units);
    return true;
}

// Each thread of a leaf calls before its block ends, since the leader may move on after that.
EXPORT uint32_t brood_is_on_batch(void) {
    return runs_on(FACT(BROOD_OWN_TRAITS)) ? GET(IS_ON_BATCH) : own_team()->state == TEAM_IN_BATCH;
}

// All the team's threads call when the block has ended, if it was on a batch.
EXPORT void brood_step_batch(void) {
    uint32_t units = record_units(FACT(BROOD_OWN_INDEX));
    if (team_threads() == 32 || team_thread() < 32) step_batch(own_team(), units);
    team_sync();
}
