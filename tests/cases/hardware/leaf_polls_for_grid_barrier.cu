// A child takes all but two warps of every multiprocessor, and meets at a barrier of its own.
// Its sibling, a lone thread that launches nothing, polls for that.
// env: BROOD_FINITE_ROOM=1 BROOD_CPU_MULTIPROCESSORS=4
// unseeded
#include <cstdio>

constexpr int THREADS = 992;

__device__ unsigned arrived, met, is_watching, ended;

__device__ void await(unsigned *flag, unsigned value) {
    while (*(volatile unsigned *)flag < value) __nanosleep(1000);
}

__global__ void meet() {
    if (threadIdx.x == 0) {
        await(&is_watching, 1);
        atomicAdd(&arrived, 1);
        await(&arrived, gridDim.x);
        atomicExch(&met, 1);
    }
    __syncthreads();
}

__global__ void watch() {
    atomicExch(&is_watching, 1);
    await(&met, 1);
    ended++;
}

__global__ void parent(int blocks) {
    watch<<<1, 1, 0, cudaStreamFireAndForget>>>();
    meet<<<blocks, THREADS, 0, cudaStreamFireAndForget>>>();
}

int main() {
    int processors, each;
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, meet, THREADS, 0);
    parent<<<1, 1>>>(processors * each);
    unsigned count = 0;
    cudaError_t status = cudaMemcpyFromSymbol(&count, ended, sizeof count);
    printf("%u ended, error %d\n", count, status);
}
