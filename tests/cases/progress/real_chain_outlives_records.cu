// env: BROOD_ARENA_RECORDS=4096
// A grid in the middle of a stream of real grids gets its own size of shared memory, though the
// tree has used all its records again between that grid's launch and its start.
#include <cstdio>

constexpr int TURNS = 700, BYTES = 1024;

__device__ unsigned is_churned, seen_bytes;

__global__ void await_churn() {
    asm volatile("bar.sync 1, 32;");
    while (!*(volatile unsigned *)&is_churned) {
    }
}

__global__ void __launch_bounds__(32) measure(bool keeps) {
    extern __shared__ unsigned words[];
    asm volatile("mov.u32 %0, %%dynamic_smem_size;" : "=r"(words[threadIdx.x]));
    asm volatile("bar.sync 1, 32;");
    if (keeps && threadIdx.x == 0) seen_bytes = words[1];
}

__global__ void do_nothing() {}

__global__ void churn(int turns) {
    do_nothing<<<1, 1, 0, cudaStreamFireAndForget>>>();
    if (threadIdx.x != 0) return;
    if (turns) churn<<<1, 12, 0, cudaStreamTailLaunch>>>(turns - 1);
    else atomicExch(&is_churned, true);
}

__global__ void parent() {
    await_churn<<<1, 32>>>();
    measure<<<1, 32, BYTES>>>(true);
    measure<<<1, 32, 2 * BYTES>>>(false);
    churn<<<1, 12, 0, cudaStreamFireAndForget>>>(TURNS);
}

int main() {
    parent<<<1, 1>>>();
    unsigned bytes;
    cudaError_t status = cudaMemcpyFromSymbol(&bytes, seen_bytes, sizeof bytes);
    printf("%u bytes, error %d\n", bytes, status);
}
