// How a twin's threads find the blocks of a run, without the team's leader.
#pragma once

#include "runtime/device/block/context.cuh"

// The x of a block of a short grid, and its y and z packed as the grid's are. Past the end of the
// grid, z is at least the grid's.
INLINE uint2 packed_index(uint32_t block, uint32_t grid_x, uint32_t grid_yz) {
    if (FACT(BROOD_OWN_AXES) < 2) return make_uint2(block, block < grid_x ? 0 : 1 << 16);
    uint32_t row = block / grid_x, grid_y = grid_yz % 0x10000, z = row < grid_y ? 0 : row / grid_y;
    return make_uint2(block - row * grid_x, row - z * grid_y | min(z, 0xffffu) << 16);
}

// Every thread of the team calls. A team that strides has no other use for `block`.
INLINE bool claim_on(void) {
    Team *team = own_team();
    uint32_t claimed = team_thread() == 0 ? atomicAdd(&record_at(team->grid)->next_chunk, 1) : 0;
    team_sync();
    if (team_thread() == 0) {
        NOTE_PATH(paced);
        uint2 at = packed_index(team->record.first_chunk + claimed, team->record.grid_x,
                                team->record.grid_yz);
        VOLATILE(uint64_t, team->block) = (uint64_t)at.y << 32 | at.x;
    }
    team_sync();
    uint64_t at = VOLATILE(uint64_t, team->block);
    SET(CTAID_X, (uint32_t)at);
    SET(CTAID_YZ, at >> 32);
    return at >> 48 < VOLATILE(uint32_t, team->record.grid_yz) >> 16;
}

// A grid's x and yz, or a stride's. They are read anew for each block, since a twin that kept them
// would spill more, and in one access, since its user's own compete for the same unit.
INLINE uint2 team_extent(const uint32_t *x) {
    if (FACT(BROOD_OWN_AXES) < 2) return make_uint2(VOLATILE(uint32_t, *x), 0);
    uint64_t both = VOLATILE(uint64_t, *x);
    return make_uint2(both, both >> 32);
}

static_assert(offsetof(Team, stride_x) % 8 == 0, "see team_extent()");

INLINE bool stride_on(void) {
    // The padding of a last warp does not come here.
    if (FACT(BROOD_OWN_IS_PACED) && block_threads(own_block()) == team_threads()) return claim_on();
    uint2 grid = team_extent(&own_team()->record.grid_x), step = team_extent(&own_team()->stride_x);
    uint32_t grid_x = grid.x, grid_yz = grid.y, stride = step.y, x = GET(CTAID_X) + step.x;
    if (FACT(BROOD_OWN_AXES) < 2) {
        SET(CTAID_X, x);
        return x < grid_x;
    }
    bool ends_row = x >= grid_x;
    SET(CTAID_X, ends_row ? x - grid_x : x);
    if (FACT(BROOD_OWN_AXES) < 3) {
        SET(CTAID_YZ, GET(CTAID_YZ) + stride + ends_row);
        return GET(CTAID_YZ) < grid_yz % 0x10000;
    }
    uint32_t y = GET(CTAID_YZ) % 0x10000 + stride % 0x10000 + ends_row,
             z = (GET(CTAID_YZ) >> 16) + (stride >> 16);
    if (y >= grid_yz % 0x10000) y -= grid_yz % 0x10000, z++;
    SET(CTAID_YZ, y | z << 16);
    return z < grid_yz >> 16;
}

// A thread of a twin that runs on calls when it returns. True if it has another block to run.
EXPORT uint32_t brood_next_block(void) {
    if (may_stride() && GET(STRIDES)) return stride_on();
    uint32_t end =
        FACT(BROOD_OWN_IS_CRAMPED) ? team_word(&own_team()->block_end_x) : GET(CTAID_END);
    SET(CTAID_X, GET(CTAID_X) + 1);
    if (GET(CTAID_X) >= end) return false;
    NOTE_PATH(run);
    return true;
}

// All the team's threads call when a block of a run has ended, if they meet there. A thread
// that is late may find the next block's mark of a launch, which tells it the same as the others.
EXPORT uint32_t brood_may_step(void) {
    Team *team = own_team();
    if (!launch_ends_run() || VOLATILE(uint32_t, team->launching_x) != GET(CTAID_X) - 1)
        return true;
    if (team_thread() == 0) team->block -= team->block_end_x - GET(CTAID_X);
    return false;
}
