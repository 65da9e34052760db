// Long grids of one shape in a stream, from kernels whose blocks are shared out in different ways.
// Each must run every block once, whichever came before it.
#include <cstdio>
#include <vector>

constexpr int BLOCK = 256, BLOCKS_PER_PROCESSOR = 26;
enum Kind { BRIEF, CHAINED_LOADS, COUNTED_LOOP, LOOP_ON_DATA };
constexpr int ORDER[] = {0, 0, 3, 0, 1, 1, 0, 2, 2, 0, 3, 3, 2, 3, 1, 3};
constexpr int STEPS = sizeof ORDER / sizeof *ORDER;

__device__ int zeros[1];

template <Kind kind> __global__ void advance(unsigned *cells, const int *zero) {
    unsigned i = blockIdx.x * BLOCK + threadIdx.x, added = kind + 1;
    if (kind == CHAINED_LOADS) added += zero[zero[zero[0]]];
#pragma unroll 1
    for (int k = 0; k < (kind == COUNTED_LOOP ? 2 : kind == LOOP_ON_DATA ? *zero : 0); k++) added *= 5;
    cells[i] = cells[i] * 3 + added;
}

__global__ void drive(unsigned *cells, int blocks, unsigned long long order) {
    for (int step = 0; step < STEPS; step++, order /= 4) {
        if (order % 4 == BRIEF) advance<BRIEF><<<blocks, BLOCK>>>(cells, zeros);
        if (order % 4 == CHAINED_LOADS) advance<CHAINED_LOADS><<<blocks, BLOCK>>>(cells, zeros);
        if (order % 4 == COUNTED_LOOP) advance<COUNTED_LOOP><<<blocks, BLOCK>>>(cells, zeros);
        if (order % 4 == LOOP_ON_DATA) advance<LOOP_ON_DATA><<<blocks, BLOCK>>>(cells, zeros);
    }
}

int main() {
    int processors, right = 0;
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
    std::vector<unsigned> seen(processors * BLOCKS_PER_PROCESSOR * BLOCK);
    unsigned *cells, expected = 0;
    unsigned long long order = 0;
    for (int step = 0; step < STEPS; step++) {
        order |= (unsigned long long)ORDER[step] << 2 * step;
        expected = expected * 3 + (ORDER[step] + 1) * (ORDER[step] == COUNTED_LOOP ? 25 : 1);
    }
    cudaMalloc(&cells, seen.size() * sizeof *cells);
    cudaMemset(cells, 0, seen.size() * sizeof *cells);
    drive<<<1, 1>>>(cells, seen.size() / BLOCK, order);
    cudaError_t status =
        cudaMemcpy(seen.data(), cells, seen.size() * sizeof *cells, cudaMemcpyDeviceToHost);
    cudaFree(cells);
    for (unsigned cell : seen) right += cell == expected;
    printf("%zu cells are wrong, error %d\n", seen.size() - right, status);
}
