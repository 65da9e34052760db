// needs-wait
// Grids of one thread that launch more of their kind and wait for them, with values that must last.
#include "../launch/one_thread_forest.h"

template <bool WaitsForEach> __global__ void join(Forest forest, int index) {
    if (threadIdx.x != 0) return;
    if (blockDim.x == 1) begin_node(forest, index);
    Node node = forest.nodes[index];
    int kept[4];
    for (int i = 0; i < 4; i++) kept[(index + i) % 4] = node.end + i;
    double half = node.first_tail / 2.0;
    int next = index + 1;
    while (next < node.first_tail) {
        int child = next;
        next = LAUNCH_NODE(join<WaitsForEach>, child, OWN_STREAM(child));
        if (!WaitsForEach) continue;
        cudaDeviceSynchronize();
        expect_run(forest, child, next);
    }
    if (next < node.end) next = LAUNCH_NODE(join<WaitsForEach>, next, cudaStreamTailLaunch);
    if (blockDim.x == 1) __syncthreads();
    cudaDeviceSynchronize();
    expect_run(forest, index + 1, node.first_tail);
    if (next < node.end) next = LAUNCH_NODE(join<WaitsForEach>, next, cudaStreamTailLaunch);
    if (kept[(index + 3) % 4] != node.end + 3 || 2 * half != node.first_tail)
        atomicAdd(forest.faults, 1);
    forest.ran[index]++;
}

__global__ void plant(Forest forest, int size) {
    join<false><<<1, 1, 0, cudaStreamFireAndForget>>>(forest, threadIdx.x * size);
    cudaDeviceSynchronize();
    expect_run(forest, threadIdx.x * size, (threadIdx.x + 1) * size);
}

int main() {
    run_forest("one wait", 1, 1500, 3, [](Forest forest) { join<false><<<1, 1>>>(forest, 0); });
    run_forest("a wait for each", 1, 200, 3,
               [](Forest forest) { join<true><<<1, 1>>>(forest, 0); });
    run_forest("a wider root", 1, 300, 200,
               [](Forest forest) { join<false><<<1, 40>>>(forest, 0); });
    run_forest("below a block", 40, 25, 2, [](Forest forest) { plant<<<1, 40>>>(forest, 25); });
}
