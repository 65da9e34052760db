// Shuffles before a block's last barrier find every lane. Those after it, or in a block with a
// barrier that not all threads come to, must not wait for lanes that have returned.
#include <cstdio>

constexpr int BLOCKS = 40, THREADS = 64;
constexpr unsigned ALL = 0xffffffff;

__device__ unsigned total;

__device__ unsigned count_lanes() { return __popc(__ballot_sync(ALL, true)); }

__global__ void around_barrier(int rounds) {
    unsigned seen = 0;
    for (int i = 0; i < rounds + threadIdx.x / 32; i++) seen += count_lanes();
    __syncthreads();
    if (threadIdx.x % 32 > blockIdx.x % 32) return;
    atomicAdd(&total, seen + count_lanes());
}

__global__ void before_missed_barrier() {
    if (threadIdx.x % 32 > blockIdx.x % 32) return;
    unsigned seen = count_lanes();
    __syncthreads();
    atomicAdd(&total, seen);
}

__global__ void parent(int rounds) {
    if (rounds) around_barrier<<<BLOCKS, THREADS>>>(rounds);
    else before_missed_barrier<<<BLOCKS, THREADS>>>();
}

int main() {
    for (int rounds = 0; rounds < 3; rounds++) {
        unsigned seen = 0, expected = 0;
        cudaMemcpyToSymbol(total, &seen, sizeof seen);
        parent<<<1, 1>>>(rounds);
        cudaError_t status = cudaMemcpyFromSymbol(&seen, total, sizeof seen);
        for (int block = 0; block < BLOCKS; block++)
            for (int warp = 0, lanes = block % 32 + 1; warp < THREADS / 32; warp++)
                expected += lanes * (lanes + (rounds ? 32 * (rounds + warp) : 0));
        printf("%s, error %d\n", seen == expected ? "right" : "WRONG", status);
    }
}
