// A driver queues a wide grid and then itself, for longer than a team's turn lasts in a program
// that reads a flag. Every grid must run once.
#include <cstdio>

constexpr int STEPS = 1100, BLOCKS = 9, THREADS = 32;

__device__ volatile int stop;
__device__ unsigned cells[BLOCKS * THREADS];

__global__ void add() { atomicAdd(&cells[blockIdx.x * THREADS + threadIdx.x], 1); }

__global__ void drive(int steps) {
    if (!steps || stop) return;
    add<<<BLOCKS, THREADS>>>();
    drive<<<1, 1, 0, cudaStreamTailLaunch>>>(steps - 1);
}

int main() {
    unsigned seen[BLOCKS * THREADS], wrong = 0;
    drive<<<1, 1>>>(STEPS);
    cudaError_t status = cudaMemcpyFromSymbol(seen, cells, sizeof seen);
    for (unsigned count : seen) wrong += count != STEPS;
    printf("%s, %u cells wrong\n", cudaGetErrorName(status), wrong);
}
