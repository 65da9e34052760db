// One block launches a wide grid, and another later launches the tail that follows it.
#include "cells.cuh"

constexpr int WIDTH = 4;

__global__ void parent(int naps) {
    if (threadIdx.x) return;
    if (blockIdx.x == 0) return put<<<WIDTH, 544>>>(0, 100), put<<<WIDTH, 544>>>(WIDTH, 0);
    dawdle(naps);
    get<<<1, 1, 0, cudaStreamTailLaunch>>>(0, 2 * WIDTH);
}

__global__ void root(int naps) { parent<<<2, 544>>>(naps); }

int main() {
    return in_rounds(4, [](int round) { root<<<1, 1>>>(60 + 40 * round); });
}
