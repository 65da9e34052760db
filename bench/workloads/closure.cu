// Shortest paths between all pairs, by Floyd and Warshall's algorithm in tiles. It stands for
// blocked elimination with light kernels, whose every phase has a grid and a block of its own.
//
// nested: a one-thread kernel queues a round's three phases, and tail-launches the next round.
// flat:   the host queues the same phases.
#include "harness.h"
#include "launched.h"

constexpr int TILE = 32, FAR = 1 << 28;

struct Distances {
    int tiles;
    int *cells;
    __device__ int &at(int tile_y, int tile_x, int y, int x) const {
        return cells[(tile_y * TILE + y) * tiles * TILE + tile_x * TILE + x];
    }
};

__global__ void close_pivot(Distances d, int round) {
    __shared__ int own[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    own[y][x] = d.at(round, round, y, x);
    for (int k = 0; k < TILE; k++) {
        __syncthreads();
        int through = own[y][k] + own[k][x];
        if (through < own[y][x]) own[y][x] = through;
    }
    d.at(round, round, y, x) = own[y][x];
}

// The tile in this place goes by way of the pivot's row and column. A thread has every
// blockDim.y-th row of it.
__device__ inline void relax_tile(Distances d, int round, int tile_y, int tile_x) {
    __shared__ int to_pivot[TILE][TILE], from_pivot[TILE][TILE];
    int x = threadIdx.x;
    for (int y = threadIdx.y; y < TILE; y += blockDim.y) {
        to_pivot[y][x] = d.at(tile_y, round, y, x);
        from_pivot[y][x] = d.at(round, tile_x, y, x);
    }
    __syncthreads();
    for (int y = threadIdx.y; y < TILE; y += blockDim.y) {
        int best = d.at(tile_y, tile_x, y, x);
        for (int k = 0; k < TILE; k++) best = min(best, to_pivot[y][k] + from_pivot[k][x]);
        d.at(tile_y, tile_x, y, x) = best;
    }
}

__device__ inline int skipping(int round, int index) { return index + (index >= round); }

__global__ void relax_cross(Distances d, int round) {
    int other = skipping(round, blockIdx.x);
    relax_tile(d, round, blockIdx.y ? other : round, blockIdx.y ? round : other);
}

__global__ void relax_rest(Distances d, int round) {
    relax_tile(d, round, skipping(round, blockIdx.y), skipping(round, blockIdx.x));
}

__host__ __device__ inline void queue_round(Distances d, int round) {
    close_pivot<<<1, dim3(TILE, TILE)>>>(d, round);
    launched();
    relax_cross<<<dim3(d.tiles - 1, 2), dim3(TILE, 16)>>>(d, round);
    launched();
    relax_rest<<<dim3(d.tiles - 1, d.tiles - 1), dim3(TILE, 8)>>>(d, round);
    launched();
}

__global__ void drive(Distances d, int round) {
    queue_round(d, round);
    if (round + 1 == d.tiles) return;
    drive<<<1, 1, 0, cudaStreamTailLaunch>>>(d, round + 1);
    check_launch();
}

int main(int argc, char **argv) {
    Options options = parse_options("closure", argc, argv);
    int tiles = options.small ? 3 : 48, n = tiles * TILE;
    std::vector<int> lengths(n * n);
    Random random(42);
    for (int i = 0; i < n * n; i++)
        lengths[i] = i / n == i % n ? 0 : random.below(20) ? FAR : 1 + random.below(1000);
    reserve_launches(options, 4 * tiles);

    Distances d{tiles, device_array<int>(n * n)};
    auto reset = [&] { copy_to_device(d.cells, lengths); };
    float time_us = measure(options, reset, [&] {
        if (options.nested) return drive<<<1, 1>>>(d, 0);
        for (int round = 0; round < tiles; round++) queue_round(d, round);
    });

    for (int k = 0; k < n; k++)
        parallel_for(n, [&](int y) {
            if (y == k) return;
            int *row = &lengths[y * n], to_pivot = row[k];
            for (int x = 0; x < n; x++) row[x] = std::min(row[x], to_pivot + lengths[k * n + x]);
        });
    return report(options, time_us, 4 * tiles - 1, download(d.cells, n * n) == lengths);
}
