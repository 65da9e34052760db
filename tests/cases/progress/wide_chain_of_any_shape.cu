// Chains of two wide grids, whose blocks may be far more than the teams that a small device holds.
// On one of two multiprocessors, all the teams that can be had are only half of its warps.
#include <cstdio>
#include <initializer_list>

__device__ unsigned total;

template <int Threads> __global__ void count() {
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(&total, 1);
}

template <int Threads> __global__ void launch_twice(int blocks) {
    count<Threads><<<blocks, Threads>>>();
    count<Threads><<<blocks, Threads>>>();
}

template <int Threads> __global__ void start(int blocks) {
    launch_twice<Threads><<<1, 1>>>(blocks);
}

int main() {
    for (int blocks : {9, 33, 70}) {
        start<128><<<1, 1>>>(blocks);
        start<256><<<1, 1>>>(blocks);
    }
    unsigned seen;
    cudaError_t status = cudaMemcpyFromSymbol(&seen, total, sizeof seen);
    printf("%u blocks, error %d\n", seen, status);
}
