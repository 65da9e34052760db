// Solves Poisson's equation on a square of cells by multigrid V-cycles, with damped Jacobi as the
// smoother. It stands for multilevel solvers, whose grids shrink from millions of threads to one
// block and grow again.
//
// nested: a one-thread kernel per level queues its sweeps, and between them the same kernel for the
//         next level, on its implicit stream. A driver queues the cycles.
// flat:   the host recurses, and queues the same sweeps.
#include "harness.h"
#include "launched.h"

constexpr int COARSEST = 8, COARSEST_SWEEPS = 48;
constexpr int BLOCK_X = 32, BLOCK_Y = 8;
constexpr double DAMPING = 0.8;

// The equation is 4 u - (the four neighbors) = f, with u = 0 on the square's edge.
struct Level {
    int n;
    double *u, *f, *spare;
};

// A cell beyond the edge mirrors the one inside, with its sign changed.
__host__ __device__ inline double value(const double *u, int n, int x, int y) {
    double sign = 1;
    if (x < 0 || x == n) sign = -sign, x = x < 0 ? 0 : n - 1;
    if (y < 0 || y == n) sign = -sign, y = y < 0 ? 0 : n - 1;
    return sign * u[y * n + x];
}

__host__ __device__ inline double stencil(const double *u, int n, int x, int y) {
    return 4 * u[y * n + x] - value(u, n, x - 1, y) - value(u, n, x + 1, y) -
           value(u, n, x, y - 1) - value(u, n, x, y + 1);
}

// ---- The steps, each for one cell ----

struct Smooth {
    int n;
    const double *from, *f;
    double *to;
    __host__ __device__ void operator()(int x, int y) const {
        int i = y * n + x;
        to[i] = from[i] + DAMPING / 4 * (f[i] - stencil(from, n, x, y));
    }
};

struct Residual {
    Level level;
    __host__ __device__ void operator()(int x, int y) const {
        int i = y * level.n + x;
        level.spare[i] = level.f[i] - stencil(level.u, level.n, x, y);
    }
};

// The mean of four residuals, times four for the doubled spacing. Also clears the correction.
struct Restrict {
    Level fine, coarse;
    __host__ __device__ void operator()(int x, int y) const {
        const double *r = fine.spare + 2 * y * fine.n + 2 * x;
        coarse.f[y * coarse.n + x] = r[0] + r[1] + r[fine.n] + r[fine.n + 1];
        coarse.u[y * coarse.n + x] = 0;
    }
};

struct Prolong {
    Level fine, coarse;
    __host__ __device__ void operator()(int x, int y) const {
        auto at = [&](int dx, int dy) { return value(coarse.u, coarse.n, x / 2 + dx, y / 2 + dy); };
        int dx = x % 2 ? 1 : -1, dy = y % 2 ? 1 : -1;
        fine.u[y * fine.n + x] += (9 * at(0, 0) + 3 * at(dx, 0) + 3 * at(0, dy) + at(dx, dy)) / 16;
    }
};

template <class Step> __global__ void sweep(int n, Step step) {
    int x = blockIdx.x * BLOCK_X + threadIdx.x, y = blockIdx.y * BLOCK_Y + threadIdx.y;
    if (x < n && y < n) step(x, y);
}

__global__ void solve_coarsest(Level level) {
    __shared__ double u[2][COARSEST * COARSEST], f[COARSEST * COARSEST];
    int i = threadIdx.x;
    u[0][i] = level.u[i], f[i] = level.f[i];
    for (int k = 0; k < COARSEST_SWEEPS; k++) {
        __syncthreads();
        Smooth{COARSEST, u[k % 2], f, u[1 - k % 2]}(i % COARSEST, i / COARSEST);
    }
    level.u[i] = u[COARSEST_SWEEPS % 2][i];
}

// ---- The cycle. `run` applies a step to n x n cells, and `descend` solves the next level. ----

