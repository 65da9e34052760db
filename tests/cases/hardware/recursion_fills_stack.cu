// A function whose lanes part ways may recurse until nvcc's frames of 16 bytes nearly fill the
// stack limit: in a kernel that launches nothing, in a parent and in a child.
#include <cstdio>

constexpr int THREADS = 32, FRAME_BYTES = 16;

__host__ __device__ __noinline__ unsigned descend(unsigned depth, unsigned seed) {
    if (!depth) return seed;
    unsigned below = descend(depth - 1, seed * 3 + 1);
    if (below == 77) below += descend(depth / 2, seed);
    return (below ^ seed) * 5 + depth;
}

__device__ unsigned result(unsigned depth) { return descend(depth - threadIdx.x % 2, threadIdx.x); }

__global__ void plain(unsigned *words, unsigned depth) { words[threadIdx.x] = result(depth); }
__global__ void child(unsigned *words, unsigned depth) { words[threadIdx.x] = result(depth); }

__global__ void parent(unsigned *words, unsigned depth) {
    words[threadIdx.x] = result(depth);
    if (threadIdx.x == 0) child<<<1, THREADS>>>(words + THREADS, depth);
}

static void fill_stack(unsigned *words) {
    size_t limit;
    unsigned seen[3 * THREADS] = {}, wrong = 0;
    cudaDeviceGetLimit(&limit, cudaLimitStackSize);
    unsigned depth = limit / FRAME_BYTES * 15 / 16;
    plain<<<1, THREADS>>>(words, depth);
    parent<<<1, THREADS>>>(words + THREADS, depth);
    cudaError_t status = cudaMemcpy(seen, words, sizeof seen, cudaMemcpyDeviceToHost);
    for (unsigned i = 0; i < 3 * THREADS; i++)
        wrong += seen[i] != descend(depth - i % 2, i % THREADS);
    cudaDeviceGetLimit(&limit, cudaLimitStackSize);
    printf("%u deep in %zu bytes: %s, %u wrong\n", depth, limit, cudaGetErrorName(status), wrong);
}

int main() {
    unsigned *words;
    cudaMalloc(&words, 3 * THREADS * sizeof *words);
    fill_stack(words);
    cudaDeviceSetLimit(cudaLimitStackSize, 4096);
    fill_stack(words);
}
