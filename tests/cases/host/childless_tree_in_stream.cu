// A tree that is known to launch nothing still keeps a dependent kernel waiting, and is captured
// like any other.
// flags: -arch=sm_90 -Xlinker --wrap=cudaEventElapsedTime
// bypasses
// lowered-only
// wrong-under-nvcc
#include <cstdio>

__device__ volatile int has_ended;
__device__ int early, sum;

// All trees seem to take as long, so that their launches are counted and no other way wins.
extern "C" cudaError_t __wrap_cudaEventElapsedTime(float *ms, cudaEvent_t, cudaEvent_t) {
    *ms = 1;
    return cudaSuccess;
}

__global__ void child() { atomicAdd(&sum, 1); }

__global__ void parent(int children) {
#pragma unroll 1
    for (int i = 0; i < children; i++) child<<<1, 1>>>();
#pragma unroll 1
    for (int i = 0; i < 300; i++) __nanosleep(100);
    has_ended = true;
    __threadfence();
}

__global__ void dependent() {
    early += !has_ended;
    cudaGridDependencySynchronize();
    has_ended = false;
}

static cudaGraph_t capture(cudaStream_t stream, int children) {
    cudaGraph_t graph;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    parent<<<1, 1, 0, stream>>>(children);
    cudaStreamEndCapture(stream, &graph);
    return graph;
}

int main() {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticStreamSerialization};
    attribute.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {1, 1, 0, stream, &attribute, 1};
    for (int i = 0; i < 12; i++) {
        parent<<<1, 1, 0, stream>>>(0);
        cudaLaunchKernelEx(&config, dependent);
        cudaStreamSynchronize(stream);
    }
    int seen = 0;
    cudaMemcpyFromSymbol(&seen, early, sizeof seen);
    printf("%d began early\n", seen);

    cudaGraphExec_t instance;
    cudaGraphExecUpdateResultInfo result;
    cudaGraphInstantiate(&instance, capture(stream, 0));
    cudaError_t status = cudaGraphExecUpdate(instance, capture(stream, 3), &result);
    cudaGraphLaunch(instance, stream);
    cudaStreamSynchronize(stream);
    cudaMemcpyFromSymbol(&seen, sum, sizeof seen);
    printf("%d children after the update, error %d\n", seen, status);
}