#pragma nv_exec_check_disable
template <class Run, class Descend>
__host__ __device__ void v_cycle(Level fine, Level coarse, Run run, Descend descend) {
    Smooth there{fine.n, fine.u, fine.f, fine.spare}, back{fine.n, fine.spare, fine.f, fine.u};
    run(fine.n, there), run(fine.n, back);
    run(fine.n, Residual{fine});
    run(coarse.n, Restrict{fine, coarse});
    descend();
    run(fine.n, Prolong{fine, coarse});
    run(fine.n, there), run(fine.n, back);
}

struct Launch {
    template <class Step> __host__ __device__ void operator()(int n, Step step) const {
        sweep<<<dim3(ceil_div(n, BLOCK_X), ceil_div(n, BLOCK_Y)), dim3(BLOCK_X, BLOCK_Y)>>>(n,
                                                                                            step);
        launched();
    }
};

__global__ void cycle(const Level *levels) {
    v_cycle(levels[0], levels[1], Launch{}, [&] {
        if (levels[1].n == COARSEST) solve_coarsest<<<1, COARSEST * COARSEST>>>(levels[1]);
        else cycle<<<1, 1>>>(levels + 1);
        check_launch();
    });
}

__global__ void drive(const Level *levels, int cycles) {
    for (int i = 0; i < cycles; i++) {
        cycle<<<1, 1>>>(levels);
        check_launch();
    }
}

void cycle_from_host(const Level *levels) {
    if (levels->n == COARSEST) solve_coarsest<<<1, COARSEST * COARSEST>>>(*levels);
    else v_cycle(levels[0], levels[1], Launch{}, [&] { cycle_from_host(levels + 1); });
}

void cycle_on_host(const Level *levels) {
    auto run = [](int n, auto step) {
        auto row = [=](int y) {
            for (int x = 0; x < n; x++) step(x, y);
        };
        if (n >= 512) parallel_for(n, row);
        else
            for (int y = 0; y < n; y++) row(y);
    };
    Level top = levels[0];
    if (top.n > COARSEST) return v_cycle(top, levels[1], run, [&] { cycle_on_host(levels + 1); });
    for (int k = 0; k < COARSEST_SWEEPS; k++, std::swap(top.u, top.spare))
        run(top.n, Smooth{top.n, top.u, top.f, top.spare});
}

// Lays out every level in `memory`, which holds 4 n n values.
std::vector<Level> make_levels(double *memory, int n) {
    std::vector<Level> levels;
    for (; n >= COARSEST; memory += 3 * n * n, n /= 2)
        levels.push_back({n, memory, memory + n * n, memory + 2 * n * n});
    return levels;
}

int main(int argc, char **argv) {
    Options options = parse_options("multigrid", argc, argv);
    int n = options.small ? 64 : 2048, cycles = options.small ? 3 : 5, cells = n * n;
    // The right side comes from a known solution: a smooth hill with noise on it.
    Random random(45);
    std::vector<double> exact(cells), memory(4 * cells);
    auto hill = [&](int i) { return 4.0 * (i + 0.5) * (n - i - 0.5) / cells; };
    for (int i = 0; i < cells; i++)
        exact[i] = hill(i % n) * hill(i / n) + 0.1 * (random.uniform() - 0.5);
    std::vector<Level> reference = make_levels(memory.data(), n);
    for (int i = 0; i < cells; i++) reference[0].f[i] = stencil(exact.data(), n, i % n, i / n);
    size_t launches = cycles * (1 + 8 * (reference.size() - 1));
    reserve_launches(options, launches);

    std::vector<Level> levels = make_levels(upload(memory), n);
    const Level *device_levels = upload(levels);
    auto reset = [&] { fill_bytes(levels[0].u, 0, cells); };
    float time_us = measure(options, reset, [&] {
        if (options.nested) drive<<<1, 1>>>(device_levels, cycles);
        else
            for (int i = 0; i < cycles; i++) cycle_from_host(levels.data());
    });

    for (int i = 0; i < cycles; i++) cycle_on_host(reference.data());
    std::vector<double> u = download(levels[0].u, cells);
    bool correct = true;
    for (int i = 0; i < cells; i++)
        correct &= std::abs(u[i] - reference[0].u[i]) < 1e-9 && std::abs(u[i] - exact[i]) < 0.02;
    return report(options, time_us, launches, correct);
}
