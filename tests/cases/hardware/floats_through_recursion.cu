// A recursion that launches takes and returns structs of which it reads single floats, and a child
// does a bit operation on a half register. ptxas must accept both.
#include <cstdio>

struct Sums {
    float width;
    double area;
};

__device__ unsigned leaves, half_bits;
__device__ float total;

__global__ void leaf() {
    unsigned short doubled;
    asm volatile("{ .reg .f16 h; and.b16 h, %1, 0x7fff; add.f16 h, h, h; mov.b16 %0, h; }"
                 : "=h"(doubled)
                 : "h"((unsigned short)blockDim.x));
    half_bits = doubled;
    atomicAdd(&leaves, 1);
}

__device__ __noinline__ Sums split(float2 size) {
    if (size.x < 1) {
        leaf<<<1, 2, 0, cudaStreamTailLaunch>>>();
        return {size.x, 1};
    }
    Sums left = split({size.x / 2, 0}), right = split({size.x / 4, 1});
    return {left.width + right.width, left.area + right.area};
}

__global__ void root(float width) {
    Sums sums = split({width, width});
    total = sums.width + (float)sums.area;
}

int main() {
    unsigned count = 0, bits = 0;
    float sum = 0;
    root<<<1, 1>>>(4);
    cudaMemcpyFromSymbol(&count, leaves, sizeof count);
    cudaMemcpyFromSymbol(&bits, half_bits, sizeof bits);
    cudaError_t status = cudaMemcpyFromSymbol(&sum, total, sizeof sum);
    printf("%u threads, half %u, sum %g, error %d\n", count, bits, sum, status);
}
