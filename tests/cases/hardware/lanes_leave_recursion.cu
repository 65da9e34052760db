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

__global__ void parent(unsigned *words, unsigned *count) {
    __shared__ unsigned stirred[THREADS];
    unsigned h = stirred[threadIdx.x] = stir(threadIdx.x);
    __syncthreads();
    words[threadIdx.x] = h ^ stirred[threadIdx.x ^ 31];
    if (h % 4 == 0) child<<<1, 1>>>(count, 2);
}

int main() {
    unsigned *words, seen[THREADS + 2], wrong = 0, launches = 0;
    cudaMalloc(&words, sizeof seen);
    cudaMemset(words, 0, sizeof seen);
    parent<<<1, THREADS>>>(words, words + THREADS);
    cudaError_t error = cudaMemcpy(seen, words, sizeof seen, cudaMemcpyDeviceToHost);
    for (unsigned t = 0; t < THREADS; t++) {
        wrong += seen[t] != (stir(t) ^ stir(t ^ 31));
        launches += stir(t) % 4 == 0;
    }
    printf("%s, %u wrong, %u launches missing\n", cudaGetErrorName(error), wrong,
           launches - seen[THREADS]);
}
