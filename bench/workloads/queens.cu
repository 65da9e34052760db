// Counts the ways to place queens on a board. It stands for backtracking searches, whose branches
// differ widely in size.
//
// nested: a one-thread grid for each placement in the first rows, which launches the next row's.
//         Below those, a thread searches by itself.
// flat:   the host lists the placements of the first rows, and one grid has a thread for each.
#include "harness.h"

constexpr int BLOCK = 64, MOST_ROWS = 16;

// The squares of the next row that are attacked, in each of three directions.
struct Board {
    unsigned columns, rising, falling;

    __host__ __device__ unsigned free(unsigned row) const {
        return row & ~(columns | rising | falling);
    }
    __host__ __device__ Board with(unsigned queen) const {
        return {columns | queen, (rising | queen) << 1, (falling | queen) >> 1};
    }
};

__host__ __device__ inline unsigned count_solutions(Board board, unsigned row) {
    Board boards[MOST_ROWS] = {board};
    unsigned untried[MOST_ROWS] = {board.free(row)}, count = 0;
    for (int depth = 0; depth >= 0;) {
        unsigned queen = untried[depth] & -untried[depth];
        untried[depth] ^= queen;
        Board next = boards[depth].with(queen);
        if (!queen) depth--;
        else if (next.columns == row) count++;
        else boards[++depth] = next, untried[depth] = next.free(row);
    }
    return count;
}

__global__ void search(Board board, unsigned row, int levels, unsigned *total) {
    if (!levels) {
        if (unsigned count = count_solutions(board, row)) atomicAdd(total, count);
        return;
    }
    for (unsigned untried = board.free(row); untried; untried &= untried - 1) {
        search<<<1, 1, 0, cudaStreamFireAndForget>>>(board.with(untried & -untried), row,
                                                     levels - 1, total);
        check_launch();
    }
}

__global__ void search_listed(const Board *boards, int count, unsigned row, unsigned *total) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i < count) atomicAdd(total, count_solutions(boards[i], row));
}

int main(int argc, char **argv) {
    Options options = parse_options("queens", argc, argv);
    int side = options.small ? 7 : 12, levels = options.setting_or(options.small ? 3 : 4);
    unsigned row = (1u << side) - 1;
    std::vector<Board> boards(1);
    size_t launches = 0;
    for (int level = 0; level < levels; level++) {
        std::vector<Board> next;
        for (Board board : boards)
            for (unsigned untried = board.free(row); untried; untried &= untried - 1)
                next.push_back(board.with(untried & -untried));
        boards.swap(next);
        launches += boards.size();
    }
    reserve_launches(options, launches);

    const Board *listed = upload(boards);
    int count = int(boards.size());
    unsigned *total = device_array<unsigned>(1);
    auto reset = [&] { fill_bytes(total, 0, 1); };
    float time_us = measure(options, reset, [&] {
        if (options.nested) search<<<1, 1>>>(Board{}, row, levels, total);
        else search_listed<<<ceil_div(count, BLOCK), BLOCK>>>(listed, count, row, total);
    });
    return report(options, time_us, launches, download(total, 1)[0] == count_solutions({}, row));
}
