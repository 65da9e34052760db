// A small block of the heap goes from one multiprocessor to another, and only its pool orders them.
#include "cells.cuh"

constexpr int BLOCKS = 6, TURNS = 40, WORDS = 512;

__device__ int *volatile newest[BLOCKS]; // so that the compiler keeps the accesses

__global__ void parent() {
    for (int turn = 0; turn < TURNS; turn++) {
        int *words = (int *)malloc(WORDS * sizeof(int));
        newest[blockIdx.x] = words;
        for (int i = 0; i < WORDS; i += 8) words[i] ^= turn; // a stale load shows
        dawdle(1);
        free(words);
    }
    put<<<1, 1>>>(blockIdx.x, 0);
}

int main() {
    cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 10);
    return in_rounds(1, [](int) { parent<<<BLOCKS, 1>>>(); });
}
