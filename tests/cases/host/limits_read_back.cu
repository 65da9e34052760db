// A limit reads back as it was set, whatever the number, and whatever the trees have needed since.
#include <cstdio>

__device__ int result;

__device__ __noinline__ int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__global__ void child(int n) { result = fibonacci(n); }
__global__ void parent(int n) { child<<<1, 1>>>(n); }

size_t after_a_tree(cudaLimit limit, size_t value) {
    cudaDeviceSetLimit(limit, value);
    parent<<<1, 1>>>(5);
    cudaDeviceSynchronize();
    cudaDeviceGetLimit(&value, limit);
    return value;
}

int main() {
    for (size_t bytes : {1024, 2288, 2800, 4096})
        printf("a stack of %zu bytes reads %zu\n", bytes, after_a_tree(cudaLimitStackSize, bytes));
    puts(cudaGetErrorName(cudaGetLastError()));

    // NVIDIA's runtime may round this up.
    size_t pending = 0;
    cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 0);
    cudaDeviceGetLimit(&pending, cudaLimitDevRuntimePendingLaunchCount);
    printf("no pending launches read as %s the default\n", pending < 2048 ? "less than" : "at least");
}
