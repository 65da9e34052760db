// What a function takes with alloca is free again when it returns, and not before.
#include <alloca.h>
#include <cstdio>

constexpr int trips = 6000, words = 24, depth = 2;
__device__ unsigned result;

__host__ __device__ __noinline__ unsigned pick(int count, int seed) {
    unsigned *table = (unsigned *)alloca(count * sizeof(unsigned));
    for (int i = 0; i < count; i++) table[i] = seed * i;
    return table[seed % count];
}

__host__ __device__ __noinline__ unsigned nest(int count, int seed, int levels) {
    unsigned *table = (unsigned *)alloca(count * sizeof(unsigned));
    for (int i = 0; i < count; i++) table[i] = seed + i * levels;
    unsigned inner = levels ? nest(count, seed + 1, levels - 1) : 0;
    return inner * 3 + table[inner % count];
}

__host__ __device__ unsigned sum_of_calls(int count, int levels) {
    unsigned sum = 0;
    for (int trip = 0; trip < trips; trip++) sum += pick(count, trip) + nest(count, trip, levels);
    return sum;
}

__global__ void child(unsigned sum) { result = sum; }

__global__ void parent(int count, int levels) { child<<<1, 1>>>(sum_of_calls(count, levels)); }

int main() {
    unsigned seen = 0;
    cudaDeviceSetLimit(cudaLimitStackSize, 4096);
    parent<<<1, 1>>>(words, depth);
    cudaError_t status = cudaMemcpyFromSymbol(&seen, result, sizeof seen);
    if (status == cudaSuccess && seen == sum_of_calls(words, depth)) return puts("ok"), 0;
    printf("%s, sum %u\n", cudaGetErrorName(status), seen);
    return 1;
}
