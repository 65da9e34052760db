// Wide grids in one stream, over several rounds of a tail-launched driver. Each reads what other
// blocks of the one before wrote, whether its shape is the same or differs in one respect.
#include <cstdio>
#include <vector>

constexpr int CELLS = 4096, ROUNDS = 3, STEPS = 14;

struct Shape {
    unsigned grid_x, grid_y, block_x, block_y, grid_z = 1;
};

__host__ __device__ Shape shape_of(int step) {
    const Shape shapes[STEPS] = {
        {12, 1, 64, 1},   {12, 1, 64, 1},    {12, 1, 32, 2}, {12, 1, 40, 1}, {6, 2, 64, 1},
        {6, 2, 64, 1},    {2, 6, 64, 1},     {9, 1, 64, 1},  {40, 1, 64, 1}, {40, 1, 64, 1},
        {5, 3, 64, 1, 3}, {1, 2, 64, 1, 20}, {12, 1, 96, 1}, {12, 1, 64, 1}};
    return shapes[step];
}

__host__ __device__ unsigned next(const unsigned *from, unsigned cell, unsigned block_y, int step) {
    return from[cell] * 3 + from[(cell * 7 + 100) % CELLS] + block_y + step;
}

template <bool Meets> __global__ void advance(const unsigned *from, unsigned *to, int step) {
    unsigned threads = blockDim.x * blockDim.y, row = blockIdx.z * gridDim.y + blockIdx.y;
    unsigned block = row * gridDim.x + blockIdx.x;
    unsigned cell = block * threads + threadIdx.y * blockDim.x + threadIdx.x;
    if (Meets) __syncthreads();
    to[cell] += next(from, cell, row, step);
}

__global__ void drive(unsigned *cells, int round) {
    for (int step = 0; step < STEPS; step++) {
        Shape shape = shape_of(step);
        dim3 grid(shape.grid_x, shape.grid_y, shape.grid_z), block(shape.block_x, shape.block_y);
        unsigned *from = cells + step % 2 * CELLS, *to = cells + (step + 1) % 2 * CELLS;
        if ((step + round) % 3) advance<false><<<grid, block>>>(from, to, step);
        else advance<true><<<grid, block>>>(from, to, step);
    }
    if (round + 1 < ROUNDS) drive<<<1, 1, 0, cudaStreamTailLaunch>>>(cells, round + 1);
}

int main() {
    std::vector<unsigned> expected(2 * CELLS), seen(2 * CELLS);
    for (int i = 0; i < CELLS; i++) expected[i] = i * i;
    unsigned *cells;
    cudaMalloc(&cells, seen.size() * sizeof *cells);
    cudaMemcpy(cells, expected.data(), seen.size() * sizeof *cells, cudaMemcpyHostToDevice);
    drive<<<1, 1>>>(cells, 0);
    cudaError_t status =
        cudaMemcpy(seen.data(), cells, seen.size() * sizeof *cells, cudaMemcpyDeviceToHost);
    cudaFree(cells);

    for (int turn = 0; turn < ROUNDS * STEPS; turn++) {
        int step = turn % STEPS;
        Shape shape = shape_of(step);
        unsigned row = shape.grid_x * shape.block_x * shape.block_y;
        for (unsigned cell = 0; cell < row * shape.grid_y * shape.grid_z; cell++)
            expected[(step + 1) % 2 * CELLS + cell] +=
                next(&expected[step % 2 * CELLS], cell, cell / row, step);
    }
    printf("%s, error %d\n", seen == expected ? "right" : "WRONG", status);
}
