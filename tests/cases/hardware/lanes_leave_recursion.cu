// The lanes of a warp take different times in a function that calls itself. Those that are done
// first must not go on while the others still use the warp's uniform registers.
// wrong-under-nvcc
#include <cstdio>

constexpr int THREADS = 96;

__host__ __device__ unsigned mix(unsigned h, unsigned v) {
    h = (h ^ v) * 0x9e3779b1u + 0x7f4a7c15u;
    return h << 13 | h >> 19;
}

template <class Body>
__host__ __device__ __noinline__ unsigned descend(unsigned depth, unsigned kept, Body body) {
    if (depth == 0) {
        body();
        return kept;
    }
    return mix(descend(depth - 1, kept + depth, body), kept);
}

__host__ __device__ unsigned stir(unsigned t) {
    unsigned h = mix(7, t);
    unsigned kept = descend(3, t, [&] {
        for (unsigned n = h % 3; n > 0; n--) h = mix(h, n);
    });
    return mix(h, kept);
}

__global__ void leaf(unsigned *count) { atomicAdd(count, 1); }

// Recursion that launches makes the program relocatable code.
__global__ void child(unsigned *count, unsigned depth) {
    count[1] = descend(depth, 0, [&] { leaf<<<1, 1>>>(count); });
}

// The salt goes to the uniform registers in which descend() keeps its memory descriptor.
__global__ void parent(unsigned *words, unsigned *count, unsigned long long salt) {
    unsigned h = stir(threadIdx.x), salted = (salt + h) >> 32;
    words[threadIdx.x] = h ^ __shfl_xor_sync(~0u, salted, 31);
    if (h % 4 == 0) child<<<1, 1>>>(count, 2);
}

int main() {
    unsigned *words, seen[THREADS + 2], wrong = 0, launches = 0;
    cudaMalloc(&words, sizeof seen);
    cudaMemset(words, 0, sizeof seen);
    cudaError_t error = cudaSuccess;
    for (unsigned round = 0; round < 32 && !error; round++) {
        unsigned long long salt = (1ull << round) * 0x100000001 | (round % 2 ? 0x7f0000000000 : 0);
        parent<<<1, THREADS>>>(words, words + THREADS, salt);
        error = cudaMemcpy(seen, words, sizeof seen, cudaMemcpyDeviceToHost);
        for (unsigned t = 0; t < THREADS; t++) {
            wrong += seen[t] != (stir(t) ^ (salt + stir(t ^ 31)) >> 32);
            launches += stir(t) % 4 == 0;
        }
    }
    printf("%s, %u wrong, %u launches missing\n", cudaGetErrorName(error), wrong,
           launches - seen[THREADS]);
}
