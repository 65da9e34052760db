// Kernels that hand cells on with plain stores and loads, at chosen times.
#pragma once

#include <cstdio>

constexpr int CELLS = 4096;
__device__ int cells[CELLS];

__device__ void dawdle(int naps) {
#pragma unroll 1
    for (int i = 0; i < naps; i++) __nanosleep(100);
}

__device__ void expect_cells(int first, int count) {
    for (int i = first; i < first + count; i++)
        if (!cells[i]) __trap();
}

// A kernel with a named barrier runs as a real grid. Its blocks must be whole warps.
__device__ void be_real() { asm volatile("bar.sync 1, %0;" ::"r"(blockDim.x) : "memory"); }

// Each block fills one cell.
__global__ void put(int first, int naps) {
    dawdle(naps);
    if (threadIdx.x == 0) cells[first + blockIdx.x] = 1;
}

__global__ void get(int first, int count) { expect_cells(first, count); }

// Calls `launch` with each round's number, on empty cells.
template <typename Launch> int in_rounds(int rounds, Launch launch) {
    void *address;
    cudaError_t status = cudaGetSymbolAddress(&address, cells);
    for (int round = 0; round < rounds && !status; round++) {
        cudaMemset(address, 0, sizeof cells);
        launch(round);
        status = cudaDeviceSynchronize();
    }
    puts(status ? cudaGetErrorName(status) : "ok");
    return status != cudaSuccess;
}
