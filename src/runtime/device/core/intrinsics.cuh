// The instructions that the scheduler is written in: questions to the lowering, and memory
// accesses with an order and a scope.
#pragma once

#include <assert.h>
#include <stddef.h>

#include "abi/facts.h"
#include "abi/layout.h"
#include "runtime/device/tuning.h"

#define INLINE static __device__ __forceinline__
// The lowering looks these up by name and inlines them.
#define EXPORT extern "C" __device__

// These stay functions, to keep the code small. They can ask the lowering nothing, and call
// nothing of ours.
#define OUTLINE extern "C" __device__ __noinline__

#define ALL_LANES 0xffffffffu

// tests/runtime/paths defines this, to see which way the scheduler goes.
#ifndef NOTE_PATH
#define NOTE_PATH(name) (void)0
#endif

#define FACT(which)                                                                                \
    ({                                                                                             \
        uint32_t fact_;                                                                            \
        asm("brood_ask.fact %0, %1;" : "=r"(fact_) : "n"((int)(which)));                           \
        fact_;                                                                                     \
    })
#define KERNEL_FACT(index, which)                                                                  \
    ({                                                                                             \
        uint32_t fact_;                                                                            \
        asm("brood_ask.kernel %0, %1, %2;" : "=r"(fact_) : "n"((int)(which)), "r"(index));         \
        fact_;                                                                                     \
    })

// The kernels' addresses, for NVIDIA's runtime. The lowering gives it its size and its contents.
__device__ void *brood_entries[1];

