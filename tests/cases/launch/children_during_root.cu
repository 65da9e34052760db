// Roots that go on long after their first launches, so that children may start meanwhile. Streams
// keep their order, and a tail sees all that the root and its children wrote.
#include <cstdio>
#include <initializer_list>

constexpr int THREADS = 1 << 14, STEP = 512;

__device__ unsigned given[THREADS], taken[THREADS / STEP], cells[64], result;

__device__ unsigned stir(unsigned value, int rounds) {
#pragma unroll 1
    for (int i = 0; i < rounds; i++) value = value * 1664525 + 1013904223;
    return value;
}

__global__ void take(int id) { taken[id / STEP] = stir(given[id], id % 3); }

__global__ void sum_up() {
    for (int i = 0; i < THREADS; i += STEP) result += taken[i / STEP] ^ given[i + 1];
}

__global__ void wide_root(int launches, int rounds) {
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    given[id] = stir(id, id % STEP == 1 ? rounds : 1);
    if (id % STEP == 0 && id / STEP < launches) take<<<1, 1, 0, cudaStreamFireAndForget>>>(id);
    if (id == THREADS - 1 && launches != 1) sum_up<<<1, 1, 0, cudaStreamTailLaunch>>>();
}

template <bool IsReal, int Family> __global__ void fold(unsigned value) {
    if (IsReal) asm volatile("bar.sync 1, 32;");
    unsigned &cell = cells[(blockIdx.x * 32 + threadIdx.x + value) % 64];
    cell = cell * 3 + value;
}

template <int Family> __global__ void hash_cells() {
    for (unsigned &cell : cells) result = result * 7 + cell, cell = 0;
}

template <bool IsReal> __global__ void lone_root(int launches, int rounds) {
    for (int i = 0; i < launches; i++) {
        unsigned value = stir(i, rounds) % 1000;
        if (i % 5 == 4) fold<IsReal, IsReal><<<2, 32>>>(value);
        else fold<false, IsReal><<<1 + i % 2, 32>>>(value);
    }
    hash_cells<IsReal><<<1, 1, 0, cudaStreamTailLaunch>>>();
}

static void show(const char *name, int launches) {
    unsigned word, zero = 0;
    cudaMemcpyFromSymbol(&word, result, sizeof word);
    printf("%s, %d launches: %u, error %d\n", name, launches, word, cudaGetLastError());
    cudaMemcpyToSymbol(result, &zero, sizeof zero);
}

int main() {
    for (int launches : {0, 1, THREADS / STEP}) {
        wide_root<<<THREADS / 256, 256>>>(launches, 2000);
        show("wide", launches);
    }
    // A slow root finds its earlier children complete, and a quick one does not.
    for (int rounds : {1, 600})
        for (int launches : {0, 7, 8, 9, 32, 40}) {
            lone_root<false><<<1, 1>>>(launches, rounds);
            show("lone", launches);
            lone_root<true><<<1, 1>>>(launches, rounds);
            show("lone with real grids", launches);
        }
}
