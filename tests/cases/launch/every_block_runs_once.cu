// Long grids of brief blocks, in many shapes: alone, in a stream, and after grids whose blocks have
// another size. Every thread of each must run once, also where a grid is as deep as it can be.
// env: BROOD_CPU_MULTIPROCESSORS=6
#include <cstdio>
#include <vector>

struct Shape {
    unsigned grid[3], block[2];
};

constexpr Shape SHAPES[] = {{{1100, 1, 1}, {64, 1}}, {{7, 13, 17}, {32, 1}}, {{1, 700, 2}, {32, 3}},
                            {{33, 1, 40}, {20, 2}},  {{3, 50, 1}, {32, 8}},  {{1100, 1, 1}, {64, 1}}};
constexpr int COUNT = sizeof SHAPES / sizeof *SHAPES;
constexpr unsigned DEEPEST = 65535, MOST_THREADS = 134400;

__constant__ Shape shapes[COUNT];

// Blocks that store 16 bytes a thread are claimed one by one.
template <typename Cell> __global__ void visit(Cell *cells) {
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    Cell *own = &cells[(block * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x], cell = *own;
    cell.x++;
    if constexpr (sizeof cell == 16) cell.y++, cell.z++, cell.w++;
    *own = cell;
}

template <typename Cell> __device__ void launch(Shape shape, Cell *cells, cudaStream_t stream) {
    dim3 grid(shape.grid[0], shape.grid[1], shape.grid[2]), block(shape.block[0], shape.block[1]);
    visit<<<grid, block, 0, stream>>>(cells);
}

template <typename Cell> __global__ void launch_in_a_row(Cell *cells) {
    for (Shape shape : shapes) launch(shape, cells, nullptr);
}

template <typename Cell> __global__ void launch_alone(Cell *cells, int index) {
    launch(shapes[index], cells, cudaStreamFireAndForget);
}

__global__ void visit_by_block(uint4 *cells) {
    if (threadIdx.x) return;
    uint4 cell = cells[blockIdx.z];
    cells[blockIdx.z] = {cell.x + 1, cell.y + 1, cell.z + 1, cell.w + 1};
}

__global__ void launch_deepest(uint4 *cells, int count) {
    for (int i = 0; i < count; i++) visit_by_block<<<dim3(1, 1, DEEPEST), 32>>>(cells);
}

template <typename Cell, typename Launch, typename Visits>
void check(const char *name, Launch launch, Visits visits) {
    std::vector<Cell> seen(MOST_THREADS);
    Cell *cells;
    cudaMalloc(&cells, MOST_THREADS * sizeof(Cell));
    cudaMemset(cells, 0, MOST_THREADS * sizeof(Cell));
    launch(cells);
    cudaError_t status =
        cudaMemcpy(seen.data(), cells, MOST_THREADS * sizeof(Cell), cudaMemcpyDeviceToHost);
    cudaFree(cells);
    unsigned wrong = 0;
    for (unsigned i = 0; i < MOST_THREADS; i++) wrong += seen[i].x != visits(i);
    printf("%s, %zu bytes: %u wrong, error %d\n", name, sizeof(Cell), wrong, status);
}

unsigned grids_that_reach(unsigned thread) {
    unsigned count = 0;
    for (auto [grid, block] : SHAPES)
        count += thread < grid[0] * grid[1] * grid[2] * block[0] * block[1];
    return count;
}

template <typename Cell> void check_shapes() {
    check<Cell>("in a row", [](Cell *cells) { launch_in_a_row<<<1, 1>>>(cells); }, grids_that_reach);
    auto each_alone = [](Cell *cells) {
        for (int i = 0; i < COUNT; i++) launch_alone<<<1, 1>>>(cells, i);
    };
    check<Cell>("alone", each_alone, grids_that_reach);
}

int main() {
    cudaMemcpyToSymbol(shapes, SHAPES, sizeof shapes);
    check_shapes<uint1>();
    check_shapes<uint4>();
    check<uint4>(
        "deepest", [](uint4 *cells) { launch_deepest<<<1, 1>>>(cells, 2); },
        [](unsigned i) { return i < DEEPEST ? 2u : 0; });
}
