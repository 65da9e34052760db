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

// Blocks that store 16 bytes a thread are claimed one by one. Those that meet leave some threads
// out, and every fifth of those that launch has a child make its first visit.
enum Kind { LOOSE, STORES_MUCH, MEETS, LAUNCHES, FLAT, PLANE };

__global__ void visit_one(uint4 *cell) { cell->x++; }

template <Kind Which> __global__ void visit(uint4 *cells) {
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
    uint4 *own = &cells[block * blockDim.x * blockDim.y + thread];
    if constexpr (Which == STORES_MUCH) {
        uint4 cell = *own;
        *own = {cell.x + 1, cell.y + 1, cell.z + 1, cell.w + 1};
    } else if constexpr (Which == MEETS) {
        __shared__ unsigned owner;
        if (thread == 19) owner = block;
        if (thread % 7 == block % 7 && thread > 19) return void(own->x++);
        __syncthreads();
        own->x += owner == block;
    } else if (Which == LAUNCHES && block % 5 == 3 && thread == block % 20) {
        visit_one<<<1, 1>>>(own);
    } else {
        own->x++;
    }
}

template <Kind Which> __device__ void launch(Shape shape, uint4 *cells, cudaStream_t stream) {
    dim3 grid(shape.grid[0], shape.grid[1], shape.grid[2]), block(shape.block[0], shape.block[1]);
    visit<Which><<<grid, block, 0, stream>>>(cells);
}

template <Kind Which> __global__ void launch_in_a_row(uint4 *cells) {
    for (Shape shape : shapes) launch<Which>(shape, cells, nullptr);
}

template <Kind Which> __global__ void launch_alone(uint4 *cells, int index) {
    launch<Which>(shapes[index], cells, cudaStreamFireAndForget);
}

// The compiler knows these to have one axis, and two.
__global__ void launch_flat(uint4 *cells, unsigned length) {
    for (unsigned threads = 32; threads <= 96; threads += 32) {
        visit<FLAT><<<length, threads>>>(cells);
        visit<PLANE><<<dim3(length / 100, 100), threads>>>(cells);
    }
}

__global__ void visit_by_block(uint4 *cells) {
    if (threadIdx.x) return;
    uint4 cell = cells[blockIdx.z];
    cells[blockIdx.z] = {cell.x + 1, cell.y + 1, cell.z + 1, cell.w + 1};
}

__global__ void launch_deepest(uint4 *cells, int count) {
    for (int i = 0; i < count; i++) visit_by_block<<<dim3(1, 1, DEEPEST), 32>>>(cells);
}

template <typename Launch, typename Visits>
void check(const char *name, Launch launch, Visits visits) {
    std::vector<uint4> seen(MOST_THREADS);
    uint4 *cells;
    cudaMalloc(&cells, MOST_THREADS * sizeof(uint4));
    cudaMemset(cells, 0, MOST_THREADS * sizeof(uint4));
    launch(cells);
    cudaError_t status =
        cudaMemcpy(seen.data(), cells, MOST_THREADS * sizeof(uint4), cudaMemcpyDeviceToHost);
    cudaFree(cells);
    unsigned wrong = 0;
    for (unsigned i = 0; i < MOST_THREADS; i++) wrong += seen[i].x != visits(i);
    printf("%s: %u wrong, error %d\n", name, wrong, status);
}

unsigned grids_that_reach(unsigned thread) {
    unsigned count = 0;
    for (auto [grid, block] : SHAPES)
        count += thread < grid[0] * grid[1] * grid[2] * block[0] * block[1];
    return count;
}

template <Kind Which> void check_shapes() {
    printf("kind %d\n", Which);
    check("in a row", [](uint4 *cells) { launch_in_a_row<Which><<<1, 1>>>(cells); }, grids_that_reach);
    auto each_alone = [](uint4 *cells) {
        for (int i = 0; i < COUNT; i++) launch_alone<Which><<<1, 1>>>(cells, i);
    };
    check("alone", each_alone, grids_that_reach);
}

int main() {
    cudaMemcpyToSymbol(shapes, SHAPES, sizeof shapes);
    check_shapes<LOOSE>();
    check_shapes<STORES_MUCH>();
    check_shapes<MEETS>();
    check_shapes<LAUNCHES>();
    check(
        "fewer axes", [](uint4 *cells) { launch_flat<<<1, 1>>>(cells, 1300); },
        [](unsigned i) { return i < 1300 * 96 ? 6 - i / (1300 * 32) * 2 : 0; });
    check(
        "deepest", [](uint4 *cells) { launch_deepest<<<1, 1>>>(cells, 2); },
        [](unsigned i) { return i < DEEPEST ? 2u : 0; });
}
