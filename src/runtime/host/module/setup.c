// What must be done on the device before a tree can run. It goes into a stream of our own, which
// trees wait for. The host must not: that stream may be behind a kernel which waits for the host.
#include <stdlib.h>

#include "runtime/host/module/runtime.h"

cudaError_t find_setup_stream(Context *context, cudaStream_t *stream) {
    if (!context->setup_stream)
        TRY(cudaStreamCreateWithFlags(&context->setup_stream, cudaStreamNonBlocking));
    *stream = context->setup_stream;
    return cudaSuccess;
}

static cudaError_t note_setup(Context *context) {
    if (!context->setup_done)
        TRY(cudaEventCreateWithFlags(&context->setup_done, cudaEventDisableTiming));
    context->has_pending_setup = true;
    return cudaEventRecord(context->setup_done, context->setup_stream);
}

cudaError_t allocate(Context *context, char **memory, size_t size, size_t zeroed) {
    cudaStream_t stream;
    TRY(find_setup_stream(context, &stream));
    TRY(cudaMalloc((void **)memory, size));
    Allocation *allocation = malloc(sizeof *allocation);
    if (!allocation) abort();
    *allocation = (Allocation){context->allocations, *memory};
    context->allocations = allocation;
    TRY(cudaMemsetAsync(*memory, 0, zeroed, stream));
    return note_setup(context);
}

cudaError_t upload(Context *context, void *to, const void *from, size_t size) {
    cudaStream_t stream;
    TRY(find_setup_stream(context, &stream));
    TRY(cudaMemcpyAsync(to, from, size, cudaMemcpyHostToDevice, stream));
    return note_setup(context);
}

// A captured tree may run at any time, and its graph must not depend on our event.
cudaError_t await_setup(Context *context, cudaStream_t stream, bool is_captured) {
    if (!context->has_pending_setup) return cudaSuccess;
    if (is_captured) TRY(cudaStreamSynchronize(context->setup_stream));
    context->has_pending_setup = cudaEventQuery(context->setup_done) != cudaSuccess;
    return context->has_pending_setup ? cudaStreamWaitEvent(stream, context->setup_done, 0)
                                      : cudaSuccess;
}

void forget_setup(Context *context) {
    if (context->setup_done) cudaEventDestroy(context->setup_done);
    if (context->setup_stream) cudaStreamDestroy(context->setup_stream);
}
