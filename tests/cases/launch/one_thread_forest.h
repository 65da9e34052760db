// Random forests of one-thread grids. Each node checks that all the nodes before it have run, with
// plain loads, and marks itself when it ends.
#pragma once

#include <cstdio>
#include <vector>

// Nodes are numbered parents first, so a subtree is a range. A node's tails are its last children.
struct Node {
    int end, first_tail;
    int after_begin, after_end; // the nodes that must have run before it
    bool is_ordered;            // it goes to the implicit stream
};

struct Forest {
    const Node *nodes;
    int *given, *ran; // by its parent, and by itself
    int *faults;
};

__device__ inline void expect_run(const Forest &forest, int begin, int end) {
    for (int i = begin; i < end; i++)
        if (forest.ran[i] != 1) atomicAdd(forest.faults, 1);
}

// Without `HasLoop` it looks only at the first and the last of the nodes before it.
template <bool HasLoop = true> __device__ inline void begin_node(const Forest &forest, int index) {
    Node node = forest.nodes[index];
    if (HasLoop) expect_run(forest, node.after_begin, node.after_end);
    else if (node.after_end && !(forest.ran[node.after_begin] && forest.ran[node.after_end - 1]))
        atomicAdd(forest.faults, 1);
    if (forest.given[index] != index + 1 || threadIdx.x || blockIdx.x || blockDim.x != gridDim.y)
        atomicAdd(forest.faults, 1);
}

// Launches the subtree at `index`, and gives the next one.
#define LAUNCH_NODE(kernel, index, stream)                                                         \
    (forest.given[index] = (index) + 1, kernel<<<1, 1, 0, stream>>>(forest, index),                \
     forest.nodes[index].end)
#define OWN_STREAM(index) (forest.nodes[index].is_ordered ? NULL : cudaStreamFireAndForget)

static unsigned draw(unsigned bound) {
    static unsigned state = 1;
    return ((state = state * 1664525 + 1013904223) >> 8) % bound;
}

static void grow(std::vector<Node> &nodes, int size, int most_children, Node own) {
    int index = nodes.size(), end = index + size, tails = size > 3 ? draw(8) / 3 % 3 : 0;
    nodes.push_back(own);
    int tail_size = tails ? 1 + draw((size - 1) / 3) : 0, first_tail = end - tails * tail_size;
    Node last_ordered = {};
    for (int left = most_children; int(nodes.size()) < first_tail; left--) {
        int begin = nodes.size(), room = first_tail - begin;
        int part = left == 1 ? room : std::min(room, 1 + int(draw(2 * room / left + 1)));
        Node child = draw(4) ? Node{} : last_ordered;
        child.is_ordered |= !draw(8) && !last_ordered.is_ordered;
        if (child.is_ordered) last_ordered = {0, 0, begin, begin + part, true};
        grow(nodes, part, most_children, child);
    }
    for (int i = 0; i < tails; i++)
        grow(nodes, tail_size, most_children, {0, 0, index, int(nodes.size()), false});
    nodes[index].end = end, nodes[index].first_tail = first_tail;
}

// `start` launches each of the trees, which have `size` nodes.
template <class Start>
void run_forest(const char *name, int trees, int size, int most_children, Start start) {
    std::vector<Node> nodes;
    for (int i = 0; i < trees; i++) grow(nodes, size, most_children, {});
    int count = nodes.size();
    std::vector<int> words(2 * count + 1);
    for (int i = 0; i < count; i += size) words[i] = i + 1;
    Node *device_nodes;
    int *device_words;
    cudaMalloc(&device_nodes, count * sizeof(Node));
    cudaMalloc(&device_words, words.size() * sizeof(int));
    cudaMemcpy(device_nodes, nodes.data(), count * sizeof(Node), cudaMemcpyHostToDevice);
    cudaMemcpy(device_words, words.data(), words.size() * sizeof(int), cudaMemcpyHostToDevice);
    start(Forest{device_nodes, device_words, device_words + count, device_words + 2 * count});
    cudaMemcpy(words.data(), device_words, words.size() * sizeof(int), cudaMemcpyDeviceToHost);
    int once = 0;
    for (int i = 0; i < count; i++) once += words[count + i] == 1;
    printf("%s: %d of %d ran once, %d faults, error %d\n", name, once, count, words.back(),
           cudaGetLastError());
}
