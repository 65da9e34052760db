// env: BROOD_ARENA_RECORDS=4096 BROOD_CPU_MULTIPROCESSORS=132
// lowered-only
// Every worker launches once, and then one thread needs most of a small arena. The others must not
// have kept it for themselves.
#include <cstdio>

constexpr int SPREAD = 120, MANY = 3500;

__device__ unsigned counted, failed;

__global__ void count() { atomicAdd(&counted, 1); }

__global__ void launch(int children) {
    if (threadIdx.x != 0) return;
    for (int i = 0; i < children; i++) count<<<1, 1>>>();
    if (cudaGetLastError() != cudaSuccess) atomicAdd(&failed, 1);
}

__global__ void parent() {
    launch<<<SPREAD, 1024>>>(1);
    launch<<<1, 1024>>>(MANY);
}

int main() {
    unsigned seen = 0, failures = 0;
    parent<<<1, 1>>>();
    cudaMemcpyFromSymbol(&seen, counted, sizeof seen);
    cudaError_t status = cudaMemcpyFromSymbol(&failures, failed, sizeof failures);
    printf("counted %u, failed %u, error %d\n", seen, failures, status);
}
