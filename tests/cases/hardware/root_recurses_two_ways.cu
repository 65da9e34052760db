// The host's grid has a recursion that launches and one that does not, which both take their stack:
// under the default limit and under a raised one.
#include <cstdio>

constexpr int THREADS = 32, LEVELS = 3, DEPTH = 36;
__device__ unsigned leaves, results[THREADS];

__global__ void leaf() { atomicAdd(&leaves, 1); }

__device__ __noinline__ unsigned launch_below(unsigned levels, unsigned seed) {
    if (levels) return launch_below(levels - 1, seed * 3) * 7 ^ seed;
    leaf<<<1, 1>>>();
    return seed;
}

__host__ __device__ __noinline__ unsigned descend(unsigned depth, unsigned seed) {
    return depth ? (descend(depth - 1, seed * 3 + 1) ^ seed) * 5 + depth : seed;
}

__global__ void parent(unsigned levels, unsigned depth) {
    results[threadIdx.x] = descend(depth - threadIdx.x % 2, launch_below(levels, threadIdx.x));
}

static unsigned launched(unsigned levels, unsigned seed) {
    return levels ? launched(levels - 1, seed * 3) * 7 ^ seed : seed;
}

static void run(unsigned depth) {
    unsigned seen[THREADS] = {}, count = 0, wrong = 0;
    parent<<<1, THREADS>>>(LEVELS, depth);
    cudaError_t status = cudaMemcpyFromSymbol(seen, results, sizeof seen);
    cudaMemcpyFromSymbol(&count, leaves, sizeof count);
    for (unsigned i = 0; i < THREADS; i++)
        wrong += seen[i] != descend(depth - i % 2, launched(LEVELS, i));
    printf("%s, %u leaves, %u wrong\n", cudaGetErrorName(status), count, wrong);
}

int main() {
    run(DEPTH);
    cudaDeviceSetLimit(cudaLimitStackSize, 4096);
    run(4 * DEPTH);
}
