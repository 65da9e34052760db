// In one stream, runs of narrow grids of several lengths stand between wide ones. Each grid reads
// what other blocks of the one before wrote, and the last of the stream is a narrow one.
#include <cstdio>
#include <vector>

constexpr int THREADS = 64, WIDE = 24, CELLS = WIDE * THREADS, STEPS = 90;

__host__ __device__ unsigned blocks_of(int step) {
    return step == 0 || step == 2 || step == 7 || step == 80 ? WIDE : 1 + step % 3;
}

__host__ __device__ unsigned next(const unsigned *from, unsigned cell, int step) {
    return from[cell] * 3 + from[(cell + 100) % (3 * THREADS)] + from[CELLS - 1 - cell] + step;
}

__global__ void advance(const unsigned *from, unsigned *to, int step) {
    unsigned cell = blockIdx.x * THREADS + threadIdx.x;
    to[cell] += next(from, cell, step);
}

__global__ void drive(unsigned *cells) {
    for (int step = 0; step < STEPS; step++)
        advance<<<blocks_of(step), THREADS>>>(cells + step % 2 * CELLS,
                                              cells + (step + 1) % 2 * CELLS, step);
}

int main() {
    std::vector<unsigned> expected(2 * CELLS), seen(2 * CELLS);
    for (int i = 0; i < CELLS; i++) expected[i] = i * i;
    unsigned *cells;
    cudaMalloc(&cells, seen.size() * sizeof *cells);
    cudaMemcpy(cells, expected.data(), seen.size() * sizeof *cells, cudaMemcpyHostToDevice);
    drive<<<1, 1>>>(cells);
    cudaError_t status =
        cudaMemcpy(seen.data(), cells, seen.size() * sizeof *cells, cudaMemcpyDeviceToHost);
    cudaFree(cells);

    for (int step = 0; step < STEPS; step++)
        for (unsigned cell = 0; cell < blocks_of(step) * THREADS; cell++)
            expected[(step + 1) % 2 * CELLS + cell] += next(&expected[step % 2 * CELLS], cell, step);
    printf("%s, error %d\n", seen == expected ? "right" : "WRONG", status);
}
