// An error that the program has yet to look at outlasts the first tree, and all later ones.
// The program has code for an older GPU too, so the host runtime must find which is loaded.
// flags: -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]
#include <cstdio>

__device__ unsigned count;

__global__ void child() { atomicAdd(&count, 1); }
__global__ void parent() { child<<<2, 4>>>(); }

int main() {
    int lost = 0;
    for (int tree = 0; tree < 20; tree++) {
        void *memory;
        cudaMalloc(&memory, 1ull << 50);
        parent<<<3, 1>>>();
        lost += cudaGetLastError() != cudaErrorMemoryAllocation;
        if (tree % 2) cudaDeviceSynchronize();
    }
    unsigned seen = 0;
    cudaError_t status = cudaMemcpyFromSymbol(&seen, count, sizeof seen);
    printf("%d errors lost, %u threads, error %d\n", lost, seen, status);
}
