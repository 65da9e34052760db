// A stream gets its next grid just as the real grid before it is being completed.
#include "cells.cuh"

constexpr int COUNT = 48;

__global__ void real_nap(int naps) { be_real(), dawdle(naps); }

__global__ void parent() {
    dawdle(20); // children start at once if the worker is idle and a loop follows
    for (int cell = 0; cell < COUNT; cell++) {
        cudaStream_t stream;
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
        real_nap<<<1, 32, 0, stream>>>(0);
        dawdle(cell % 12);
        cells[cell] = 1;
        get<<<1, 1, 0, stream>>>(cell, 1);
        cudaStreamDestroy(stream);
    }
    dawdle(20);
}

__global__ void root() { parent<<<1, 1>>>(); }

int main() {
    return in_rounds(8, [](int) { root<<<1, 1>>>(); });
}
