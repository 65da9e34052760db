// What a twin reads instead of the special registers, its parameters and its shared memory.
#pragma once

#include "runtime/device/team/team.cuh"

INLINE uint32_t own_warp(void) { return hardware_thread() / 32; }
INLINE char *own_slice(void) { return (char *)__cvta_shared_to_generic(GET(SLICE)); }

// A word of the team's, which a cramped twin reads anew for each block.
INLINE uint32_t team_word(const uint32_t *word) {
    return FACT(BROOD_OWN_IS_CRAMPED) ? *(const volatile uint32_t *)word : *word;
}

INLINE uint32_t own_shared_bytes(void) {
    return KERNEL_FACT(FACT(BROOD_OWN_INDEX), BROOD_KERNEL_STATIC_SHARED) +
           own_team()->record.shared_bytes;
}

// Whether this twin may get a run with a stride, and so be at other rows than its team.
INLINE bool may_stride(void) { return can_stride(FACT(BROOD_OWN_TRAITS)); }

INLINE uint32_t own_block_y(void) {
    if (FACT(BROOD_OWN_AXES) < 2) return 0;
    return may_stride() ? GET(CTAID_YZ) % 0x10000 : team_word(&own_team()->block_y);
}

INLINE uint32_t own_block_z(void) {
    if (FACT(BROOD_OWN_AXES) < 3) return 0;
    return may_stride() ? GET(CTAID_YZ) >> 16 : team_word(&own_team()->block_z);
}

INLINE void set_thread_index(uint32_t thread, uint32_t block) {
    uint32_t x = thread, y = 0, z = 0, size_x = block % 2048, size_y = block >> 11 & 2047;
    if (block_threads(block) != size_x) {
        y = thread / size_x, x -= y * size_x;
        if (block >> 22 != 1) z = y / size_y, y -= z * size_y;
    }
    SET(TID_X, x);
    SET(TID_Y, y);
    SET(TID_Z, z);
}

EXPORT uint32_t brood_twin_ntid_x(void) { return own_block() % 2048; }
EXPORT uint32_t brood_twin_ntid_y(void) { return own_block() >> 11 & 2047; }
EXPORT uint32_t brood_twin_ntid_z(void) { return own_block() >> 22; }
EXPORT uint32_t brood_twin_tid_x(void) { return GET(TID_X); }
EXPORT uint32_t brood_twin_tid_y(void) { return GET(TID_Y); }
EXPORT uint32_t brood_twin_tid_z(void) { return GET(TID_Z); }
EXPORT uint32_t brood_twin_ctaid_x(void) { return GET(CTAID_X); }
EXPORT uint32_t brood_twin_ctaid_y(void) { return own_block_y(); }
EXPORT uint32_t brood_twin_ctaid_z(void) { return own_block_z(); }
EXPORT uint32_t brood_twin_nctaid_x(void) { return own_team()->record.grid_x; }
EXPORT uint32_t brood_twin_nctaid_y(void) { return own_team()->record.grid_yz % 0x10000; }
EXPORT uint32_t brood_twin_nctaid_z(void) { return own_team()->record.grid_yz >> 16; }
EXPORT uint32_t brood_twin_dynamic_smem_size(void) { return own_team()->record.shared_bytes; }
EXPORT uint32_t brood_twin_total_smem_size(void) { return own_shared_bytes(); }

// Addresses in their own state spaces.
EXPORT uint32_t brood_shared_base(void) { return GET(SLICE); }
EXPORT uint32_t brood_copied_arguments(void) {
    uint32_t half = SELF_HAS(BROOD_RELAUNCHES) ? GET(GENERATION) % 2 : 0; // see relaunch.cuh
    return __cvta_generic_to_shared(own_team()->arguments) + half * BROOD_RELAUNCH_ARGUMENTS;
}
EXPORT uint64_t brood_twin_arguments(void) {
    return __cvta_generic_to_global(record_arguments(own_team()->grid, FACT(BROOD_OWN_INDEX)));
}

// The same for a task or a held launch, whose grid is one row of blocks with no shared memory.
EXPORT uint32_t brood_lane_ntid_x(void) { return GET(BLOCK) % 2048; }
EXPORT uint32_t brood_lane_ntid_y(void) { return GET(BLOCK) >> 11 & 2047; }
EXPORT uint32_t brood_lane_ntid_z(void) { return GET(BLOCK) >> 22; }
EXPORT uint32_t brood_lane_tid_x(void) { return GET(TID_X); }
EXPORT uint32_t brood_lane_tid_y(void) { return GET(TID_Y); }
EXPORT uint32_t brood_lane_tid_z(void) { return GET(TID_Z); }
EXPORT uint32_t brood_lane_ctaid_x(void) { return GET(CTAID_X); }
EXPORT uint32_t brood_lane_ctaid_y(void) { return 0; }
EXPORT uint32_t brood_lane_ctaid_z(void) { return 0; }
EXPORT uint32_t brood_lane_nctaid_x(void) { return GET(CTAID_END); }
EXPORT uint32_t brood_lane_nctaid_y(void) { return 1; }
EXPORT uint32_t brood_lane_nctaid_z(void) { return 1; }

EXPORT void brood_task_begin(void) {
    SET(BLOCK, BROOD_PACK_BLOCK(1, 1, 1));
    set_thread_index(0, BROOD_PACK_BLOCK(1, 1, 1));
    SET(CTAID_X, 0);
    SET(CTAID_END, 1);
}
