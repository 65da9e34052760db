// The warps of a real grid race to make its implicit stream, and outlast the children in it.
#include "cells.cuh"

constexpr int BLOCKS = 4, WARPS = 8;

__global__ void parent() {
    be_real();
    if (threadIdx.x % 32 == 0) put<<<1, 1>>>(blockIdx.x * WARPS + threadIdx.x / 32, 0);
    if (threadIdx.x == 0) dawdle(200);
}

__global__ void root() {
    parent<<<BLOCKS, 32 * WARPS>>>();
    get<<<1, 1>>>(0, BLOCKS * WARPS);
}

int main() {
    return in_rounds(4, [](int) { root<<<1, 1>>>(); });
}
