// The heap's limit may be raised after a tree that has not used it, and then holds for any kernel.
// cpu-only
#include <cstdio>

constexpr size_t MIB = 1 << 20;

__device__ int taken;

__global__ void child() {}
__global__ void parent() { child<<<1, 1>>>(); }

__global__ void take_all() {
    while (malloc(MIB)) taken++;
}

int main() {
    int seen = 0;
    parent<<<1, 1>>>();
    cudaDeviceSynchronize();
    cudaError_t status = cudaDeviceSetLimit(cudaLimitMallocHeapSize, 20 * MIB + MIB / 2);
    take_all<<<1, 1>>>();
    cudaMemcpyFromSymbol(&seen, taken, sizeof seen);
    printf("%d MiB, error %d\n", seen, status);
}
