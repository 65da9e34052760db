// Grids of one thread that launch more of their kind, in the implicit, unordered and tail streams.
#include "one_thread_forest.h"

#define LAUNCH_TAILS(kernel)                                                                       \
    if (next < node.end) next = LAUNCH_NODE(kernel, next, cudaStreamTailLaunch);                   \
    if (next < node.end) next = LAUNCH_NODE(kernel, next, cudaStreamTailLaunch)

__global__ void fork_two(Forest forest, int index) {
    begin_node(forest, index);
    Node node = forest.nodes[index];
    int next = index + 1;
    if (next < node.first_tail) next = LAUNCH_NODE(fork_two, next, OWN_STREAM(next));
    if (next < node.first_tail) next = LAUNCH_NODE(fork_two, next, OWN_STREAM(next));
    LAUNCH_TAILS(fork_two);
    forest.ran[index]++;
}

__global__ void fork_many(Forest forest, int index) {
    begin_node<false>(forest, index);
    Node node = forest.nodes[index];
    int next = index + 1;
    while (next < node.first_tail) next = LAUNCH_NODE(fork_many, next, OWN_STREAM(next));
    LAUNCH_TAILS(fork_many);
    forest.ran[index]++;
}

__global__ void expect_trees(Forest forest, int size) {
    expect_run(forest, threadIdx.x * size, (threadIdx.x + 1) * size);
}

__global__ void plant_two(Forest forest, int size) {
    fork_two<<<1, 1, 0, cudaStreamFireAndForget>>>(forest, threadIdx.x * size);
    if (threadIdx.x == 0) expect_trees<<<1, blockDim.x, 0, cudaStreamTailLaunch>>>(forest, size);
}

// A grid of another kind follows each tree in a named stream.
__global__ void plant_many(Forest forest, int size) {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    for (int tree = 0; tree < 3; tree++) {
        fork_many<<<1, 1, 0, stream>>>(forest, tree * size);
        expect_trees<<<1, tree + 1, 0, stream>>>(forest, size);
    }
    cudaStreamDestroy(stream);
}

__global__ void start_many(Forest forest, int size) { plant_many<<<1, 1>>>(forest, size); }

int main() {
    run_forest("one deep tree", 1, 1500, 2, [](Forest forest) { fork_two<<<1, 1>>>(forest, 0); });
    run_forest("a tree for each thread", 70, 20, 2,
               [](Forest forest) { plant_two<<<1, 70>>>(forest, 20); });
    run_forest("bushy trees", 3, 400, 9, [](Forest forest) { start_many<<<1, 1>>>(forest, 400); });
    run_forest("very wide trees", 3, 500, 400,
               [](Forest forest) { plant_many<<<1, 1>>>(forest, 500); });
}
