// Evaluates a random expression tree, with a one-thread grid for every node. It stands for
// fork-join trees of no regular shape, whose tasks read their structure from memory.
//
// nested: a node launches its operands and combines their values. With -DDEVICE_WAIT it waits for
//         them with a device-side cudaDeviceSynchronize(); without it, that is a tail launch.
// flat:   one grid for each height, from the leaves upwards.
#include "harness.h"

constexpr int BLOCK = 256;

struct Node {
    int left, right; // both 0 in a leaf
    unsigned operation, constant;
};

__host__ __device__ inline unsigned apply(const Node &node, unsigned a, unsigned b) {
    return node.operation == 0 ? a + b : node.operation == 1 ? a * (b | 1) : a ^ (b >> 3);
}

__device__ inline void combine(const Node &node, unsigned *values, int index) {
    values[index] = node.left ? apply(node, values[node.left], values[node.right]) : node.constant;
}

#ifdef DEVICE_WAIT

__global__ void evaluate(const Node *nodes, unsigned *values, int index) {
    Node node = nodes[index];
    if (node.left) {
        cudaStream_t left, right;
        check_on_device(cudaStreamCreateWithFlags(&left, cudaStreamNonBlocking));
        check_on_device(cudaStreamCreateWithFlags(&right, cudaStreamNonBlocking));
        evaluate<<<1, 1, 0, left>>>(nodes, values, node.left);
        check_launch();
        evaluate<<<1, 1, 0, right>>>(nodes, values, node.right);
        check_launch();
        check_on_device(cudaDeviceSynchronize());
        check_on_device(cudaStreamDestroy(left));
        check_on_device(cudaStreamDestroy(right));
    }
    combine(node, values, index);
}

constexpr int LAUNCHES_PER_FORK = 2;

#else

__global__ void combine_node(const Node *nodes, unsigned *values, int index) {
    combine(nodes[index], values, index);
}

__global__ void evaluate(const Node *nodes, unsigned *values, int index) {
    Node node = nodes[index];
    if (!node.left) return combine(node, values, index);
    evaluate<<<1, 1, 0, cudaStreamFireAndForget>>>(nodes, values, node.left);
    check_launch();
    evaluate<<<1, 1, 0, cudaStreamFireAndForget>>>(nodes, values, node.right);
    check_launch();
    combine_node<<<1, 1, 0, cudaStreamTailLaunch>>>(nodes, values, index);
    check_launch();
}

constexpr int LAUNCHES_PER_FORK = 3;

#endif

__global__ void combine_listed(const Node *nodes, unsigned *values, const int *list, int count) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i < count) combine(nodes[list[i]], values, list[i]);
}

// Appends a tree, parents first, and lists its nodes by height. Returns its height. Each operand
// gets at least a fifth of the leaves.
int grow(int leaves, Random &random, std::vector<Node> &nodes,
         std::vector<std::vector<int>> &lists) {
    int index = int(nodes.size()), height = 0;
    nodes.push_back({0, 0, random.below(3), unsigned(random.next())});
    if (leaves > 1) {
        int left = std::clamp(int(leaves * (0.2f + 0.6f * random.uniform())), 1, leaves - 1);
        nodes[index].left = index + 1;
        height = grow(left, random, nodes, lists);
        nodes[index].right = int(nodes.size());
        height = 1 + std::max(height, grow(leaves - left, random, nodes, lists));
    }
    lists.resize(std::max(lists.size(), size_t(height) + 1));
    lists[height].push_back(index);
    return height;
}

int main(int argc, char **argv) {
    Options options = parse_options("expression_wait", argc, argv);
    int leaves = options.small ? 150 : 40000;
    Random random(41);
    std::vector<Node> nodes;
    std::vector<std::vector<int>> lists;
    grow(leaves, random, nodes, lists);
    std::vector<unsigned> expected(nodes.size());
    for (size_t i = nodes.size(); i-- > 0;) {
        const Node &node = nodes[i];
        expected[i] =
            node.left ? apply(node, expected[node.left], expected[node.right]) : node.constant;
    }
    size_t launches = size_t(leaves - 1) * LAUNCHES_PER_FORK;
    reserve_launches(options, launches);
#ifdef DEVICE_WAIT
    reserve_wait_depth(options, lists.size());
#endif

    const Node *tree = upload(nodes);
    unsigned *values = device_array<unsigned>(nodes.size());
    std::vector<const int *> device_lists;
    for (const std::vector<int> &list : lists) device_lists.push_back(upload(list));
    auto reset = [&] { fill_bytes(values, 0xff, nodes.size()); };
    float time_us = measure(options, reset, [&] {
        if (options.nested) return evaluate<<<1, 1>>>(tree, values, 0);
        for (size_t height = 0; height < lists.size(); height++) {
            int count = int(lists[height].size());
            combine_listed<<<ceil_div(count, BLOCK), BLOCK>>>(tree, values, device_lists[height],
                                                              count);
        }
    });
    return report(options, time_us, launches, download(values, nodes.size()) == expected);
}
