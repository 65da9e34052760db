// Conway's Game of Life on a torus. It stands for simulations that have no driver: the kernel that
// does a step also launches the next.
//
// nested: the first thread of each generation's grid tail-launches the next generation.
// flat:   the host queues the generations.
#include "harness.h"

constexpr int BLOCK_X = 32, BLOCK_Y = 8;

// `side` is a power of two.
__host__ __device__ inline int next_state(const int *board, int side, int x, int y) {
    int alive = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            alive += board[((y + dy) & (side - 1)) * side + ((x + dx) & (side - 1))];
    return alive == 3 || (alive == 4 && board[y * side + x]);
}

template <bool NESTED> __global__ void generation(int *from, int *to, int side, int further) {
    int x = blockIdx.x * BLOCK_X + threadIdx.x, y = blockIdx.y * BLOCK_Y + threadIdx.y;
    to[y * side + x] = next_state(from, side, x, y);
    if (!NESTED || x || y || !further) return;
    generation<NESTED><<<gridDim, blockDim, 0, cudaStreamTailLaunch>>>(to, from, side, further - 1);
    check_launch();
}

int main(int argc, char **argv) {
    Options options = parse_options("life", argc, argv);
    int side = options.small ? 64 : 1024, steps = options.small ? 4 : 200, cells = side * side;
    std::vector<int> boards(2 * cells);
    Random random(41);
    for (int i = 0; i < cells; i++) boards[i] = random.below(3) == 0;
    reserve_launches(options, steps);

    int *even = device_array<int>(2 * cells), *odd = even + cells;
    dim3 grid(side / BLOCK_X, side / BLOCK_Y), block(BLOCK_X, BLOCK_Y);
    auto reset = [&] { copy_to_device(even, boards); };
    float time_us = measure(options, reset, [&] {
        if (options.nested) return generation<true><<<grid, block>>>(even, odd, side, steps - 1);
        for (int step = 0; step < steps; step++)
            generation<false><<<grid, block>>>(step % 2 ? odd : even, step % 2 ? even : odd, side, 0);
    });

    for (int step = 0; step < steps; step++) {
        int *from = &boards[step % 2 * cells], *to = &boards[(step + 1) % 2 * cells];
        parallel_for(side, [&](int y) {
            for (int x = 0; x < side; x++) to[y * side + x] = next_state(from, side, x, y);
        });
    }
    return report(options, time_us, steps - 1, download(even, 2 * cells) == boards);
}
