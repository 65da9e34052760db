// Lanes at one collective have different masks that overlap, so some of them are there for a later
// meeting. Others leave a collective in a small group, and return while the rest wait for them.
#include <cstdio>

__device__ unsigned relayed[33], sums[2];

// Each lane waits for its left neighbour, and then lets its right one go.
__global__ void relay() {
    unsigned lane = threadIdx.x;
    if (lane > 0) __syncwarp(3u << (lane - 1));
    relayed[lane + 1] = relayed[lane] + lane;
    if (lane < 31) __syncwarp(3u << lane);
}

__global__ void widen(unsigned first_width) {
    unsigned value = 1;
#pragma unroll 1
    for (unsigned width = threadIdx.x < 16 ? first_width : 32; width <= 32; width *= 2)
        value += __shfl_xor_sync(~0u >> (32 - width), value, width / 2);
    atomicAdd(&sums[0], value);
}

__global__ void leave_early(unsigned leavers) {
    unsigned votes = __ballot_sync(leavers >> threadIdx.x & 1 ? leavers : ~0u, true);
    atomicAdd(&sums[1], __popc(votes));
}

__global__ void parent() {
    relay<<<1, 32>>>();
    widen<<<1, 32>>>(16);
    leave_early<<<1, 32>>>(0xf);
}

int main() {
    unsigned last = 0, seen[2] = {};
    parent<<<1, 1>>>();
    cudaMemcpyFromSymbol(&last, relayed, sizeof last, 32 * sizeof last);
    cudaError_t status = cudaMemcpyFromSymbol(seen, sums, sizeof seen);
    printf("%u %u %u, error %d\n", last, seen[0], seen[1], status);
}
