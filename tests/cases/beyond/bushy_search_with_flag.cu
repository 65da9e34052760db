// Searches that read a flag, and so take turns. They are shallow, and must stay depth first to fit
// a small arena.
// env: BROOD_ARENA_RECORDS=8192
// cpu-only
#include <cstdio>

__device__ volatile int is_found;
__device__ unsigned leaves, refused;

template <int fan, int threads> __global__ void search(int depth) {
    if (is_found || threadIdx.x) return;
    if (!depth) atomicAdd(&leaves, 1);
#pragma unroll
    for (int i = 0; depth && i < fan; i++) {
        search<fan, threads><<<1, threads, 0, cudaStreamFireAndForget>>>(depth - 1);
        if (cudaGetLastError()) atomicAdd(&refused, 1);
    }
}

template <int fan, int threads> void run(const char *name, int depth) {
    unsigned seen = 0, missed;
    cudaMemcpyToSymbol(leaves, &seen, sizeof seen);
    search<fan, threads><<<1, threads>>>(depth);
    cudaMemcpyFromSymbol(&seen, leaves, sizeof seen);
    cudaMemcpyFromSymbol(&missed, refused, sizeof missed);
    printf("%s: leaves %u, refused %u\n", name, seen, missed);
}

int main() {
    run<2, 1>("single threads", 16);
    run<16, 2>("blocks", 4);
}
