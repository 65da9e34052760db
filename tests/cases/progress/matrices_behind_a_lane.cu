// A warp's matrix instructions hold for a lane that is still waiting for a child, or polling for
// one. The block's other lanes have returned by then.
// needs-wait
#include <cstdio>
#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;
constexpr int side = 16, cells = side * side, rounds = 2;
__device__ __align__(32) half factor[cells];
__device__ __align__(32) float squares[2][rounds][cells];
__device__ volatile int filled_with;

__global__ void fill(int value) {
    factor[threadIdx.x] = __int2half_rn(value);
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) filled_with = value;
}

__device__ __forceinline__ void square(const half *in, float *out) {
    wmma::fragment<wmma::matrix_a, side, side, side, half, wmma::row_major> a;
    wmma::fragment<wmma::matrix_b, side, side, side, half, wmma::row_major> b;
    wmma::fragment<wmma::accumulator, side, side, side, float> sum;
    wmma::fill_fragment(sum, 0.0f);
    wmma::load_matrix_sync(a, in, side);
    wmma::load_matrix_sync(b, in, side);
    wmma::mma_sync(sum, a, b, sum);
    wmma::store_matrix_sync(out, sum, side, wmma::mem_row_major);
}

__host__ __device__ int value_for(int polls, int round) { return polls * rounds + round + 1; }

template <bool polls> __global__ void parent() {
    if (threadIdx.x >= 32) return;
    for (int round = 0; round < rounds; round++) {
        if (threadIdx.x == 5 + round) {
            fill<<<1, cells>>>(value_for(polls, round));
            if (polls)
                while (filled_with != value_for(polls, round)) {}
            else cudaDeviceSynchronize();
            __threadfence();
        }
        square(factor, squares[polls][round]);
    }
}

int main() {
    static float seen[2][rounds][cells];
    parent<false><<<1, 48>>>();
    parent<true><<<1, 48>>>();
    cudaError_t status = cudaMemcpyFromSymbol(seen, squares, sizeof seen);
    int wrong = 0;
    for (int polls = 0; polls < 2; polls++)
        for (int round = 0; round < rounds; round++)
            for (float cell : seen[polls][round])
                wrong += cell != side * value_for(polls, round) * value_for(polls, round);
    if (status == cudaSuccess && !wrong) return puts("ok"), 0;
    printf("%s, %d cells wrong\n", cudaGetErrorName(status), wrong);
    return 1;
}
