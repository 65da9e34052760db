// Each lane looks for a free slot, and gives it back only after its launches.
// bypasses
// wrong-under-nvcc
#include <cstdio>

constexpr int SLOTS = 4;

__device__ int taken[SLOTS], sum;

__global__ void add() { atomicAdd(&sum, 1); }

__global__ void add_as_real_grid() {
    asm volatile("bar.sync 1, 32;");
    if (threadIdx.x == 0) atomicAdd(&sum, 1);
}

__global__ void parent() {
    unsigned slot = threadIdx.x % SLOTS;
    while (atomicCAS(&taken[slot], 0, 1)) slot = (slot + 1) % SLOTS;
    add_as_real_grid<<<1, 32>>>();
    add<<<1, 1, 0, cudaStreamTailLaunch>>>();
    __threadfence();
    atomicExch(&taken[slot], 0);
}

int main() {
    int seen = 0;
    parent<<<1, 2 * SLOTS>>>();
    cudaError_t status = cudaMemcpyFromSymbol(&seen, sum, sizeof seen);
    printf("sum %d, error %d\n", seen, status);
}
