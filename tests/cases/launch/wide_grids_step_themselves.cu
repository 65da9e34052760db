// One thread of a wide grid launches what follows it, in all the ways that a program may. Each grid
// reads what other blocks of the one before wrote.
#include <cstdio>
#include <vector>

constexpr unsigned CELLS = 8192;
constexpr unsigned BLOCKS[] = {12, 12, 12, 100, 100, 1, 1, 30, 3, 12, 128, 12, 1};
constexpr unsigned STEPS = sizeof BLOCKS / sizeof *BLOCKS;

__constant__ unsigned blocks_of[STEPS];

enum Way {
    ITSELF,      // tail-launches its next step
    MEETS,       // the same, with shared memory and from its last block
    OTHER_SIZES, // the same, with another block size at each step
    WITH_LEAF,   // tail-launches a leaf, and then the step after that
    IN_PAIRS,    // tail-launches two steps, of which the first launches a leaf as its own tail
    BY_DRIVER,   // tail-launches one thread, which launches the next step
};

__host__ __device__ constexpr unsigned threads_of(Way way, unsigned step) {
    return way == OTHER_SIZES ? 20 + step * 7 % 45 : 64;
}

__host__ __device__ unsigned mixed(const unsigned *cells, unsigned step, unsigned cell) {
    const unsigned *from = cells + step % 2 * CELLS;
    return from[cell] * 3 + from[(cell * 7 + 100) % CELLS] + step;
}

__device__ unsigned own_cell() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ void add(unsigned *cells, unsigned step, unsigned value) {
    cells[(step + 1) % 2 * CELLS + own_cell()] += value;
}

template <Way way> __global__ void leaf(unsigned *cells, unsigned step) {
    add(cells, step, mixed(cells, step, own_cell()));
}

template <Way way> __global__ void advance(unsigned *cells, unsigned step, bool is_last);

template <Way way>
__device__ void launch_step(unsigned *cells, unsigned step, bool is_last, cudaStream_t stream) {
    if (step < STEPS)
        advance<way><<<blocks_of[step], threads_of(way, step), 0, stream>>>(cells, step, is_last);
}

template <Way way> __global__ void drive(unsigned *cells, unsigned step) {
    launch_step<way>(cells, step, true, nullptr);
}

template <Way way> __global__ void advance(unsigned *cells, unsigned step, bool is_last) {
    unsigned value = mixed(cells, step, own_cell());
    if constexpr (way == MEETS) {
        __shared__ unsigned values[64];
        values[63 - threadIdx.x] = value;
        __syncthreads();
        value = values[63 - threadIdx.x];
    }
    add(cells, step, value);
    if (own_cell() != (way == MEETS ? gridDim.x * blockDim.x - 1 : 0) || ++step == STEPS) return;
    cudaStream_t tail = cudaStreamTailLaunch;
    if constexpr (way == BY_DRIVER) {
        drive<way><<<1, 1, 0, tail>>>(cells, step);
    } else if (way == IN_PAIRS && is_last) {
        launch_step<way>(cells, step, false, tail);
        launch_step<way>(cells, step + 2, true, tail);
    } else {
        if constexpr (way == WITH_LEAF || way == IN_PAIRS)
            leaf<way><<<blocks_of[step], 64, 0, tail>>>(cells, step), step++;
        if (is_last) launch_step<way>(cells, step, true, tail);
    }
}

template <Way way> void run(const char *name) {
    std::vector<unsigned> expected(2 * CELLS), seen(2 * CELLS);
    for (unsigned i = 0; i < CELLS; i++) expected[i] = i * i;
    unsigned *cells;
    size_t bytes = seen.size() * sizeof *cells;
    cudaMalloc(&cells, bytes);
    cudaMemcpy(cells, expected.data(), bytes, cudaMemcpyHostToDevice);
    drive<way><<<1, 1>>>(cells, 0);
    cudaError_t status = cudaMemcpy(seen.data(), cells, bytes, cudaMemcpyDeviceToHost);
    cudaFree(cells);
    for (unsigned step = 0; step < STEPS; step++)
        for (unsigned cell = 0; cell < BLOCKS[step] * threads_of(way, step); cell++)
            expected[(step + 1) % 2 * CELLS + cell] += mixed(expected.data(), step, cell);
    printf("%s: %s, error %d\n", name, seen == expected ? "right" : "WRONG", status);
}

int main() {
    cudaMemcpyToSymbol(blocks_of, BLOCKS, sizeof blocks_of);
    run<ITSELF>("itself");
    run<MEETS>("meets");
    run<OTHER_SIZES>("other sizes");
    run<WITH_LEAF>("with a leaf");
    run<IN_PAIRS>("in pairs");
    run<BY_DRIVER>("by a driver");
}
