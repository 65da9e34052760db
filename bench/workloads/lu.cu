// Recursive LU factorization, without pivoting, of a diagonally dominant matrix. The triangular
// solves recurse too, so nearly all the arithmetic is in matrix products of many shapes. It stands
// for divide-and-conquer linear algebra.
//
// nested: every call of the recursion is a one-thread kernel. It factors the first half, solves the
//         two off-diagonal blocks in two streams, and tail-launches the update and the second half.
// flat:   the host recurses, and queues the same leaves in two streams.
#include "harness.h"
#include "launched.h"

constexpr int LEAF = 64;  // side of the blocks that end the recursion, and of a product's tiles
constexpr int SLICE = 16; // terms of a product that are in shared memory at once
constexpr int BLOCK = 256;

// A corner of a row-major matrix. L has a unit diagonal, which is not stored.
struct View {
    float *values;
    int pitch;

    __host__ __device__ View from(int row, int column) const {
        return {values + row * pitch + column, pitch};
    }
    __device__ float &at(int row, int column) const { return values[row * pitch + column]; }
    __device__ float4 &four_at(int row, int column) const { return (float4 &)at(row, column); }
};

__global__ void factor_leaf(View a) {
    constexpr int STRIDE = BLOCK / LEAF;
    __shared__ float tile[LEAF][LEAF];
    int j = threadIdx.x % LEAF, own = threadIdx.x / LEAF;
    for (int i = own; i < LEAF; i += STRIDE) tile[i][j] = a.at(i, j);
    __syncthreads();
    // The columns of L stay unscaled until the end, so that each needs one barrier.
    for (int k = 0; k < LEAF - 1; k++) {
        if (j > k) {
            float ratio = tile[k][j] / tile[k][k];
            for (int i = k + 1 + own; i < LEAF; i += STRIDE) tile[i][j] -= tile[i][k] * ratio;
        }
        __syncthreads();
    }
    for (int i = own; i < LEAF; i += STRIDE)
        a.at(i, j) = i > j ? tile[i][j] / tile[j][j] : tile[i][j];
}

// B = inverse(L) B with a thread per column, or B = B inverse(U) with a thread per row.
template <bool LOWER> __global__ void solve_leaf(View t, View b) {
    __shared__ float tile[LEAF][LEAF];
    for (int i = 0; i < LEAF; i++) tile[i][threadIdx.x] = t.at(i, threadIdx.x);
    int line = blockIdx.x * LEAF + threadIdx.x;
    float x[LEAF];
#pragma unroll
    for (int i = 0; i < LEAF; i++) x[i] = LOWER ? b.at(i, line) : b.at(line, i);
    __syncthreads();
#pragma unroll
    for (int k = 0; k < LEAF; k++) {
        if (!LOWER) x[k] /= tile[k][k];
#pragma unroll
        for (int i = k + 1; i < LEAF; i++) x[i] -= x[k] * (LOWER ? tile[i][k] : tile[k][i]);
        (LOWER ? b.at(k, line) : b.at(line, k)) = x[k];
    }
}

// C -= A B, with `terms` columns in A. A block takes a tile of C, and a thread 4 x 4 of that.
__global__ void __launch_bounds__(BLOCK) subtract_product(View c, View a, View b, int terms) {
    __shared__ __align__(16) float left[SLICE][LEAF + 4], right[SLICE][LEAF];
    int top = blockIdx.y * LEAF, side = blockIdx.x * LEAF;
    int x = threadIdx.x % 16 * 4, y = threadIdx.x / 16;
    int row = threadIdx.x / 4, term = threadIdx.x % 4 * 4;
    float4 p = a.four_at(top + row, term), q = b.four_at(y, side + x);
    float sums[4][4] = {};
    for (int next = SLICE; next <= terms; next += SLICE) {
        left[term][row] = p.x, left[term + 1][row] = p.y;
        left[term + 2][row] = p.z, left[term + 3][row] = p.w;
        (float4 &)right[y][x] = q;
        __syncthreads();
        if (next < terms) p = a.four_at(top + row, next + term), q = b.four_at(next + y, side + x);
#pragma unroll
        for (int k = 0; k < SLICE; k++) {
            float4 r = (float4 &)left[k][4 * y], s = (float4 &)right[k][x];
            float rows[4] = {r.x, r.y, r.z, r.w}, columns[4] = {s.x, s.y, s.z, s.w};
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) sums[i][j] += rows[i] * columns[j];
        }
        __syncthreads();
    }
    for (int i = 0; i < 4; i++) {
        float4 &out = c.four_at(top + 4 * y + i, side + x), old = out;
        out = {old.x - sums[i][0], old.y - sums[i][1], old.z - sums[i][2], old.w - sums[i][3]};
    }
}

__host__ __device__ inline void queue_product(View c, View a, View b, int rows, int columns,
                                              int terms, cudaStream_t stream) {
    subtract_product<<<dim3(columns / LEAF, rows / LEAF), BLOCK, 0, stream>>>(c, a, b, terms);
    launched();
}

// The triangle is n x n, and B has `lines` columns (for L) or rows (for U).
__host__ __device__ void queue_solve(bool lower, View t, View b, int n, int lines,
                                     cudaStream_t stream);

