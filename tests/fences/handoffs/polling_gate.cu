// A child polls for another's flag with no fence, and its successor on the same team reads the cell.
#include "cells.cuh"

__device__ int answered;

__global__ void serve(int round) {
    dawdle(30);
    cells[0] = 1;
    __threadfence();
    atomicExch(&answered, round + 1);
}

__global__ void gate(int round) {
    while (*(volatile int *)&answered <= round) {}
}

__global__ void root(int round) {
    serve<<<1, 1, 0, cudaStreamFireAndForget>>>(round);
    gate<<<1, 1>>>(round);
    get<<<1, 1>>>(0, 1);
}

int main() {
    return in_rounds(3, [](int round) { root<<<1, 1>>>(round); });
}
