// wrong-under-nvcc
// Far more real grids are ready than the pending limit allows, too unlike each other to share a
// launch, and each with a successor in its stream.
#include <cstdio>

constexpr int STREAMS = 200, LINKS = 3;

__device__ unsigned histories[STREAMS];

__global__ void note(int stream, unsigned link) {
    asm volatile("bar.sync 1, 32;");
    if (threadIdx.x == 0) histories[stream] = histories[stream] * 10 + link;
}

__global__ void parent() {
    for (unsigned link = 1; link <= LINKS; link++)
        note<<<1, 32, blockIdx.x * 16>>>(blockIdx.x, link);
}

int main() {
    cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 32);
    parent<<<STREAMS, 1>>>();
    unsigned seen[STREAMS], right = 0;
    cudaError_t status = cudaMemcpyFromSymbol(seen, histories, sizeof seen);
    for (unsigned history : seen) right += history == 123;
    printf("%u streams in order, error %d\n", right, status);
}
