// bypasses
// Trees of a few large grids from one thread, which are faster under NVIDIA's runtime. Those that it
// would get wrong must stay with brood: a fill, an aligned argument, a captured tree, a crowd.
// wrong-under-nvcc
#include <cstdio>

constexpr int BLOCKS = 16, THREADS = 64, CELLS = BLOCKS * THREADS;

struct alignas(64) Aligned {
    int amount;
};

__device__ int cells[CELLS];

__global__ void add(int amount) { atomicAdd(&cells[blockIdx.x * THREADS + threadIdx.x], amount); }
__global__ void add_aligned(int, Aligned by) { cells[blockIdx.x * THREADS + threadIdx.x] += by.amount; }
__global__ void twice() { cells[blockIdx.x * THREADS + threadIdx.x] *= 2; }

__global__ void from_first_thread() {
    if (threadIdx.x) return;
    add<<<BLOCKS, THREADS>>>(3);
    twice<<<BLOCKS, THREADS>>>();
}

// To the compiler, this test singles out one thread. Every thread passes it.
__global__ void from_every_thread(unsigned zero) {
    if (threadIdx.x * zero) return;
    add<<<BLOCKS, THREADS>>>(1);
    add<<<BLOCKS, THREADS>>>(1);
    add<<<BLOCKS, THREADS>>>(1);
}

__global__ void with_fill(int *address) {
    cudaMemsetAsync(address, 1, sizeof cells);
    twice<<<BLOCKS, THREADS>>>();
}

__global__ void with_aligned_argument() { add_aligned<<<BLOCKS, THREADS>>>(0, Aligned{5}); }

__global__ void add_as_real_grid() {
    asm volatile("bar.sync 1, 64;");
    atomicAdd(&cells[blockIdx.x * THREADS + threadIdx.x], 1);
}

__global__ void real_from_each_thread() { add_as_real_grid<<<BLOCKS, THREADS, 0, cudaStreamFireAndForget>>>(); }

template <typename Launch> void show(const char *name, Launch launch) {
    int seen[CELLS] = {}, alike = 0;
    cudaMemcpyToSymbol(cells, seen, sizeof seen);
    launch();
    cudaError_t status = cudaDeviceSynchronize();
    cudaMemcpyFromSymbol(seen, cells, sizeof seen);
    for (int value : seen) alike += value == seen[0];
    printf("%s: %d cells hold %d, error %d\n", name, alike, seen[0], status);
}

void launch_captured() {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    from_first_thread<<<1, 32, 0, stream>>>();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&instance, graph, 0);
    cudaGraphLaunch(instance, stream);
}

int main() {
    int *address;
    cudaGetSymbolAddress((void **)&address, cells);
    show("first thread", [] { from_first_thread<<<1, 32>>>(); });
    show("some threads", [] { from_every_thread<<<1, 32>>>(0); });
    show("some real grids", [] { real_from_each_thread<<<2, 20>>>(); });
    show("many real grids", [] { real_from_each_thread<<<2, 120>>>(); });
    show("captured", launch_captured);
    show("every thread", [] { from_every_thread<<<1, 700>>>(0); });
    // Only one stream's trees may count on many of NVIDIA's places.
    cudaStream_t other;
    cudaStreamCreate(&other);
    show("another stream", [=] { from_every_thread<<<1, 32, 0, other>>>(0); });
    show("one caller in another stream", [=] { from_first_thread<<<1, 32, 0, other>>>(); });
    show("fill", [=] { with_fill<<<1, 1>>>(address); });
    show("aligned", [] { with_aligned_argument<<<1, 1>>>(); });
}
