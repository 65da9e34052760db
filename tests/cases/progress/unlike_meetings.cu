// Two grids each meet at a barrier of their own. Workers run the one, and the other is a real grid.
// The GPU holds either, but not both.
// env: BROOD_FINITE_ROOM=1 BROOD_CPU_MULTIPROCESSORS=8 BROOD_ARENA_RECORDS=4096
#include <cstdio>

constexpr int TREES = 24, THREADS = 512;

__device__ unsigned counts[2 * TREES], ended;

__global__ void meet(int index) {
    if (threadIdx.x == 0) {
        atomicAdd(&counts[index], 1);
        while (*(volatile unsigned *)&counts[index] < gridDim.x) __nanosleep(200);
    }
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(&ended, 1);
}

__global__ void launch_meeting(int index, int blocks) { meet<<<blocks, THREADS>>>(index); }

__global__ void launch_both(int first, int wave) {
    int blocks = threadIdx.x ? wave / 8 * 3 : wave / 8 * 7;
    launch_meeting<<<1, 1, 0, cudaStreamFireAndForget>>>(first + threadIdx.x, blocks);
}

int main() {
    int processors, each;
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, meet, THREADS, 0);
    int wave = each * processors;
    for (int tree = 0; tree < TREES; tree++) launch_both<<<1, 2>>>(2 * tree, wave);
    unsigned count = 0;
    cudaError_t status = cudaMemcpyFromSymbol(&count, ended, sizeof count);
    printf("%d blocks missing, error %d\n", TREES * (wave / 8 * 10) - (int)count, status);
}
