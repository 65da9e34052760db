// One warp of a block that waits writes and arrives at an emulated mbarrier. Another then reads.
// flags: -arch=sm_90
#include <cstdio>
#include <cuda_awbarrier_primitives.h>

__device__ int seen;

__global__ void child() {}

__global__ void parent() {
    __shared__ __mbarrier_t barrier;
    __shared__ int word;
    if (threadIdx.x == 0) word = 0, __mbarrier_init(&barrier, 2);
    __syncthreads();
    if (threadIdx.x == 32) word = 7, __mbarrier_arrive(&barrier);
    if (threadIdx.x != 0) return;
    __mbarrier_token_t token = __mbarrier_arrive(&barrier);
    while (!__mbarrier_test_wait(&barrier, token)) continue;
    seen = word;
    child<<<1, 1>>>();
    cudaDeviceSynchronize();
}

int main() {
    int value = 0;
    parent<<<1, 64>>>();
    cudaError_t status = cudaMemcpyFromSymbol(&value, seen, sizeof value);
    printf("%d, error %d\n", value, status);
}
