// The lanes of a block each launch a wide grid into its stream, on slices that lie side by side or
// share one cell. Any order of the grids gives the same sums, but two at once on one cell do not.
// check: --ignore launch-race
#include <cstdio>

constexpr int LANES = 40, BLOCKS = 16, THREADS = 32, CELLS = BLOCKS * THREADS, ROW = 24;

__device__ unsigned cells[LANES * CELLS + 1], zeros[LANES * CELLS + 1];

__device__ int own_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void add_to_all(unsigned *slice) { slice[own_index()]++; }

__global__ void add_to_first(unsigned *slice, int count) {
    if (own_index() < count) slice[own_index()]++;
}

__global__ void add_in_strides(unsigned *slice, int count) {
#pragma unroll 1
    for (int i = own_index(); i < count; i += gridDim.x * blockDim.x) slice[i]++;
}

__global__ void add_backwards(size_t last) { cells[last - own_index()]++; }

struct Tile {
    int width, height;
    unsigned *corner;
};

__global__ void add_to_tile(Tile tile) {
    unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < tile.width && y < tile.height) tile.corner[y * tile.width + x]++;
}

__global__ void add_with_other(unsigned *slice, const unsigned *other) {
    slice[own_index()] += 1 + !other[own_index()] * zeros[own_index()];
}

__global__ void add_by_list(unsigned *slice, const unsigned *list) {
    slice[own_index() + list[own_index()]]++;
}

// `shared` is 1 for slices that share a cell.
__device__ unsigned *own_slice(int size, int shared) {
    return cells + threadIdx.x * (size - shared);
}

__global__ void all(int shared) { add_to_all<<<BLOCKS, THREADS>>>(own_slice(CELLS, shared)); }

__global__ void first(int shared) {
    add_to_first<<<BLOCKS + threadIdx.x % 2, THREADS>>>(own_slice(CELLS - 9, shared), CELLS - 9);
}

__global__ void strides(int shared) {
    add_in_strides<<<BLOCKS, 8>>>(own_slice(CELLS - 9, shared), CELLS - 9);
}

__global__ void backwards(int shared) {
    add_backwards<<<BLOCKS, THREADS, 0, cudaStreamTailLaunch>>>(own_slice(CELLS, shared) - cells +
                                                                CELLS - 1);
}

__global__ void tiles(int shared) {
    add_to_tile<<<dim3(4, 5), dim3(8, 4)>>>(Tile{ROW, 19, own_slice(ROW * 19, shared)});
}

__global__ void reads(int shared) {
    add_with_other<<<BLOCKS, THREADS>>>(own_slice(CELLS, 0),
                                        shared && threadIdx.x % 32 == 5 ? cells : zeros);
}

__global__ void from_child(int shared) { all<<<1, LANES>>>(shared); }

__global__ void listed(int shared) {
    add_by_list<<<BLOCKS, THREADS>>>(own_slice(CELLS, shared), zeros);
}

__global__ void add_slowly(unsigned *slice) {
    if (blockIdx.x >= BLOCKS)
        for (int i = 0; i < 300; i++) __nanosleep(100);
    slice[own_index()]++;
}

__global__ void double_second_half(unsigned *slice) { slice[CELLS + own_index()] *= 2; }

// Teams that have no block of the second grid are still at the first.
__global__ void uneven(int shared) {
    add_slowly<<<BLOCKS *(2 - threadIdx.x), THREADS>>>(own_slice(2 * CELLS, 0) + shared);
    __syncthreads();
    if (threadIdx.x == 0) double_second_half<<<BLOCKS, THREADS>>>(cells + shared);
}

__global__ void scale_and_add(unsigned *slice, unsigned term) {
    slice[own_index()] = slice[own_index()] * 3 + term;
}

// Each round must be over before the next takes up its slices in another order.
__global__ void rounds(int shared) {
    for (int round = 0; round < 3; round++) {
        int slice = (threadIdx.x + 7 * round) % blockDim.x;
        scale_and_add<<<BLOCKS, THREADS>>>(cells + slice * CELLS + shared, slice * round + 1);
        __syncthreads();
    }
}

static void run(const char *name, void (*parent)(int), int threads = LANES) {
    static unsigned seen[LANES * CELLS + 1];
    for (int shared = 0; shared < 2; shared++) {
        for (unsigned &cell : seen) cell = 0;
        cudaMemcpyToSymbol(cells, seen, sizeof seen);
        parent<<<1, threads>>>(shared);
        cudaError_t status = cudaMemcpyFromSymbol(seen, cells, sizeof seen);
        unsigned sum = 0;
        for (unsigned cell : seen) sum += cell;
        printf("%s %s: %u, error %d\n", name, shared ? "meet" : "apart", sum, status);
    }
}

int main() {
    run("whole grids", all);
    run("guarded grids", first);
    run("strided grids", strides);
    run("backward tails", backwards);
    run("tiles", tiles);
    run("reads", reads, 32);
    run("grandchildren", from_child, 1);
    run("listed cells", listed);
    run("uneven grids", uneven, 2);
    run("rounds", rounds, 37);
}
