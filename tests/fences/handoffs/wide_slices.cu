// A team holds idle warps for their shared memory, and gives them up for a smaller successor.
#include "cells.cuh"

__global__ void fill(int words, int naps) {
    extern __shared__ int table[];
    for (int i = threadIdx.x; i < words; i += blockDim.x) table[i] = i;
    __syncthreads();
    dawdle(naps);
    if (table[words - 1 - threadIdx.x] != words - 1 - threadIdx.x) __trap();
}

__global__ void parent(int words, int cell) {
    fill<<<1, 32, 4 * words>>>(words, 4);
    put<<<1, 32>>>(cell, 30);
}

__global__ void root(int words) {
    parent<<<1, 32, 4 * words, cudaStreamFireAndForget>>>(words, blockIdx.x);
}

int main() {
    return in_rounds(1, [](int) { root<<<24, 1>>>(10000); });
}
