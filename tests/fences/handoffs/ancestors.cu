// A leaf completes its parent but not the next ancestor, whose tail reads the cells of all leaves.
#include "cells.cuh"

constexpr int FAN = 3;

__global__ void middle(int first, int naps) {
    for (int i = 0; i < FAN; i++)
        put<<<1, 2, 0, cudaStreamFireAndForget>>>(first + i, naps + 4 * i);
}

__global__ void top(int round) {
    for (int i = 0; i < FAN; i++)
        middle<<<1, 1, 0, cudaStreamFireAndForget>>>(i * FAN, (i + round) % FAN * 12);
    get<<<1, 1, 0, cudaStreamTailLaunch>>>(0, FAN * FAN);
}

__global__ void root(int round) { top<<<1, 1>>>(round); }

int main() {
    return in_rounds(6, [](int round) { root<<<1, 1>>>(round); });
}
