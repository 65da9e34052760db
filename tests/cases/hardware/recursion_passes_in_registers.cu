// Arguments and results take no space on the stack, so a deep recursion with many of them fits the
// default limit in a child, as it does under nvcc. Those that are read after a call keep their values.
#include <cstdio>

constexpr int THREADS = 64, DEPTH = 40;
__device__ unsigned results[2][THREADS], bounces;

struct Ray {
    unsigned at[3], way[3];
};

__host__ __device__ unsigned thread_or(unsigned on_host) {
#ifdef __CUDA_ARCH__
    atomicAdd(&bounces, 1);
    return threadIdx.x;
#else
    return on_host;
#endif
}

__host__ __device__ __noinline__ Ray trace(Ray ray, unsigned thread, size_t a, size_t b, int depth) {
    if (!depth) return ray;
    Ray next = {{ray.at[1] + ray.way[0], ray.at[2] + (unsigned)a, ray.at[0] + thread_or(thread)},
                {ray.way[1], ray.way[2], ray.way[0] * 3}};
    Ray last = trace(next, thread, b, a + b, depth - 1);
    last.at[0] = last.at[0] * 7 + last.at[1] + last.at[2];
    return last;
}

__host__ __device__ __noinline__ unsigned pick(Ray ray, unsigned thread, int depth) {
    if (!depth) return thread_or(thread);
    Ray next = ray;
    next.at[depth % 3] += depth;
    unsigned below = pick(next, thread, depth - 1);
    return below * 5 + ray.at[below % 3];
}

__global__ void child(Ray ray, int depth) {
    results[0][threadIdx.x] = trace(ray, 0, depth, depth + 1, depth).at[0];
    results[1][threadIdx.x] = pick(ray, 0, depth / 8);
}

__global__ void parent(Ray ray, int depth) { child<<<1, THREADS>>>(ray, depth); }

int main() {
    Ray ray = {{1, 2, 3}, {4, 5, 6}};
    unsigned seen[2][THREADS] = {}, wrong = 0;
    parent<<<1, 1>>>(ray, DEPTH);
    cudaError_t status = cudaMemcpyFromSymbol(seen, results, sizeof seen);
    for (unsigned i = 0; i < THREADS; i++)
        wrong += (seen[0][i] != trace(ray, i, DEPTH, DEPTH + 1, DEPTH).at[0]) +
                 (seen[1][i] != pick(ray, i, DEPTH / 8));
    printf("%u results wrong, error %d\n", wrong, status);
}
