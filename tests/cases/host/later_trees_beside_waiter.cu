// A kernel waits for trees in other streams, whose root has been launched once before. Loading a
// kernel or changing its attributes would wait for that kernel, so no later tree may need either:
// whether it repeats, has slow grids or rivals, grows wide, or is left to NVIDIA's runtime.
#include <cstdio>

constexpr int TREES = 7;

__device__ unsigned trees_done;

__global__ void await_trees(unsigned count) {
    while (atomicAdd(&trees_done, 0) < count) __nanosleep(10000);
}

template <int Graph> __global__ void end_tree() { atomicAdd(&trees_done, 1); }

template <int Graph> __global__ void take_long() {
    for (long long start = clock64(); clock64() - start < 400000;) __nanosleep(50000);
    __syncthreads();
}

__global__ void repeat_slow_grids(int blocks) {
    for (int i = 0; i < 3; i++) take_long<0><<<blocks, 64>>>();
    end_tree<0><<<1, 1>>>();
}

__global__ void descend(int depth) {
    if (depth) descend<<<1, 1>>>(depth - 1);
    else end_tree<1><<<1, 1>>>();
}

__global__ void search(int steps) {
    unsigned place = blockIdx.x * blockDim.x + threadIdx.x, hash = place;
#pragma unroll 1
    for (int i = 0; i < steps; i++) hash *= hash;
    if (place < 2 && hash > 0) end_tree<2><<<1, 1, 0, cudaStreamFireAndForget>>>();
}

__global__ void count_last_block() {
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) atomicAdd(&trees_done, 1);
}

__global__ void launch_one_grid(int blocks) { count_last_block<<<blocks, 32>>>(); }

static cudaStream_t waiter, streams[2];

// `launch` is told whether its tree is the first.
template <class Launch> static void run(const char *name, Launch launch) {
    unsigned count = 0;
    cudaMemcpyToSymbol(trees_done, &count, sizeof count);
    launch(true);
    cudaDeviceSynchronize();
    await_trees<<<1, 1, 0, waiter>>>(TREES);
    for (int tree = 1; tree < TREES; tree++) {
        launch(false);
        cudaStreamSynchronize(streams[0]);
    }
    cudaError_t status = cudaDeviceSynchronize();
    cudaMemcpyFromSymbol(&count, trees_done, sizeof count);
    printf("%s: %u trees, %s\n", name, count, cudaGetErrorName(status));
}

int main() {
    cudaStreamCreateWithFlags(&waiter, cudaStreamNonBlocking);
    for (cudaStream_t &stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    run("slow grids", [](bool) { repeat_slow_grids<<<1, 1, 0, streams[0]>>>(3); });
    run("wider", [](bool is_first) { search<<<is_first ? 1 : 64, 256, 0, streams[0]>>>(3); });
    run("captured first", [](bool is_first) {
        cudaGraph_t graph;
        cudaGraphExec_t tree;
        if (is_first) cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal);
        launch_one_grid<<<1, 1, 0, streams[0]>>>(20);
        if (!is_first) return;
        end_tree<3><<<1, 1, 0, streams[0]>>>();
        cudaStreamEndCapture(streams[0], &graph);
        cudaGraphInstantiate(&tree, graph);
        cudaGraphLaunch(tree, streams[0]);
    });
    run("rivals", [](bool is_first) {
        for (int i = 0; i < (is_first ? 1 : 2); i++) descend<<<1, 1, 0, streams[i]>>>(20);
    });
}
