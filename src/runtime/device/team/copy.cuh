// A team's copy of a record. The leader's whole warp calls these, and each lane moves two words.
#pragma once

#include "runtime/device/team/team.cuh"

// See deferral.cuh.
INLINE bool defers_shares(void) {
    return GRAPH_HAS(BROOD_WIDE) && (FACT(BROOD_TWINS_LAUNCH) || GRAPH_HAS(BROOD_SUSPENDS));
}

INLINE uint32_t copied_bytes(void) {
    uint32_t arguments = min(FACT(BROOD_GRAPH_ARGUMENT_BYTES), BROOD_COPIED_ARGUMENTS);
    return max(BROOD_HEADER_BYTES + arguments, defers_shares() ? BROOD_RECORD_UNIT : 0);
}

INLINE uint32_t copied_quads(void) { return (copied_bytes() + 15) / 16; }
INLINE bool lane_copies(void) { return lane_index() * 8 < copied_bytes(); }

// The arena ends in enough spare bytes for reading past a short record. An acquire also drops what
// the multiprocessor has cached, which is what lets user code read with plain loads.
INLINE uint64_t load_record(Ref ref, bool acquire) {
    const uint64_t *words = (const uint64_t *)record_at(ref) + lane_index();
    if (!lane_copies()) return 0;
    return acquire ? load_acquire_wide(words) : *words;
}

INLINE void keep_record(Team *team, uint64_t words) {
    sync_warp();
    if (lane_copies()) ((uint64_t *)&team->record)[lane_index()] = words;
    sync_warp();
}

#define LANE_OF(field) (offsetof(Record, field) / 8)
#define LOADED_FIELD(words, field)                                                                 \
    FROM_LANE((uint32_t)((words) >> offsetof(Record, field) % 8 * 8), LANE_OF(field))

INLINE void prefetch_record(Ref ref) {
    if (ref - 1 < NEXT_DONE - 1 && lane_copies())
        prefetch((uint64_t *)record_at(ref) + lane_index());
}

// Of the records past the team's own, one for each lane: how many in a row can follow it.
INLINE uint32_t batch_length(bool is_alike, bool leads_on) {
    return __clz(__brev(~(warp_votes(is_alike) & (warp_votes(leads_on) * 2 + 1))));
}

// Brings a record's arguments into the L1 cache, which a prefetch does not. Always true, but ptxas
// cannot know that, and so keeps the loads.
INLINE bool touch_arguments(const Record *record) {
    uint32_t seen = SETTING(workers);
#pragma unroll
    for (uint32_t offset = 0; offset < BROOD_COPIED_ARGUMENTS; offset += 32)
        if (offset < FACT(BROOD_GRAPH_ARGUMENT_BYTES))
            seen |= ((const uint32_t *)(record + 1))[offset / 4];
    return seen;
}
