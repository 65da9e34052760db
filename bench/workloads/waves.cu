// Waves on a pond with absorbing banks, and their energy at every step. It stands for simulations
// whose kernels each have a block size of their own: tiles, small borders and a reduction.
//
// nested: a one-thread driver queues the six kernels of every step on a stream that it creates.
// flat:   the host queues the same kernels.
#include "harness.h"
#include "launched.h"

constexpr int TILE = 16, BANK_BLOCK = 64, SUM_BLOCK = 256, CELLS_PER_THREAD = 8;

// Heights are whole numbers, so that the host gets the same ones.
__host__ __device__ inline int next_height(int now, int before, int around) {
    return (2 * now - before + ((around - 4 * now) >> 2)) * 255 >> 8;
}

__host__ __device__ inline void absorb(int *pond, int side, int bank, int along) {
    int across = bank % 2 ? side - 1 : 0, inward = bank % 2 ? -1 : 1;
    int *cell = bank < 2 ? pond + across * side + along : pond + along * side + across;
    *cell = cell[bank < 2 ? inward * side : inward] >> 1;
}

// `other` holds the step before, and gets the next.
__global__ void advance(const int *now, int *other, int side) {
    __shared__ int tile[TILE + 2][TILE + 2];
    int x = 1 + threadIdx.x, y = 1 + threadIdx.y;
    int i = (blockIdx.y * TILE + y) * side + blockIdx.x * TILE + x, before = other[i];
    tile[y][x] = now[i];
    if (x == 1) tile[y][0] = now[i - 1];
    if (x == TILE) tile[y][TILE + 1] = now[i + 1];
    if (y == 1) tile[0][x] = now[i - side];
    if (y == TILE) tile[TILE + 1][x] = now[i + side];
    __syncthreads();
    int around = tile[y][x - 1] + tile[y][x + 1] + tile[y - 1][x] + tile[y + 1][x];
    other[i] = next_height(tile[y][x], before, around);
}

__global__ void absorb_at_bank(int *pond, int side, int bank) {
    absorb(pond, side, bank, 1 + blockIdx.x * BANK_BLOCK + threadIdx.x);
}

__global__ void add_energy(const int *pond, int cells, unsigned *energy) {
    __shared__ unsigned of_warps[SUM_BLOCK / 32];
    unsigned sum = 0;
    for (int i = blockIdx.x * SUM_BLOCK + threadIdx.x; i < cells; i += gridDim.x * SUM_BLOCK)
        sum += abs(pond[i]);
    for (int distance = 16; distance; distance /= 2)
        sum += __shfl_down_sync(ALL_LANES, sum, distance);
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x != 0) return;
    for (int warp = 1; warp < SUM_BLOCK / 32; warp++) sum += of_warps[warp];
    atomicAdd(energy, sum);
}

__host__ __device__ inline void queue_steps(int *ponds, int side, int steps, unsigned *energies,
                                            cudaStream_t stream) {
    int cells = side * side, tiles = (side - 2) / TILE;
    for (int step = 0; step < steps; step++) {
        int *now = ponds + step % 2 * cells, *other = ponds + (step + 1) % 2 * cells;
        advance<<<dim3(tiles, tiles), dim3(TILE, TILE), 0, stream>>>(now, other, side);
        launched();
        for (int bank = 0; bank < 4; bank++) {
            absorb_at_bank<<<(side - 2) / BANK_BLOCK, BANK_BLOCK, 0, stream>>>(other, side, bank);
            launched();
        }
        add_energy<<<ceil_div(cells, SUM_BLOCK * CELLS_PER_THREAD), SUM_BLOCK, 0, stream>>>(
            other, cells, energies + step);
        launched();
    }
}

__global__ void drive(int *ponds, int side, int steps, unsigned *energies) {
    cudaStream_t stream;
    check_on_device(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    queue_steps(ponds, side, steps, energies, stream);
    check_on_device(cudaStreamDestroy(stream));
}

int main(int argc, char **argv) {
    Options options = parse_options("waves", argc, argv);
    int side = options.small ? 66 : 2050, steps = options.small ? 3 : 60, cells = side * side;
    std::vector<int> start(2 * cells);
    Random random(34);
    for (int i = 0; i < cells; i++) start[i] = start[cells + i] = random.below(1 << 12);
    reserve_launches(options, 6 * steps);

    int *ponds = device_array<int>(2 * cells);
    unsigned *energies = device_array<unsigned>(steps);
    auto reset = [&] { copy_to_device(ponds, start), fill_bytes(energies, 0, steps); };
    float time_us = measure(options, reset, [&] {
        if (options.nested) drive<<<1, 1>>>(ponds, side, steps, energies);
        else queue_steps(ponds, side, steps, energies, nullptr);
    });

    std::vector<unsigned> expected(steps);
    for (int step = 0; step < steps; step++) {
        int *now = &start[step % 2 * cells], *other = &start[(step + 1) % 2 * cells];
        parallel_for(side - 2, [&](int row) {
            for (int i = (row + 1) * side + 1; i < (row + 2) * side - 1; i++)
                other[i] = next_height(now[i], other[i],
                                       now[i - 1] + now[i + 1] + now[i - side] + now[i + side]);
        });
        for (int bank = 0; bank < 4; bank++)
            for (int along = 1; along < side - 1; along++) absorb(other, side, bank, along);
        for (int i = 0; i < cells; i++) expected[step] += abs(other[i]);
    }
    bool correct = download(ponds, 2 * cells) == start && download(energies, steps) == expected;
    return report(options, time_us, 6 * steps, correct);
}
