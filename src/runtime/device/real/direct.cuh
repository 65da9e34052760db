// A direct root is a lazy one whose threads each make their first calls of NVIDIA's runtime. Past
// those they make records, which start when all the others are complete. The records of all streams
// form one chain. That is right since the lowering picks only roots whose threads cannot order
// themselves, and whose children neither launch nor wait for one another.
#pragma once

#include "runtime/device/api/launch.cuh"

INLINE bool is_direct(void) { return GET(DIRECT_CALLS) < SETTING(direct_calls); }

INLINE bool calls_directly(void) {
    if (!is_direct()) return false;
    SET(DIRECT_CALLS, GET(DIRECT_CALLS) + 1);
    return true;
}

// No other call comes between this and the next.
EXPORT void *brood_direct_GetParameterBufferV2(void *kernel, dim3 grid, dim3 block,
                                               uint32_t shared) {
    if (!is_direct()) return open_launch(BY_ROOT, kernel_index(kernel), grid, block, shared, false);
    SET(OPEN_REF, 0);
    SET(OPEN_SIZE, 0);
    void *buffer = cudaGetParameterBufferV2(kernel, grid, block, shared);
    if (!buffer) report(cudaGetLastError());
    return buffer;
}

EXPORT cudaError_t brood_direct_LaunchDeviceV2(void *buffer, cudaStream_t stream) {
    if (calls_directly()) return NOTE_PATH(direct), report(cudaLaunchDeviceV2(buffer, stream));
    bool is_ordered = buffer && !(GET(OPEN_SIZE) & REFUSED) && stream != cudaStreamFireAndForget;
    if (is_ordered && !append_to_chain(&TREE->direct_last, GET(OPEN_REF), true))
        return add_demand(stream), cudaSuccess;
    return launch(BY_ROOT, true, buffer, cudaStreamFireAndForget);
}

// The chain needs no streams or events, so later handles stand for nothing.
#define UNUSED_HANDLE(Type) ((Type)(1ull << 32))

EXPORT cudaError_t brood_direct_StreamCreateWithFlags(cudaStream_t *stream, uint32_t flags) {
    if (calls_directly()) return report(create_ordered_stream(stream, flags));
    *stream = UNUSED_HANDLE(cudaStream_t);
    return report(flags > cudaStreamNonBlocking ? cudaErrorInvalidValue : cudaSuccess);
}

EXPORT cudaError_t brood_direct_EventCreateWithFlags(cudaEvent_t *event, uint32_t flags) {
    if (calls_directly()) return report(cudaEventCreateWithFlags(event, flags));
    *event = UNUSED_HANDLE(cudaEvent_t);
    return report(flags != cudaEventDisableTiming ? cudaErrorInvalidValue : cudaSuccess);
}

EXPORT cudaError_t brood_direct_StreamDestroy(cudaStream_t stream) {
    if (is_stray(stream)) return report(cudaErrorInvalidResourceHandle);
    return is_direct() ? report(cudaStreamDestroy(stream)) : cudaSuccess;
}

EXPORT cudaError_t brood_direct_EventDestroy(cudaEvent_t event) {
    if (!event) return report(cudaErrorInvalidResourceHandle);
    return is_direct() ? report(cudaEventDestroy(event)) : cudaSuccess;
}

EXPORT cudaError_t brood_direct_EventRecord(cudaEvent_t event, cudaStream_t stream) {
    if (!takes_events(stream) || !event) return report(cudaErrorInvalidValue);
    return calls_directly() ? report(cudaEventRecord(event, stream)) : cudaSuccess;
}

EXPORT cudaError_t brood_direct_StreamWaitEvent(cudaStream_t stream, cudaEvent_t event,
                                                uint32_t flags) {
    if (flags || !takes_events(stream) || !event) return report(cudaErrorInvalidValue);
    return calls_directly() ? report(cudaStreamWaitEvent(stream, event, 0)) : cudaSuccess;
}

// Every thread calls before brood_lazy_end(). NVIDIA's runtime can hang when a lane is in a tail
// launch while others make another call.
EXPORT void brood_direct_end(void) { __syncthreads(); }
