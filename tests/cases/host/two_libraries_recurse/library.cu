static __device__ __noinline__ int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static __global__ void child(int *total, int n) { *total += fibonacci(n); }
static __global__ void parent(int *total, int n) { child<<<1, 1>>>(total, n); }

// Returns the stack limit.
__attribute__((visibility("default"))) size_t ENTRY(int *total, int n) {
    size_t limit = 0;
    parent<<<1, 1>>>(total, n);
    cudaDeviceGetLimit(&limit, cudaLimitStackSize);
    return limit;
}
