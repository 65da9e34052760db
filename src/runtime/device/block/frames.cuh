// A suspended block lies in a frame: a head, the block's shared memory, and then word by word what
// each thread keeps.
#pragma once

#include "runtime/device/block/context.cuh"

INLINE uint4 *frame_at(Ref ref) {
    return (uint4 *)(POINTER(char, frames.units) + (size_t)ref * BROOD_FRAME_UNIT);
}

INLINE uint32_t shared_quads(void) {
    uint32_t emulated = KERNEL_FACT(FACT(BROOD_OWN_INDEX), BROOD_KERNEL_EMULATED_SHARED);
    return (emulated + own_shared_bytes() + 15) / 16;
}

INLINE uint32_t *kept_locals(void) { return (uint32_t *)__cvta_local_to_generic(GET_WIDE(LOCALS)); }
INLINE uint32_t *own_stack(void) {
    return (uint32_t *)__cvta_local_to_generic(GET_WIDE(STACK_BASE));
}

// All the team's threads call, once a meeting has ended in BROOD_MEETING_SUSPENDS.
EXPORT void brood_suspend(uint32_t site) {
    Team *team = own_team();
    uint32_t thread = team_thread(), threads = block_threads(own_block()), quads = shared_quads();
    uint32_t words = FACT(BROOD_OWN_FRAME_WORDS), stack_words = 0;
    if (SELF_HAS(BROOD_RECURSES)) {
        if (site != BROOD_SITE_END) stack_words = (GET_WIDE(STACK_TOP) - GET_WIDE(STACK_BASE)) / 4;
        atomicMax(&team->stack_words, stack_words);
        team_sync();
    }
    if (thread == 0) {
        uint32_t bytes = 16 * (1 + quads) + 4 * threads * (1 + words + team->stack_words);
        uint32_t units = (bytes + BROOD_FRAME_UNIT - 1) / BROOD_FRAME_UNIT;
        team->stack_words = 0;
        team->record.frame = pool_allocate(frame_pool(), units);
        if (!team->record.frame)
            give_up("waiting blocks have filled their frames; raise BROOD_FRAME_MIB");
        frame_at(team->record.frame)[0] = make_uint4(units, team->polled_stream, 0, 0);
    }
    team_sync();
    // A pool comes to be short in its upper half first, so small trees are spared the round trip.
    bool may_be_short = team->record.frame >= SETTING(frames.capacity) / 2 || frames_are_short();
    bool is_short = thread == 0 && may_be_short && pool_is_short(frame_pool(), team->record.frame);
    uint4 *frame = frame_at(team->record.frame);
#pragma unroll 1
    for (uint32_t i = thread; i < quads; i += team_threads())
        frame[1 + i] = ((uint4 *)own_slice())[i];
    uint32_t *column = (uint32_t *)(frame + 1 + quads) + thread;
    if (thread < threads) column[0] = site + stack_words * BROOD_MAX_SITES;
    if (site != BROOD_SITE_END) {
        for (uint32_t i = 0; i < words; i++) column[(1 + i) * threads] = kept_locals()[i];
        for (uint32_t i = 0; i < stack_words; i++)
            column[(1 + words + i) * threads] = own_stack()[i];
    }
    if (thread == 0) VOLATILE(uint32_t, brood_worker.frames_are_short) = is_short;
    team_sync();
}

INLINE uint32_t resume(uint32_t thread, uint32_t threads) {
    Ref ref = own_team()->record.frame;
    const uint4 *frame = frame_at(ref);
    uint32_t quads = shared_quads(), words = FACT(BROOD_OWN_FRAME_WORDS), site = BROOD_SITE_END;
    uint32_t units = frame[0].x;
    if (SELF_HAS(BROOD_YIELDS) && thread == 0) own_team()->polled_stream = frame[0].y;
    const uint32_t *column = (const uint32_t *)(frame + 1 + quads) + thread;
    if (thread < threads) {
        site = column[0];
        for (uint32_t i = 0; i < words; i++) kept_locals()[i] = column[(1 + i) * threads];
    }
#pragma unroll 1
    for (uint32_t i = thread; i < quads; i += team_threads())
        ((uint4 *)own_slice())[i] = frame[1 + i];
    if (SELF_HAS(BROOD_RECURSES))
        for (uint32_t i = 0; i < site / BROOD_MAX_SITES; i++)
            own_stack()[i] = column[(1 + words + i) * threads];
    team_sync();
    if (thread == 0) {
        own_team()->record.frame = 0;
        pool_free(frame_pool(), ref, units);
    }
    return site % BROOD_MAX_SITES;
}
