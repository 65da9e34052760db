// A checked build counts the units that are freed just before the tree ends.
// flags: --brood-checked
#include "cells.cuh"

__global__ void real_put(int cell) { be_real(), cells[cell] = threadIdx.x + 1; }

__global__ void real_root() { real_put<<<1, 32, 0, cudaStreamFireAndForget>>>(threadIdx.x); }

__global__ void root() { put<<<1, 1, 0, cudaStreamFireAndForget>>>(blockIdx.x, 0); }

int main() {
    return in_rounds(6, [](int round) {
        if (round % 2) root<<<1 + round % 5, 1>>>();
        else real_root<<<1, round % 6 ? 1 : 128>>>();
    });
}
