// A team adds real grids to a stream while the dispatcher goes down it.
#include "cells.cuh"

__global__ void real_get(int cell) { be_real(), expect_cells(cell, 1); }

__global__ void parent(int naps) {
    dawdle(20); // children start at once if the worker is idle and a loop follows
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    for (int cell = 0; cell < 40; cell++) {
        cells[cell] = 1;
        real_get<<<1, 32, 0, stream>>>(cell);
        dawdle(cell % 4 ? naps : 4 * naps);
    }
    cudaStreamDestroy(stream);
    dawdle(naps);
}

__global__ void root(int naps) { parent<<<1, 1>>>(naps); }

int main() {
    return in_rounds(3, [](int round) { root<<<1, 1>>>(1 + 2 * round); });
}
