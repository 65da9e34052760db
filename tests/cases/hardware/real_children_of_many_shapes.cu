// Children that need real grids, each with its own number of threads and of shared bytes. They see
// those, and no further thread runs or takes part in a barrier.
#include <cstdio>

constexpr unsigned PARENTS = 200;

__host__ __device__ unsigned threads_of(unsigned id) { return 33 + id * 7 % 100; }
__host__ __device__ unsigned rows_of(unsigned id) { return id % 10 ? 1 : 2; }

template <bool Measures> __global__ void reverse(unsigned *sum) {
    extern __shared__ unsigned values[];
    unsigned threads = blockDim.x * blockDim.y, thread = threadIdx.y * blockDim.x + threadIdx.x;
    if (thread < 32) asm volatile("bar.sync 1, 32;"); // which needs a real grid
    values[thread] = thread * thread;
    unsigned present = __syncthreads_count(true), bytes = threads * sizeof *values;
    if (Measures) asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    atomicAdd(sum, values[threads - 1 - thread] * thread + present + bytes + blockDim.x);
}

template <bool Measures> __global__ void parent(unsigned *sums) {
    unsigned id = threadIdx.x;
    dim3 block(threads_of(id), rows_of(id));
    reverse<Measures>
        <<<1, block, block.x * block.y * sizeof *sums, cudaStreamFireAndForget>>>(sums + id);
}

template <bool Measures> void check(unsigned parents) {
    unsigned seen[PARENTS] = {}, *sums, wrong = 0;
    cudaMalloc(&sums, sizeof seen);
    cudaMemset(sums, 0, sizeof seen);
    parent<Measures><<<1, parents>>>(sums);
    cudaError_t status = cudaMemcpy(seen, sums, sizeof seen, cudaMemcpyDeviceToHost);
    cudaFree(sums);
    for (unsigned id = 0; id < parents; id++) {
        unsigned threads = threads_of(id) * rows_of(id), expected = 0;
        for (unsigned i = 0, other = threads - 1; i < threads; i++, other--)
            expected += other * other * i + 5 * threads + threads_of(id);
        wrong += seen[id] != expected;
    }
    printf("%u children: %s, %u wrong\n", parents, cudaGetErrorName(status), wrong);
}

int main() {
    check<false>(PARENTS);
    check<false>(40);
    check<true>(PARENTS);
}
