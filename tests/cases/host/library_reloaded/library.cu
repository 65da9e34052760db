static __device__ __noinline__ int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static __global__ void child(int *total, int n) { atomicAdd(total, fibonacci(n)); }

static __global__ void parent(int *total, int last) {
    for (int n = 0; n <= last; n++) child<<<1, 1>>>(total, n);
}

extern "C" __attribute__((visibility("default"))) void add_up(int *total, cudaStream_t stream) {
    parent<<<1, 1, 0, stream>>>(total, 9);
}
