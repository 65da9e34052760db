// A stream gets its second grid when the first is complete already.
#include "cells.cuh"

__global__ void parent() {
    for (int cell = 0; cell < 12; cell++) {
        cudaStream_t stream;
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
        put<<<1, 1, 0, stream>>>(cell, 0);
        dawdle(60);
        get<<<1, 1, 0, stream>>>(cell, 1);
        dawdle(20);
        cudaStreamDestroy(stream);
    }
    dawdle(20); // with a loop to follow, children start at once
}

__global__ void root() { parent<<<1, 1>>>(); }

int main() {
    return in_rounds(1, [](int) { root<<<1, 1>>>(); });
}
