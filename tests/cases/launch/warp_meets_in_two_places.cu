// The halves of a warp meet from different places: the one in straight code, and the other in a loop
// that it may leave early.
#include <cstdio>

constexpr int BLOCKS = 40, HALF = 16;
__device__ unsigned sums[3];

__global__ void through_shared(int rounds) {
    __shared__ unsigned notes[2][HALF];
    unsigned lane = threadIdx.x, sum = 0;
    if (lane < HALF) {
        notes[0][lane] = lane;
        __syncwarp();
        notes[1][lane] = 100;
        __syncwarp();
        return;
    }
#pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        __syncwarp();
        sum += notes[round][lane - HALF];
    }
    atomicAdd(&sums[rounds - 1], sum);
}

__global__ void through_shuffles(int rounds) {
    unsigned value = threadIdx.x;
    if (value < HALF) {
        value += __shfl_xor_sync(~0u, value, HALF);
        value += __shfl_xor_sync(~0u, value, HALF);
    } else {
#pragma unroll 1
        for (int round = 0; round < rounds; round++) value = 2 * __shfl_xor_sync(~0u, value, HALF);
    }
    atomicAdd(&sums[2], value);
}

__global__ void parent() {
    through_shared<<<BLOCKS, 32>>>(1);
    through_shared<<<BLOCKS, 32>>>(2);
    through_shuffles<<<BLOCKS, 32, 0, cudaStreamTailLaunch>>>(2);
}

int main() {
    unsigned seen[3] = {};
    parent<<<1, 1>>>();
    cudaError_t status = cudaMemcpyFromSymbol(seen, sums, sizeof seen);
    printf("%u %u %u, error %d\n", seen[0] / BLOCKS, seen[1] / BLOCKS, seen[2] / BLOCKS, status);
}