#define KERNEL_CODE(index, form)                                                                   \
    ({                                                                                             \
        uint32_t place_;                                                                           \
        asm("brood_ask.code %0, %1, %2;"                                                           \
            : "=r"(place_)                                                                         \
            : "n"((int)BROOD_FORM_##form), "r"(index));                                            \
        brood_entries[place_];                                                                     \
    })
#define GRAPH_CODE(form) KERNEL_CODE(0, form)
#define USES(optimisation) (!(FACT(BROOD_DISABLED) >> BROOD_OPT_##optimisation & 1))
#define SELF_HAS(traits) ((FACT(BROOD_OWN_TRAITS) & (traits)) != 0)
#define GRAPH_HAS(traits) ((FACT(BROOD_GRAPH_TRAITS) & (traits)) != 0)

#define SETTING(field)                                                                             \
    ({                                                                                             \
        uint32_t setting_;                                                                         \
        asm("brood_ask.setting %0, %1;" : "=r"(setting_) : "n"(offsetof(BroodSettings, field)));   \
        setting_;                                                                                  \
    })
#define POINTER(Type, field)                                                                       \
    ({                                                                                             \
        uint64_t setting_;                                                                         \
        asm("brood_ask.setting %0, %1;" : "=l"(setting_) : "n"(offsetof(BroodSettings, field)));   \
        (Type *)__cvta_global_to_generic(setting_);                                                \
    })
#define TREE POINTER(BroodTree, tree)

// Copies the caller's settings to the arguments of a launch.
INLINE BroodSettings *copy_settings(void *to) {
#pragma unroll 4
    for (uint64_t offset = 0; offset < sizeof(BroodSettings); offset += 8)
        asm("brood_ask.setting %0, %1;" : "=l"(((uint64_t *)to)[offset / 8]) : "l"(offset));
    return (BroodSettings *)to;
}

INLINE uint32_t kernel_index(const void *kernel) {
    uint32_t index;
    asm("brood_ask.index %0, %1;" : "=r"(index) : "l"(kernel));
    return index;
}

#define GET_AS(Type, constraint, slot)                                                             \
    ({                                                                                             \
        Type slot_;                                                                                \
        asm volatile("brood_ask.get %0, %1;" : constraint(slot_) : "n"((int)BROOD_SLOT_##slot));   \
        slot_;                                                                                     \
    })
#define GET(slot) GET_AS(uint32_t, "=r", slot)
#define GET_WIDE(slot) GET_AS(uint64_t, "=l", slot)
#define SET(slot, value)                                                                           \
    asm volatile("brood_tell.set %0, %1;" ::"r"((uint32_t)(value)), "n"((int)BROOD_SLOT_##slot))
#define SET_WIDE(slot, value)                                                                      \
    asm volatile("brood_tell.set %0, %1;" ::"l"((uint64_t)(value)), "n"((int)BROOD_SLOT_##slot))

// Read anew each time, so that no register holds them while user code runs.
INLINE uint32_t hardware_thread(void) {
    uint32_t thread;
    asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
    return thread;
}

INLINE uint32_t lane_index(void) {
    uint32_t lane;
    asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

// Where the warp lies in its multiprocessor. It may change, so it can only be a hint.
INLINE uint32_t hardware_slot(void) {
    uint32_t slot;
    asm volatile("mov.u32 %0, %%warpid;" : "=r"(slot));
    return slot;
}

INLINE uint32_t lanes_below(void) { return (1u << lane_index()) - 1; }

INLINE uint64_t nanoseconds(void) {
    uint64_t time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

INLINE uint32_t round_up(uint32_t value, uint32_t step) { return (value + step - 1) / step * step; }
INLINE uint32_t low_bits(uint32_t count) { return __funnelshift_lc(ALL_LANES, 0, count); }
INLINE uint32_t lowest_bit(uint32_t bits) { return __ffs(bits) - 1; }

// The places in `bits` where `length` ones in a row begin; 1 <= length <= 32.
INLINE uint32_t run_starts(uint32_t bits, uint32_t length) {
    if (length <= 2) return bits & bits >> (length == 2);
#pragma unroll 1
    for (uint32_t covered = 1; covered < length;) {
        uint32_t step = min(covered, length - covered);
        bits &= bits >> step;
        covered += step;
    }
    return bits;
}

INLINE void fence_device(void) { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
INLINE void fence_block(void) { asm volatile("fence.acq_rel.cta;" ::: "memory"); }

// A full fence both waits for our writes and empties the L1 cache that other teams are using.
INLINE bool has_half_fences(void) {
    return FACT(BROOD_TARGET_SM) >= 90 && FACT(BROOD_PTX_VERSION) >= 86;
}

INLINE void fence_release(void) {
    if (has_half_fences()) asm volatile("fence.release.gpu;" ::: "memory");
    else fence_device();
}

INLINE void fence_acquire(void) {
    if (has_half_fences()) asm volatile("fence.acquire.gpu;" ::: "memory");
    else fence_device();
}

#define GLOBAL(pointer) "l"(__cvta_generic_to_global(pointer))

INLINE uint32_t load_relaxed(const uint32_t *word) {
    uint32_t value;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : GLOBAL(word) : "memory");
    return value;
}

INLINE uint64_t load_relaxed_wide(const uint64_t *word) {
    uint64_t value;
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : GLOBAL(word) : "memory");
    return value;
}

INLINE uint4 load_relaxed_quad(const void *quad) {
    uint4 value;
    asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
                 : GLOBAL(quad)
                 : "memory");
    return value;
}

INLINE uint64_t load_acquire_wide(const uint64_t *word) {
    uint64_t value;
    asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(value) : GLOBAL(word) : "memory");
    return value;
}

INLINE uint32_t load_acquire(const uint32_t *word) {
    uint32_t value;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : GLOBAL(word) : "memory");
    return value;
}

// Polls until the counter, last `seen`, has reached `due`. Acquires what was written before that.
INLINE void await_count(const uint32_t *counter, uint32_t seen, uint32_t due) {
    if (!has_half_fences()) seen = load_acquire(counter);
#pragma unroll 1
    while ((int32_t)(seen - due) < 0) {
        __nanosleep(due - seen > MOST_EAGER_POLLERS ? CROWDED_NAP_NS : 0);
        seen = has_half_fences() ? load_relaxed(counter) : load_acquire(counter);
    }
    if (has_half_fences()) fence_acquire();
}

INLINE uint4 load_acquire_quad(const void *quad) {
    uint4 value;
    asm volatile("ld.acquire.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
                 : GLOBAL(quad)
                 : "memory");
    return value;
}

INLINE void store_relaxed_wide(uint64_t *word, uint64_t value) {
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::GLOBAL(word), "l"(value) : "memory");
}

// ptxas makes a function wait for an atomicAnd() before it returns, even with the result unused.
INLINE void clear_atomically(uint32_t *word, uint32_t bits) {
    asm volatile("red.relaxed.gpu.global.and.b32 [%0], %1;" ::GLOBAL(word), "r"(~bits) : "memory");
}

INLINE void prefetch(const void *address) {
    asm volatile("prefetch.global.L1 [%0];" ::GLOBAL(address));
}

// Relaxed, at device scope, like CUDA's 32-bit atomics.
INLINE uint64_t add_wide(uint64_t *word, uint64_t amount) {
    return atomicAdd((unsigned long long *)word, amount);
}

INLINE uint64_t exchange_wide(uint64_t *word, uint64_t value) {
    return atomicExch((unsigned long long *)word, value);
}

INLINE uint64_t compare_exchange_wide(uint64_t *word, uint64_t expected, uint64_t value) {
    return atomicCAS((unsigned long long *)word, expected, value);
}

// Ends the launch tree. The host gets cudaErrorAssert, and CUDA prints the reason once: the other
// threads that come here wait for the first one's assertion to stop them. Keep it out of plain
// trees: the first launch of a kernel that can assert takes 5 ms.
OUTLINE void brood_give_up(uint32_t *has_given_up, const char *reason) {
    if (!atomicExch(has_given_up, true)) __assert_fail(reason, "brood", 0, "launch tree");
    for (;;) __nanosleep(1000);
}

INLINE void give_up(const char *reason) {
    brood_give_up(&POINTER(BroodCommon, common)->has_given_up, reason);
    __builtin_unreachable();
}

// An invariant, which a checked build asserts.
#define CHECK(condition)                                                                           \
    (FACT(BROOD_IS_CHECKED) && !(condition) ? give_up("broken invariant: " #condition) : (void)0)

// Sets the thread's last error, unless `code` is success.
INLINE cudaError_t report(cudaError_t code) {
    if (code != cudaSuccess) SET(ERROR, code);
    return code;
}
