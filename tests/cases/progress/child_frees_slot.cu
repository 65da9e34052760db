// A parent's threads wait for one of a few slots, which their children give back. Each kind of loop
// looks at a new address or expects a new value every time round.
// wrong-under-nvcc
#include <cstdio>
#include <initializer_list>

constexpr int SLOTS = 5, THREADS = 12;

__device__ int taken[SLOTS], permits = SLOTS, uses;

__global__ void use_slot(int slot) { atomicAdd(&uses, 1), atomicExch(&taken[slot], 0); }
__global__ void use_permit() { atomicAdd(&uses, 1), atomicAdd(&permits, 1); }

__global__ void go_round(int slots) {
    int slot = threadIdx.x % slots;
    while (atomicCAS(&taken[slot], 0, 1)) slot = (slot + 1) % slots;
    use_slot<<<1, 1, 0, cudaStreamFireAndForget>>>(slot);
}

__global__ void scan_again(int slots) {
    int slot = slots;
    while (slot == slots)
#pragma unroll 1
        for (slot = 0; slot < slots && atomicExch(&taken[slot], 1); slot++) continue;
    use_slot<<<1, 1, 0, cudaStreamFireAndForget>>>(slot);
}

__global__ void count_down(int guess) {
    for (int found;; guess = found) {
        found = atomicCAS(&permits, guess, guess ? guess - 1 : 0);
        if (found == guess && guess) break;
    }
    use_permit<<<1, 1, 0, cudaStreamFireAndForget>>>();
}

int main() {
    for (auto parent : {go_round, scan_again, count_down}) {
        int seen = 0;
        cudaMemcpyToSymbol(uses, &seen, sizeof seen);
        parent<<<1, THREADS>>>(SLOTS);
        cudaError_t status = cudaMemcpyFromSymbol(&seen, uses, sizeof seen);
        printf("%d uses, error %d\n", seen, status);
    }
}
