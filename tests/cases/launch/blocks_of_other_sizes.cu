// A stream of wide grids with small ones between them, whose blocks are smaller or larger. Each
// reads what other blocks of the one before wrote.
#include <cstdio>
#include <vector>

constexpr unsigned CELLS = 8192, ROUNDS = 2;

enum Kind { LOOSE, FIXED_LOOSE, MEETS, FIXED_MEETS, LOOPS, LONE };

struct Step {
    Kind kind;
    unsigned blocks, threads;
};

constexpr Step STEPS[] = {
    {LOOSE, 24, 128},     {LOOSE, 3, 64},        {MEETS, 5, 40},   {LOOSE, 24, 128},
    {FIXED_LOOSE, 2, 256}, {FIXED_LOOSE, 2, 256}, {LOOSE, 2, 128},  {FIXED_MEETS, 7, 96},
    {LONE, 1, 64},        {LOOSE, 1, 500},       {LOOSE, 40, 32},  {LOOPS, 4, 70},
    {LOOPS, 9, 20},       {LOOSE, 24, 128},      {LOOSE, 2, 160},  {LOOSE, 12, 96},
    {MEETS, 3, 64},       {LOOSE, 12, 96},       {MEETS, 2, 192},  {LOOSE, 10, 64},
    {LOOSE, 14, 256},     {FIXED_LOOSE, 9, 256}, {LONE, 1, 64},    {MEETS, 14, 224},
    {MEETS, 120, 64},     {MEETS, 120, 64},      {LOOPS, 110, 50}, {LOOPS, 201, 32},
    {LOOSE, 8, 1024},     {MEETS, 30, 256},      {LOOSE, 250, 7},  {LOOPS, 40, 200}};
constexpr int STEP_COUNT = sizeof STEPS / sizeof *STEPS;

__constant__ Step steps[STEP_COUNT];

__host__ __device__ unsigned mixed(const unsigned *from, unsigned cell) {
    return from[cell] * 3 + from[(cell * 7 + 100) % CELLS] + cell;
}

// All kinds give a thread the value of the one at the other end of its block.
template <Kind Which> __global__ void advance(const unsigned *from, unsigned *to) {
    unsigned first = blockIdx.x * blockDim.x, other = blockDim.x - 1 - threadIdx.x;
    if constexpr (Which == LOOSE || Which == FIXED_LOOSE) {
        to[first + threadIdx.x] += mixed(from, first + other);
    } else {
        __shared__ unsigned values[256];
        unsigned value = mixed(from, first + threadIdx.x), swaps = Which == LOOPS ? gridDim.x | 1 : 1;
        for (; swaps; swaps--) {
            values[threadIdx.x] = value;
            __syncthreads();
            value = values[other];
            __syncthreads();
        }
        to[first + threadIdx.x] += value;
    }
}

__global__ void drive(unsigned *cells, unsigned round) {
    for (int i = 0; i < STEP_COUNT; i++) {
        auto [kind, blocks, threads] = steps[i];
        unsigned *from = cells + i % 2 * CELLS, *to = cells + (i + 1) % 2 * CELLS;
        if (kind == LOOSE) advance<LOOSE><<<blocks, threads>>>(from, to);
        if (kind == FIXED_LOOSE) advance<FIXED_LOOSE><<<blocks, 256>>>(from, to);
        if (kind == MEETS) advance<MEETS><<<blocks, threads>>>(from, to);
        if (kind == FIXED_MEETS) advance<FIXED_MEETS><<<blocks, 96>>>(from, to);
        if (kind == LOOPS) advance<LOOPS><<<blocks, threads>>>(from, to);
        if (kind == LONE) advance<LONE><<<1, 64>>>(from, to);
    }
    if (round + 1 < ROUNDS) drive<<<1, 1, 0, cudaStreamTailLaunch>>>(cells, round + 1);
}

int main() {
    std::vector<unsigned> expected(2 * CELLS), seen(2 * CELLS);
    for (unsigned i = 0; i < CELLS; i++) expected[i] = i * i;
    unsigned *cells;
    cudaMalloc(&cells, seen.size() * sizeof *cells);
    cudaMemcpy(cells, expected.data(), seen.size() * sizeof *cells, cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(steps, STEPS, sizeof steps);
    drive<<<1, 1>>>(cells, 0);
    cudaError_t status =
        cudaMemcpy(seen.data(), cells, seen.size() * sizeof *cells, cudaMemcpyDeviceToHost);
    cudaFree(cells);

    for (unsigned turn = 0; turn < ROUNDS * STEP_COUNT; turn++) {
        unsigned i = turn % STEP_COUNT, threads = STEPS[i].threads;
        for (unsigned cell = 0; cell < STEPS[i].blocks * threads; cell++)
            expected[(i + 1) % 2 * CELLS + cell] += mixed(
                &expected[i % 2 * CELLS], cell / threads * threads + threads - 1 - cell % threads);
    }
    printf("%s, error %d\n", seen == expected ? "right" : "WRONG", status);
}
