// A real grid and a team's grid end together, and their parent's tail reads the team's cell.
#include "cells.cuh"

// With such an argument, grids go as a batch however few they are.
struct alignas(32) Aligned {
    int naps;
};

__global__ void real_nap(Aligned argument) { be_real(), dawdle(argument.naps); }

__global__ void parent(int cell) {
    real_nap<<<1, 32, 0, cudaStreamFireAndForget>>>(Aligned{});
    put<<<1, 1, 0, cudaStreamFireAndForget>>>(cell, cell / 2);
    get<<<1, 1, 0, cudaStreamTailLaunch>>>(cell, 1);
}

__global__ void root() { parent<<<1, 1, 0, cudaStreamFireAndForget>>>(threadIdx.x); }

int main() {
    return in_rounds(24, [](int) { root<<<1, 24>>>(); });
}
