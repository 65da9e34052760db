// Many streams often hold like chains. A batch of their heads then gets further levels: batches of
// the successors, in the same rows, which follow it in one stream of NVIDIA's. That spares each a
// finisher and a new joining. A chain that ends or differs leaves its row empty from there on.
#pragma once

#include "runtime/device/real/job.cuh"

static_assert(MOST_LEVELS * (MOST_LEVELLED_GRIDS * sizeof(Ref) / BROOD_RECORD_UNIT + 2) <= 32 * 32,
              "see pool_allocate_by_warp()");

INLINE Ref successor_in(Link link) { return link.next < NEXT_DONE ? link.next : 0; }

// Else too many chains would wait for the few that go on.
INLINE bool is_worth_level(uint32_t members, uint32_t rows) {
    return members * ROWS_PER_LEVEL_MEMBER >= rows;
}

// These three are for the whole warp.
INLINE bool find_successors(Ref batch, Ref *next, uint32_t rows) {
    uint32_t found = 0;
#pragma unroll 1
    for (uint32_t i = lane_index(); i < round_up(rows, 32); i += 32) {
        next[i] = i < rows ? successor_in(read_link(batch_members(batch)[i])) : 0;
        found += __popc(warp_votes(next[i]));
    }
    return is_worth_level(found, rows);
}

// Takes those of `next` that are like the first, and leaves their own successors there.
INLINE bool fill_level(Ref level, Ref *next, uint32_t rows) {
    uint64_t key = 0;
    uint32_t found = 0, most_blocks = 0;
    Ref example = 0;
#pragma unroll 1
    for (uint32_t i = lane_index(); i < round_up(rows, 32); i += 32) {
        Ref ref = next[i];
        uint4 quad = ref ? *(const uint4 *)&record_at(ref)->batch_key : uint4{};
        Link link = ref ? read_link(ref) : Link{};
        uint64_t own = link.is_real && link.can_follow ? (uint64_t)quad.y << 32 | quad.x : 0;
        uint32_t keyed = warp_votes(own != 0);
        if (keyed && !key)
            key = FROM_LANE(own, lowest_bit(keyed)), example = FROM_LANE(ref, lowest_bit(keyed));
        bool joins = own && own == key;
        if (i < rows) batch_members(level)[i] = joins ? ref : 0;
        next[i] = joins ? successor_in(link) : 0;
        most_blocks = max(most_blocks, joins ? quad.z : 0);
        found += __popc(warp_votes(joins));
    }
    if (!is_worth_level(found, rows) || !fits_batch_form(record_at(example))) return false;
#pragma unroll
    for (uint32_t distance = 16; distance; distance /= 2)
        most_blocks = max(most_blocks, __shfl_xor_sync(ALL_LANES, most_blocks, distance));
    if (lane_index() == 0) write_batch(level, record_at(example), rows, most_blocks);
    return true;
}

INLINE void add_levels(Ref batch, Ref *next) {
    Record *first = record_at(batch);
    uint32_t rows = members_of(first), units = batch_units(rows), levels = 0;
    uint32_t most = min(MOST_LEVELS, SETTING(real_limit) / 4);
    if (rows > MOST_LEVELLED_GRIDS || !most || !find_successors(batch, next, rows)) return;
    Ref second = pool_allocate_by_warp(record_pool(), most * units);
    if (!second) return;
#pragma unroll 1
    while (levels < most && fill_level(second + levels * units, next, rows)) levels++;
    sync_warp();
    if (lane_index() != 0) return;
    if (levels) NOTE_PATH(batch_levels);
    if (levels < most)
        brood_discard(record_pool().map, second + levels * units, (most - levels) * units);
    first->further_levels = levels;
    first->second_level = second;
}

// All launchers of grids call once they have joined their windows, and take the batches in turn.
INLINE void add_all_levels(Window *window, uint32_t launcher) {
    Ref own = brood_groups[lane_index()].batch;
    uint32_t rank = __popc(warp_votes(own) & lanes_below());
#pragma unroll 1
    for (uint32_t ours = warp_votes(own && rank % GRID_LAUNCHERS == launcher); ours;
         ours &= ours - 1)
        add_levels(FROM_LANE(own, lowest_bit(ours)), window->successors), sync_warp();
    sync_launchers();
}

// Stands for plan_round() in such a job, which takes all its places at once.
INLINE void plan_levels(Job *job, Part *parts, uint32_t lanes) {
    const Record *first = record_at(job->head);
    uint32_t levels = first->further_levels + 1;
    if (!job->launches) {
        job->launches = reserve_launches(levels + 1, levels + 1);
        if (!job->launches || !create_real_stream(&job->stream))
            return release_launches(job->launches), give_back(job, false);
    }
    uint32_t count = min(lanes, levels - job->level);
#pragma unroll 1
    for (uint32_t i = 0; i < count; i++, job->level++)
        parts[i] =
            Part{job->level ? further_level(first, job->level - 1) : job->head, 0, 0, job->stream};
    if (count == lanes) return;
    parts[count] = Part{job->head, 0, job->launches, job->stream};
    *job = Job{};
}
