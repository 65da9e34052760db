// Arguments of any alignment arrive whole, at an address that is so aligned, also from a
// recursive function.
#include <cstdio>

constexpr int parents = 12;

template <int alignment> struct alignas(alignment) Wide { unsigned word[alignment / 4 + 1]; };

template <int alignment>
__global__ void child(char before, const __grid_constant__ Wide<alignment> wide, short between,
                      Wide<alignment> other, unsigned *right) {
    unsigned i = threadIdx.x;
    size_t address = (size_t)&wide;
    asm("" : "+l"(address));  // or the compiler takes the alignment on trust
    bool whole = wide.word[i] == before * 1000 + i && other.word[i] == ~wide.word[i];
    if (whole && between == -before && address % alignment == 0) atomicAdd(right, 1);
}

template <int alignment> __device__ __noinline__ void launch_child(int id, unsigned *right) {
    Wide<alignment> wide, other;
    for (unsigned i = 0; i <= alignment / 4; i++) {
        wide.word[i] = id * 1000 + i;
        other.word[i] = ~wide.word[i];
    }
    child<alignment><<<1, alignment / 4 + 1>>>(id, wide, -id, other, right);
}

template <int alignment> __global__ void parent(unsigned *right) {
    launch_child<alignment>(threadIdx.x + 1, right);
}

__global__ void spacer() {}

// Records of two sizes take turns, so that the arguments get every amount of padding.
__device__ __noinline__ void launch_range(int first, int count, unsigned *right) {
    if (count == 1) {
        launch_child<128>(first + 1, right);
        for (int i = 0; i < first % 4; i++) spacer<<<1, 1>>>();
        return;
    }
    launch_range(first, count / 2, right);
    launch_range(first + count / 2, count - count / 2, right);
    __threadfence();  // or the second call becomes a loop
}

__global__ void recursive_parent(unsigned *right) {
    if (threadIdx.x == 0) launch_range(0, blockDim.x, right);
}

int attempt(void (*kernel)(unsigned *), int alignment) {
    unsigned seen, *right;
    cudaMalloc(&right, sizeof seen);
    cudaMemset(right, 0, sizeof seen);
    kernel<<<1, parents>>>(right);
    cudaError_t status = cudaMemcpy(&seen, right, sizeof seen, cudaMemcpyDeviceToHost);
    cudaFree(right);
    int wrong = parents * (alignment / 4 + 1) - seen;
    printf("aligned to %d: wrong %d\n", alignment, wrong);
    return status != cudaSuccess || wrong != 0;
}

int main() {
    int failed = attempt(parent<32>, 32);
    failed += attempt(parent<64>, 64);
    failed += attempt(parent<128>, 128);
    failed += attempt(recursive_parent, 128);
    return failed;
}
