// Launches through NVIDIA's runtime. Taking a buffer keeps a warp for 5 us and sending it for 2.5,
// however many of its lanes take part.
#pragma once

#include "runtime/device/core/record.cuh"

typedef struct Launch {
    void *code; // NULL for none
    dim3 grid, block;
    uint32_t shared_bytes;
    cudaStream_t stream;
    const char *arguments;
    uint32_t argument_bytes;
    bool takes_settings; // after those arguments, and with those below
    Ref real_record;
    uint32_t real_launches, own_shared_bytes, job_kinds;
} Launch;

// NVIDIA's runtime may be full for now, which kernels that brood does not run can cause. The launch
// was validated when it was made, and a message here would cost every first tree 5 ms.
INLINE bool is_accepted(cudaError_t status) {
    CHECK(status == cudaSuccess || status == cudaErrorLaunchPendingCountExceeded);
    if (status != cudaSuccess && status != cudaErrorLaunchPendingCountExceeded) __trap();
    return status == cudaSuccess;
}

// May return NULL.
INLINE char *fill_buffer(const Launch *launch) {
    char *buffer = (char *)cudaGetParameterBufferV2(launch->code, launch->grid, launch->block,
                                                    launch->shared_bytes);
    if (!buffer) return is_accepted(cudaGetLastError()), (char *)NULL;
    uint32_t words = (launch->argument_bytes + 3) / 4;
#pragma unroll 4
    for (uint32_t i = 0; i < words; i++)
        ((uint32_t *)buffer)[i] = ((const uint32_t *)launch->arguments)[i];
    if (launch->takes_settings) {
        BroodSettings *settings = copy_settings(buffer + round_up(launch->argument_bytes, 8));
        settings->real_record = launch->real_record;
        settings->real_launches = launch->real_launches;
        settings->job_kinds = launch->job_kinds;
        settings->shared_bytes = launch->own_shared_bytes;
    }
    return buffer;
}

// The whole warp calls. Each lane makes its launch after those of the lanes `before` it. The wait
// ends because what fills NVIDIA's runtime does.
INLINE void launch_in_order(const Launch *launch, uint32_t before) {
    bool is_due = launch->code;
    char *buffer = NULL;
#pragma unroll 1
    for (uint32_t due; (due = warp_votes(is_due)); sync_warp()) {
        if (is_due && !buffer) buffer = fill_buffer(launch);
        sync_warp();
        if (!buffer || due & before) continue;
        is_due = !is_accepted(cudaLaunchDeviceV2(buffer, launch->stream));
        buffer = NULL;
    }
}

enum { LEAST_JOB_PLACES = 2 }; // for a grid and its finisher

INLINE bool has_places_for_job(void) {
    return load_relaxed((uint32_t *)&POINTER(BroodCommon, common)->real_launches) +
               LEAST_JOB_PLACES <=
           SETTING(real_limit);
}

// Takes up to `most` places under the limit that all trees share, or none if there are not `least`.
// They come back as finishers run.
INLINE uint32_t reserve_launches(int32_t least, int32_t most) {
    int32_t *pending = &POINTER(BroodCommon, common)->real_launches;
    int32_t count = min((int32_t)SETTING(real_limit) - atomicAdd(pending, most), most);
    if (count < least) count = 0;
    if (count < most) atomicSub(pending, most - count);
    return count;
}

INLINE void release_launches(uint32_t count) {
    if (count) atomicSub(&POINTER(BroodCommon, common)->real_launches, count);
}
