// A child fills the GPU and meets at a barrier of its own, so all its blocks must be resident. Its
// parent may itself be a child, and gives it siblings that may have to wait for it.
#include <cstdio>

constexpr int THREADS = 256, ROUNDS = 9;

__device__ unsigned arrived[ROUNDS], passed, counted;

__global__ void meet(int round) {
    __syncthreads();
    if (threadIdx.x == 0) {
        atomicAdd(&arrived[round], 1);
        while (*(volatile unsigned *)&arrived[round] < gridDim.x) {
        }
        if (blockIdx.x == 0) atomicAdd(&passed, 1);
    }
    __syncthreads();
}

__global__ void count() { atomicAdd(&counted, !threadIdx.x); }

__global__ void count_at_named_barrier() {
    asm volatile("bar.sync 1, 32;");
    atomicAdd(&counted, !threadIdx.x);
}

__global__ void launch_meeting(int blocks, int round) {
    if (round % 3 == 0) count<<<40, 64>>>();
    meet<<<blocks, THREADS>>>(round);
    if (round % 3 == 1) count<<<40, 64, 0, cudaStreamFireAndForget>>>();
    if (round % 3 == 2) count_at_named_barrier<<<40, 32, 0, cudaStreamFireAndForget>>>();
}

__global__ void launch_from_child(int blocks, int round) {
    launch_meeting<<<1, 1>>>(blocks, round);
}

__global__ void launch_from_real_grid(int blocks, int round) {
    asm volatile("bar.sync 1, 32;");
    if (threadIdx.x == 0) launch_meeting<<<1, 1>>>(blocks, round);
}

__global__ void start_real_parent(int blocks, int round) {
    launch_from_real_grid<<<1, 32>>>(blocks, round);
}

int main() {
    void (*const parents[])(int, int) = {launch_meeting, launch_from_child, start_real_parent};
    int processors, each;
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, meet, THREADS, 0);
    for (int round = 0; round < ROUNDS; round++)
        parents[round / 3]<<<1, 1>>>(processors * each, round);
    unsigned meetings, blocks;
    cudaMemcpyFromSymbol(&meetings, passed, sizeof meetings);
    cudaError_t status = cudaMemcpyFromSymbol(&blocks, counted, sizeof blocks);
    printf("%u meetings, %u other blocks, error %d\n", meetings, blocks, status);
}
