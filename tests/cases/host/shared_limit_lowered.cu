// A kernel that the host allows less dynamic shared memory than the default is refused more, in a
// launch from the host or from the device.
#include <cstdio>

constexpr int children = 20, child_bytes = 8192, parent_bytes = 2048;

struct Results { int threads, launch_error; };
extern __shared__ int words[];

__global__ void child(Results *results) {
    words[threadIdx.x] = 1;
    __syncthreads();
    atomicAdd(&results->threads, words[0]);
}

__global__ void parent(Results *results, int count) {
    words[0] = count;
    for (int i = 0; i < words[0]; i++) child<<<1, 2, child_bytes>>>(results);
    results->launch_error = cudaGetLastError();
}

void attempt(Results *results, int for_parent, int for_child) {
    Results seen;
    cudaMemset(results, 0, sizeof seen);
    cudaFuncSetAttribute(parent, cudaFuncAttributeMaxDynamicSharedMemorySize, for_parent);
    cudaFuncSetAttribute(child, cudaFuncAttributeMaxDynamicSharedMemorySize, for_child);
    parent<<<1, 1, parent_bytes>>>(results, children);
    cudaError_t status = cudaGetLastError();
    cudaMemcpy(&seen, results, sizeof seen, cudaMemcpyDeviceToHost);
    printf("%d and %d bytes: host error %d, device error %d, %d threads\n", for_parent, for_child,
           status, seen.launch_error, seen.threads);
}

int main() {
    Results *results;
    cudaMalloc(&results, sizeof *results);
    attempt(results, parent_bytes / 2, child_bytes);
    attempt(results, parent_bytes, child_bytes / 2);
    attempt(results, parent_bytes, child_bytes);
}
