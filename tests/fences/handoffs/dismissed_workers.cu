// The dispatcher dismisses workers as their work ends, and the host's tail reads what they wrote.
#include "cells.cuh"

constexpr int WIDTH = 5;

__global__ void real_nap(int naps) { be_real(), dawdle(naps); }

__global__ void root(int round) {
    for (int cell = 0; cell < WIDTH; cell++)
        put<<<1, 1, 0, cudaStreamFireAndForget>>>(cell, (3 * cell + round) % 16);
    for (int i = 0; i < 8; i++) real_nap<<<1, 32>>>(0);
    get<<<1, 1, 0, cudaStreamTailLaunch>>>(0, WIDTH);
}

int main() {
    return in_rounds(64, [](int round) { root<<<1, 1>>>(round); });
}
