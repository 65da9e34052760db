// How an idle warp sleeps until it has an order. Warps that spin, even with short naps, take half
// the speed from one that works. From sm_90 on the worker has a wake-up barrier, on which the
// hardware can suspend them; a wake-up barrier for each warp is slower, since they are rung one
// after another. Before sm_90 a warp's naps grow with the time that it has been idle.
#pragma once

#include "runtime/device/team/team.cuh"

INLINE bool has_wakeup(void) { return FACT(BROOD_TARGET_SM) >= 90; }
INLINE uint32_t wakeup(void) { return __cvta_generic_to_shared(&brood_worker.wakeup); }

INLINE void set_up_wakeup(void) {
    if (has_wakeup()) asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(wakeup()) : "memory");
}

// One thread calls, after the orders are written.
INLINE void wake_idle_warps(void) {
    if (has_wakeup())
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(wakeup()) : "memory");
}

// True if the barrier's phase of this parity is over, at once or after a sleep.
#define WAKEUP_IS_OVER(how, parity, timeout)                                                       \
    ({                                                                                             \
        uint32_t rung_;                                                                            \
        asm volatile("{\n.reg .pred rung;\nmbarrier." how                                          \
                     ".parity.shared.b64 rung, [%1], %2" timeout ";\nselp.u32 %0, 1, 0, rung;\n}"  \
                     : "=r"(rung_)                                                                 \
                     : "r"(wakeup()), "r"(parity)                                                  \
                     : "memory");                                                                  \
        rung_;                                                                                     \
    })

// The whole warp calls. Two rings in a row cancel out, and then the timeout ends the sleep.
INLINE void sleep_until_ordered(uint32_t warp) {
    uint32_t phase = has_wakeup() ? WAKEUP_IS_OVER("test_wait", 0, "") : 0, nap = SHORTEST_NAP_NS;
#pragma unroll 1
    while (!any_lane(VOLATILE(uint32_t, brood_worker.orders[warp]))) {
        // ptxas leaves out the sleep unless the result is used.
        if (has_wakeup()) phase ^= WAKEUP_IS_OVER("try_wait", phase, ", 4000");
        else __nanosleep(nap = min(nap + nap / 4, LONGEST_NAP_NS));
    }
}
