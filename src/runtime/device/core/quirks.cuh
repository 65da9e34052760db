// Workarounds for ptxas, the driver and the hardware. Each names the version that needs it. One
// more is in the lowering, whose fold pass keeps ptxas 13.0 from miscompiling min(c - x, y).
#pragma once

#include "runtime/device/core/intrinsics.cuh"

// Says that all the warp's lanes come to this one place, by an aligned instruction whose result is
// not used. ptxas 13.0 drops it, but leaves out the slow path that it would give each collective,
// and the marks for reconvergence around branches. Those are a fifth of a worker.
INLINE void assume_converged(void) {
    if (FACT(BROOD_TARGET_SM) >= 75)
        asm volatile("{\n.reg .b32 unused;\n"
                     "movmatrix.sync.aligned.m8n8.trans.b16 unused, %0;\n}" ::"r"(0));
}

// The lanes that run together, as a mask for collectives. ptxas 13.0 takes the plain one to be the
// same in all lanes that run together later too. But two groups can merge where a branch ends, and
// lanes of one would then skip their meeting. A mask that seems to depend on the lane is tested in
// full.
INLINE uint32_t active_lanes(void) { return __activemask() | 1u << lane_index(); }

INLINE uint32_t count_votes(uint32_t barrier, uint32_t threads, uint32_t vote) {
    uint32_t count;
    asm volatile("{\n.reg .pred vote;\nsetp.ne.u32 vote, %3, 0;\n"
                 "bar.red.popc.u32 %0, %1, %2, vote;\n}"
                 : "=r"(count)
                 : "r"(barrier), "r"(threads), "r"(vote)
                 : "memory");
    return count;
}

// Lanes that are apart come together at this one instruction. The form of the barrier that lets
// them stay apart gives some of them a wrong count on sm_90.
OUTLINE uint32_t brood_count_apart(uint32_t barrier, uint32_t threads, uint32_t vote) {
    return count_votes(barrier, threads, vote);
}

// Before CUDA 12.8, ptxas can crash on a ballot whose vote it knows. It does not know the settings.
INLINE uint32_t gather_votes(bool vote) {
    if (FACT(BROOD_PTX_VERSION) < 87) vote ^= SETTING(workers) == 0;
    return __ballot_sync(ALL_LANES, vote);
}

// NVIDIA's runtime (CUDA 13.0) gives one new stream in some thousands the handle of a special one,
// cudaStreamFireAndForget, which keeps no order. No handle is then left to destroy it by.
INLINE bool is_stray(cudaStream_t stream) {
    return (uintptr_t)stream <= (uintptr_t)cudaStreamFireAndForget;
}

INLINE bool create_real_stream(cudaStream_t *stream) {
    return cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking) == cudaSuccess &&
           !is_stray(*stream);
}

INLINE cudaError_t create_ordered_stream(cudaStream_t *stream, uint32_t flags) {
    cudaError_t status;
#pragma unroll 1
    while (!(status = cudaStreamCreateWithFlags(stream, flags)) && is_stray(*stream)) {
    }
    return status;
}

// The user's own code calls this in place of NVIDIA's function.
OUTLINE cudaError_t brood_create_stream(cudaStream_t *stream, uint32_t flags) {
    return create_ordered_stream(stream, flags);
}
