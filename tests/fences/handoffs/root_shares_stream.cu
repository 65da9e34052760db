// The warps of a root of one block launch into one stream, so each links the record of another.
#include "cells.cuh"

__global__ void root() {
    __shared__ cudaStream_t stream;
    if (threadIdx.x == 0) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    __syncthreads();
    if (threadIdx.x % 32 == 0) put<<<1, 1, 0, stream>>>(threadIdx.x / 32, 0);
    __syncthreads();
    if (threadIdx.x == 0) get<<<1, 1, 0, stream>>>(0, blockDim.x / 32);
}

int main() {
    return in_rounds(2, [](int round) { root<<<1, 64 << round>>>(); });
}
