// A block's children end before it waits, and its team has further blocks to run.
#include "cells.cuh"

constexpr int BLOCKS = 40;

// The loop after the launch makes the child start at once.
__global__ void parent() {
    if (threadIdx.x) return;
    put<<<1, 1, 0, cudaStreamFireAndForget>>>(blockIdx.x, 0);
    dawdle(20 + blockIdx.x % 7 * 5);
    cudaDeviceSynchronize();
    expect_cells(blockIdx.x, 1);
}

int main() {
    return in_rounds(1, [](int) { parent<<<BLOCKS, 544>>>(); });
}
