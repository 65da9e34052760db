// Several blocks of the host's grid launch tails, which read what all workers have written.
// A tail of several blocks is shared out at once.
#include "cells.cuh"

constexpr int BLOCKS = 4, EACH = 3;

__global__ void middle(int cell, int naps) { put<<<1, 1>>>(cell, naps); }

__global__ void parent(int round) {
    for (int cell = blockIdx.x * EACH; cell < (blockIdx.x + 1) * EACH; cell++)
        middle<<<1, 1, 0, cudaStreamFireAndForget>>>(cell, (cell + round) % 5);
    get<<<1 + round % 2 * 2, 1, 0, cudaStreamTailLaunch>>>(0, BLOCKS * EACH);
}

int main() {
    return in_rounds(6, [](int round) { parent<<<BLOCKS, 1>>>(round); });
}
