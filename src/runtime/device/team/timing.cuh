// Some twins are slower than their kernels, which tells only in a grid that takes long. No fact
// says how long that is, so one run of each such grid times itself and votes. Sizes that get
// enough votes are launched as real grids from then on.
#pragma once

#include "abi/arena.h"
#include "runtime/device/team/team.cuh"

INLINE BroodVotes *votes_of(uint32_t kernel) {
    return (BroodVotes *)((char *)POINTER(BroodCommon, common) + BROOD_VOTES_OFFSET) + kernel;
}

// The host asks this of one tree, to learn whether NVIDIA's runtime has places for its like.
// Calls about events count too.
INLINE void count_launches(uint32_t count) {
    if (FACT(BROOD_COUNTS_LAUNCHES) && SETTING(counted_root))
        add_wide(&votes_of(SETTING(counted_root) - 1)->launches, count);
}

INLINE uint64_t *votes_for(uint32_t kernel, uint64_t blocks) {
    return &votes_of(kernel)->by_size[31 - __clz((uint32_t)min(blocks, (uint64_t)UINT32_MAX))];
}

INLINE bool is_known_slow(uint32_t kernel, uint64_t blocks) {
    return SETTING(has_dispatcher) &&
           (int64_t)load_relaxed_wide(votes_for(kernel, blocks)) > BROOD_MOST_VOTES;
}

// Timing would make each short grid of a batch a tenth longer, so the last stands for all.
INLINE bool is_timed(void) {
    return SELF_HAS(BROOD_REAL_IF_SLOW) && !(runs_on(FACT(BROOD_OWN_TRAITS)) && GET(IS_ON_BATCH)) &&
           team_thread() == 0;
}

// All the team's threads call this before a run, and brood_end_timing() after it.
INLINE void start_timing(void) {
    if (is_timed()) own_team()->turn_start = clock();
}

// Since the last call for this kernel, at about two to a nanosecond.
INLINE float cycles_since_long_block(void) {
    uint64_t now = nanoseconds();
    return 2.0f *
           (int64_t)(now - exchange_wide(&votes_of(FACT(BROOD_OWN_INDEX))->last_long_block, now));
}

// The blocks of the run at hand if it is the one that votes for its grid, or else 0.
INLINE uint32_t timed_blocks(const Team *team, uint64_t blocks) {
    uint32_t grid_x = team->record.grid_x, grid_yz = team->record.grid_yz, x = team->block_x;
    if (!team->block_end_x) // it strides
        return x | team->block_y | team->block_z ? 0 : (uint32_t)blocks / team->record.first_chunk;
    bool has_middle = (grid_x / 2 - x < team->block_end_x - x) &
                      (team->block_y == grid_yz % 0x10000 / 2) & (team->block_z == grid_yz >> 17);
    return has_middle ? team->block_end_x - x : 0;
}

// A grid costs the tree its share of the GPU, or as much of a block's time as no like grid shared.
EXPORT void brood_end_timing(void) {
    const Team *team = own_team();
    if (!is_timed()) return;
    bool returns = FACT(BROOD_TWINS_LAUNCH) && GRAPH_HAS(BROOD_TAILS | BROOD_SUSPENDS);
    uint32_t slow = returns ? SLOW_RETURNING_CYCLES : SLOW_GRID_CYCLES;
    uint32_t cycles = (uint32_t)clock() - team->turn_start;
    // A vote would make a short grid of these kinds a tenth longer.
    if (cycles < slow && (!SELF_HAS(BROOD_WIDE) || team->state == TEAM_IN_BATCH)) return;
    uint64_t blocks = count_blocks(team->record.grid_x, team->record.grid_yz);
    uint32_t timed = timed_blocks(team, blocks);
    if (!timed) return;
    float cost =
        __fdividef((float)(cycles + LEADER_CYCLES) * blocks * footprint_width(team->record.size),
                   (float)timed * (SETTING(workers) * SETTING(worker_warps)));
    if (cycles >= slow) cost = max(cost, min((float)cycles, cycles_since_long_block()));
    int32_t vote = __fdividef(cost, slow);
    add_wide(votes_for(FACT(BROOD_OWN_INDEX), blocks), vote ? min(vote, BROOD_MOST_VOTES) : -1ll);
}