__host__ __device__ inline void split_solve(bool lower, View t, View b, int n, int lines,
                                            cudaStream_t stream) {
    int h = n / 2;
    View rest = lower ? b.from(h, 0) : b.from(0, h);
    queue_solve(lower, t, b, h, lines, stream);
    if (lower) queue_product(rest, t.from(h, 0), b, h, lines, h, stream);
    else queue_product(rest, b, t.from(0, h), lines, h, h, stream);
    queue_solve(lower, t.from(h, h), rest, h, lines, stream);
}

__global__ void solve(bool lower, View t, View b, int n, int lines) {
    split_solve(lower, t, b, n, lines, 0);
}

__host__ __device__ void queue_solve(bool lower, View t, View b, int n, int lines,
                                     cudaStream_t stream) {
    if (n == LEAF && lower) solve_leaf<true><<<lines / LEAF, LEAF, 0, stream>>>(t, b);
    else if (n == LEAF) solve_leaf<false><<<lines / LEAF, LEAF, 0, stream>>>(t, b);
#ifdef __CUDA_ARCH__
    else solve<<<1, 1, 0, stream>>>(lower, t, b, n, lines);
#else
    else split_solve(lower, t, b, n, lines, stream);
#endif
    launched();
}

__global__ void factor(View a, int n) {
    int h = n / 2;
    auto queue_factor = [h](View half, cudaStream_t stream) {
        if (h == LEAF) factor_leaf<<<1, BLOCK, 0, stream>>>(half);
        else factor<<<1, 1, 0, stream>>>(half, h);
        check_launch();
    };
    cudaStream_t streams[2];
    cudaEvent_t factored;
    for (cudaStream_t &stream : streams)
        check_on_device(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check_on_device(cudaEventCreateWithFlags(&factored, cudaEventDisableTiming));
    queue_factor(a, streams[0]);
    check_on_device(cudaEventRecord(factored, streams[0]));
    check_on_device(cudaStreamWaitEvent(streams[1], factored, 0));
    queue_solve(true, a, a.from(0, h), h, h, streams[0]);
    queue_solve(false, a, a.from(h, 0), h, h, streams[1]);
    queue_product(a.from(h, h), a.from(h, 0), a.from(0, h), h, h, h, cudaStreamTailLaunch);
    queue_factor(a.from(h, h), cudaStreamTailLaunch);
    check_on_device(cudaEventDestroy(factored));
    for (cudaStream_t stream : streams) check_on_device(cudaStreamDestroy(stream));
}

void factor_from_host(View a, int n, const cudaStream_t *streams, cudaEvent_t event) {
    if (n == LEAF) {
        factor_leaf<<<1, BLOCK, 0, streams[0]>>>(a);
        return;
    }
    int h = n / 2;
    factor_from_host(a, h, streams, event);
    CHECK(cudaEventRecord(event, streams[0]));
    CHECK(cudaStreamWaitEvent(streams[1], event));
    queue_solve(true, a, a.from(0, h), h, h, streams[0]);
    queue_solve(false, a, a.from(h, 0), h, h, streams[1]);
    CHECK(cudaEventRecord(event, streams[1]));
    CHECK(cudaStreamWaitEvent(streams[0], event));
    queue_product(a.from(h, h), a.from(h, 0), a.from(0, h), h, h, h, streams[0]);
    factor_from_host(a.from(h, h), h, streams, event);
}

// Launches for a call of size n, its own included.
size_t solve_launches(int n) { return n == LEAF ? 1 : 2 + 2 * solve_launches(n / 2); }
size_t factor_launches(int n) {
    return n == LEAF ? 1 : 2 + 2 * factor_launches(n / 2) + 2 * solve_launches(n / 2);
}

// Samples the residual A - L U with one positive vector, which weighs every entry of the factors.
bool residual_is_small(const std::vector<float> &a, const std::vector<float> &lu, int n) {
    Random random(44);
    std::vector<double> probe(n), upper(n);
    for (double &value : probe) value = 0.5 + random.uniform();
    for (int i = 0; i < n; i++) {
        for (int j = i; j < n; j++) upper[i] += lu[i * n + j] * probe[j];
        double residual = upper[i];
        for (int j = 0; j < i; j++) residual += lu[i * n + j] * upper[j];
        for (int j = 0; j < n; j++) residual -= a[i * n + j] * probe[j];
        if (!(std::abs(residual) < 1e-5 * n)) return false;
    }
    return true;
}

int main(int argc, char **argv) {
    Options options = parse_options("lu", argc, argv);
    int n = options.small ? 256 : 2048; // LEAF times a power of two
    Random random(43);
    std::vector<float> values(n * n);
    for (float &value : values) value = random.uniform();
    for (int i = 0; i < n; i++) values[i * n + i] = n;
    size_t launches = factor_launches(n) - 1;
    reserve_launches(options, launches);

    const float *original = upload(values);
    View a{device_array<float>(n * n), n};
    // These are blocking streams, so the timer's events in the default stream enclose their work.
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams) CHECK(cudaStreamCreate(&stream));
    cudaEvent_t event;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    auto reset = [&] {
        CHECK(cudaMemcpy(a.values, original, n * n * sizeof(float), cudaMemcpyDeviceToDevice));
    };
    float time_us = measure(options, reset, [&] {
        if (options.nested) factor<<<1, 1>>>(a, n);
        else factor_from_host(a, n, streams, event);
    });
    return report(options, time_us, launches,
                  residual_is_small(values, download(a.values, n * n), n));
}
