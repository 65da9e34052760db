// A stream gets its second grid while the first, a task, is running.
#include "cells.cuh"

// Its launch, which never happens, makes it a task.
__global__ void step(int cell, int naps) {
    dawdle(naps);
    if (!naps) expect_cells(cell, 1);
    if (cell < 0) step<<<1, 1, 0, cudaStreamFireAndForget>>>(0, 0);
}

__global__ void parent() {
    for (int cell = 0; cell < 12; cell++) {
        cudaStream_t stream;
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
        step<<<1, 1, 0, stream>>>(cell, 200);
        dawdle(60);
        cells[cell] = 1;
        step<<<1, 1, 0, stream>>>(cell, 0);
        cudaStreamDestroy(stream);
    }
    dawdle(20); // with a loop to follow, children start at once
}

__global__ void root() { parent<<<1, 1>>>(); }

int main() {
    return in_rounds(1, [](int) { root<<<1, 1>>>(); });
}
