// What a kernel that waits uses instead of hardware whose state could not be saved with its block.
// Only a worker can run such a kernel. The lowering treats this as the user's own code, so a test
// of a barrier is a poll like any other. Addresses of shared memory are in its own space.
#pragma once

#include "runtime/device/core/arena.cuh"

// An mbarrier is a phase and three fields: the arrivals that a phase takes, those still due, and
// the bytes still due, which may be negative for a while.
enum { FIELD_BITS = 21, EXPECTED = 0, PENDING = FIELD_BITS, BYTES = 2 * FIELD_BITS, PHASE = 63 };

INLINE uint32_t field(uint64_t word, int shift) { return word >> shift & (1 << FIELD_BITS) - 1; }

INLINE uint64_t load_mbarrier(uint32_t barrier) {
    uint64_t word;
    asm volatile("ld.volatile.shared.u64 %0, [%1];" : "=l"(word) : "r"(barrier) : "memory");
    return word;
}

EXPORT void brood_mbarrier_init(uint32_t barrier, uint32_t count) {
    uint64_t word = (uint64_t)count << EXPECTED | (uint64_t)count << PENDING;
    asm volatile("st.shared.u64 [%0], %1;" ::"r"(barrier), "l"(word) : "memory");
}

// Returns the state before. A retry means that another thread's update has landed.
EXPORT uint64_t brood_mbarrier_update(uint32_t barrier, uint32_t arrivals, uint32_t drops,
                                      uint32_t bytes) {
    fence_block(); // pairs with the fence in brood_mbarrier_test()
    uint64_t seen = 0, word;
#pragma unroll 1
    do {
        word = seen;
        uint64_t expected = field(word - drops, EXPECTED), phase = word >> PHASE;
        uint64_t pending = field(field(word, PENDING) - arrivals, 0);
        uint64_t due = field(field(word, BYTES) + bytes, 0);
        if (!pending && !due) pending = expected, phase ^= 1;
        uint64_t next = expected << EXPECTED | pending << PENDING | due << BYTES | phase << PHASE;
        asm volatile("atom.shared.cas.b64 %0, [%1], %2, %3;"
                     : "=l"(seen)
                     : "r"(barrier), "l"(word), "l"(next)
                     : "memory");
    } while (seen != word);
    return word;
}

EXPORT uint32_t brood_mbarrier_phase(uint64_t state) { return state >> PHASE; }
EXPORT uint32_t brood_mbarrier_pending(uint64_t state) { return field(state, PENDING); }

// Whether the phase of this parity is over.
EXPORT uint32_t brood_mbarrier_test(uint32_t barrier, uint32_t parity) {
    bool is_over = load_mbarrier(barrier) >> PHASE != parity % 2;
    fence_block();
    return is_over;
}

// The thread itself makes a bulk copy, in whole quads, so it is complete at once.
#define BULK_COPY(name, load, store)                                                               \
    EXPORT void name(uint32_t shared, uint64_t global, uint32_t bytes) {                           \
        _Pragma("unroll 2") for (uint32_t done = 0; done < bytes; done += 16) asm volatile(        \
            "{\n.reg .b64 low, high;\n" load "\n" store "\n}" ::"r"(shared + done),                \
            "l"(global + done) : "memory");                                                        \
    }
BULK_COPY(brood_bulk_load, "ld.global.v2.b64 {low, high}, [%1];",
          "st.shared.v2.b64 [%0], {low, high};")
BULK_COPY(brood_bulk_store, "ld.shared.v2.b64 {low, high}, [%0];",
          "st.global.v2.b64 [%1], {low, high};")

// Cooperative groups keep their tiles' barriers in shared memory that the driver reserves and
// clears.
enum { RESERVED_WORDS = 72 };
__shared__ __align__(16) uint32_t brood_reserved[RESERVED_WORDS];

EXPORT uint32_t brood_reserved_shared(void) { return __cvta_generic_to_shared(brood_reserved); }

// Every thread calls first.
EXPORT void brood_clear_reserved_shared(void) {
    if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0)
        for (int i = 0; i < RESERVED_WORDS; i++) brood_reserved[i] = 0;
    __syncthreads();
}

// A starter calls, for a kernel that takes each of its blocks to be a whole cluster.
EXPORT void brood_refuse_clusters(uint32_t cluster_blocks) {
    if (cluster_blocks > 1)
        brood_give_up(&arena_common()->has_given_up, "a kernel that waits cannot run in clusters");
}
