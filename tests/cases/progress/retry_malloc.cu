// A parent asks for more of the heap than there is, and tries again until its children have freed
// what it gave them.
#include <cstdio>

constexpr int jobs = 24, bytes = 1 << 20;

__device__ int sum;

__global__ void consume(int *buffer) {
    atomicAdd(&sum, *buffer);
    free(buffer);
}

template <bool Runtime> __global__ void produce() {
    for (int job = 1; job <= jobs; job++) {
        int *buffer;
        if (Runtime) while (cudaMalloc(&buffer, bytes) != cudaSuccess) continue;
        else while (!(buffer = (int *)malloc(bytes))) continue;
        *buffer = job;
        consume<<<1, 1, 0, cudaStreamFireAndForget>>>(buffer);
    }
}

int main() {
    int seen = 0;
    produce<false><<<1, 1>>>();
    produce<true><<<1, 1>>>();
    cudaError_t status = cudaMemcpyFromSymbol(&seen, sum, sizeof seen);
    printf("%s, sum %d\n", cudaGetErrorName(status), seen);
}
