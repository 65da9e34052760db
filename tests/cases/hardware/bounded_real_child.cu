// Children with launch bounds that need real grids. They see the shared memory that they were given,
// their bounds still refuse a larger block, and the runtime still reports those bounds.
#include <cstdio>

constexpr int threads = 160, blocks = 7, words = 1088, extra = 40;

__device__ void meet() { asm volatile("bar.sync 1, %0;" ::"n"(threads) : "memory"); }

template <bool Measures> __global__ void __launch_bounds__(threads) reverse(unsigned *sums) {
    __shared__ unsigned fixed[words];
    extern __shared__ unsigned given[];
    for (unsigned i = threadIdx.x; i < words; i += threads) fixed[i] = i + blockIdx.x;
    if (threadIdx.x < extra) given[threadIdx.x] = threadIdx.x;
    meet();
    unsigned bytes = extra * sizeof *given;
    if (Measures) asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    atomicAdd(sums + Measures, fixed[words - 1 - threadIdx.x] + given[threadIdx.x % extra] + bytes);
}

__global__ void parent(unsigned *results) {
    reverse<false><<<blocks, threads, extra * sizeof(unsigned)>>>(results);
    reverse<true><<<blocks, threads, extra * sizeof(unsigned)>>>(results);
    reverse<false><<<1, threads + 32, extra * sizeof(unsigned)>>>(results);
    results[2] = cudaGetLastError();
    cudaFuncAttributes has;
    cudaFuncGetAttributes(&has, reverse<false>);
    results[3] = has.maxThreadsPerBlock;
}

int main() {
    unsigned seen[4] = {}, *results;
    cudaMalloc(&results, sizeof seen);
    cudaMemset(results, 0, sizeof seen);
    parent<<<1, 1>>>(results);
    cudaError_t status = cudaMemcpy(seen, results, sizeof seen, cudaMemcpyDeviceToHost);
    cudaFree(results);
    printf("sums %u %u, refusal %u, bound %u, error %d\n", seen[0], seen[1], seen[2], seen[3], status);
}
