// Builds an octree over clustered bodies, sums its centers of mass, and walks it to find the pull
// and the potential at every body. It stands for tree codes, whose grids narrow as they go down.
//
// nested: every inner node gets a launch: wide grids if it has many bodies, else a single block.
//         Each tail-launches its center of mass, and the driver tail-launches the walk.
// flat:   the host reads back each level and launches its grids, then sums the levels in reverse.
#include "harness.h"

constexpr int BLOCK = 256;            // a warp per octant
constexpr int LEAF = 64, WIDE = 8192; // the most bodies in a leaf, and for a single block
constexpr int MAX_DEPTH = 10;
constexpr float THETA = 0.5f, SOFTENING = 1e-6f;

struct Node {
    float4 cube, mass;                 // center and half the side; center of mass and mass
    int begin, count, depth, children; // the first of eight children, or 0

    __host__ __device__ bool is_leaf() const { return count <= LEAF || depth == MAX_DEPTH; }
    __host__ __device__ int octant(float4 body) const {
        return (body.x >= cube.x) + 2 * (body.y >= cube.y) + 4 * (body.z >= cube.z);
    }
    __host__ __device__ Node child(int which, int first, int bodies) const {
        float h = cube.w / 2;
        float4 inner = {cube.x + (which & 1 ? h : -h), cube.y + (which & 2 ? h : -h),
                        cube.z + (which & 4 ? h : -h), h};
        return {inner, {}, first, bodies, depth + 1, 0};
    }
};

struct Tree {
    int body_count, capacity;
    Node *nodes;
    int *node_count, *tallies;           // per node, eight counts and eight cursors
    float4 *even, *odd, *sorted, *field; // bodies move between `even` and `odd` as they descend

    __device__ float4 *bodies_at(int depth) const { return depth % 2 ? odd : even; }
};

// The center of `count` masses. Called by a whole warp.
template <class Get> __device__ float4 center_of_mass(int count, Get get) {
    float s[4] = {};
    for (int i = threadIdx.x % 32; i < count; i += 32) {
        float4 p = get(i);
        s[0] += p.x * p.w, s[1] += p.y * p.w, s[2] += p.z * p.w, s[3] += p.w;
    }
    for (int step = 16; step; step /= 2)
        for (float &sum : s) sum += __shfl_xor_sync(ALL_LANES, sum, step);
    return count ? float4{s[0] / s[3], s[1] / s[3], s[2] / s[3], s[3]} : float4{};
}

// A warp per node.
__global__ void sum_children(Tree tree, int first) {
    Node &node = tree.nodes[first + blockIdx.x];
    if (!node.children) return;
    float4 mass = center_of_mass(8, [&](int i) { return tree.nodes[node.children + i].mass; });
    if (threadIdx.x == 0) node.mass = mass;
}

__device__ inline int octant_begin(const Node &node, const int *counts, int which) {
    int begin = node.begin;
    for (int i = 0; i < which; i++) begin += counts[i];
    return begin;
}

// The first pass over a wide node counts its octants, and the second moves the bodies.
__global__ void partition_wide(Tree tree, int index, bool move) {
    __shared__ int counts[8], begins[8];
    Node node = tree.nodes[index];
    int *tally = tree.tallies + 16 * index, t = threadIdx.x, i = blockIdx.x * BLOCK + t;
    if (t < 8) counts[t] = 0;
    __syncthreads();
    float4 body = i < node.count ? tree.bodies_at(node.depth)[node.begin + i] : float4{};
    int which = node.octant(body), rank = i < node.count ? atomicAdd(&counts[which], 1) : 0;
    __syncthreads();
    if (t < 8 && !move) atomicAdd(&tally[t], counts[t]);
    if (t < 8 && move)
        begins[t] = octant_begin(node, tally, t) + atomicAdd(&tally[8 + t], counts[t]);
    __syncthreads();
    if (move && i < node.count) tree.bodies_at(node.depth + 1)[begins[which] + rank] = body;
}

__global__ void build_wide(Tree tree, int index);

// A block per node. It partitions the bodies unless wide grids have, and makes the children.
template <bool NESTED> __global__ void build(Tree tree, int first) {
    __shared__ int counts[8], cursors[8], children;
    int index = first + blockIdx.x, t = threadIdx.x;
    Node node = tree.nodes[index];
    if (node.is_leaf()) return;
    float4 *from = tree.bodies_at(node.depth) + node.begin, *to = tree.bodies_at(node.depth + 1);
    if (t < 8) counts[t] = node.count > WIDE ? tree.tallies[16 * index + t] : 0;
    if (t == 0) children = atomicAdd(tree.node_count, 8);
    __syncthreads();
    if (node.count <= WIDE) {
        for (int i = t; i < node.count; i += BLOCK) atomicAdd(&counts[node.octant(from[i])], 1);
        __syncthreads();
        if (t < 8) cursors[t] = octant_begin(node, counts, t);
        __syncthreads();
        for (int i = t; i < node.count; i += BLOCK)
            to[atomicAdd(&cursors[node.octant(from[i])], 1)] = from[i];
        __syncthreads();
    }
    if (children + 8 > tree.capacity) return;

    int which = t / 32, slot = children + which;
    Node child = node.child(which, octant_begin(node, counts, which), counts[which]);
    if (child.is_leaf())
        child.mass = center_of_mass(
            child.count, [&](int i) { return tree.sorted[child.begin + i] = to[child.begin + i]; });
    if (t % 32 == 0) tree.nodes[slot] = child;
    if (t == 0) tree.nodes[index].children = children;
    if (!NESTED) return;
    if (t % 32 == 0 && !child.is_leaf()) {
        if (child.count > WIDE) build_wide<<<1, 1, 0, cudaStreamFireAndForget>>>(tree, slot);
        else build<true><<<1, BLOCK, 0, cudaStreamFireAndForget>>>(tree, slot);
        check_launch();
    }
    if (t == 0) {
        sum_children<<<1, 32, 0, cudaStreamTailLaunch>>>(tree, index);
        check_launch();
    }
}

__global__ void build_wide(Tree tree, int index) {
    for (int pass = 0; pass < 2; pass++) {
        partition_wide<<<ceil_div(tree.nodes[index].count, BLOCK), BLOCK>>>(tree, index, pass);
        check_launch();
    }
    build<true><<<1, BLOCK>>>(tree, index);
    check_launch();
}

// Adds the pull of `other` to x, y and z, and its potential to w.
__device__ inline void attract(float4 &sum, float4 body, float4 other) {
    float dx = other.x - body.x, dy = other.y - body.y, dz = other.z - body.z;
    float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + SOFTENING);
    float pull = other.w * inverse * inverse * inverse;
    sum.x += pull * dx, sum.y += pull * dy, sum.z += pull * dz, sum.w += other.w * inverse;
}

__global__ void walk(Tree tree) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i >= tree.body_count) return;
    float4 body = tree.sorted[i], sum = {};
    int stack[7 * MAX_DEPTH + 1], top = 0;
    stack[top++] = 0;
    while (top) {
        Node node = tree.nodes[stack[--top]];
        float dx = node.mass.x - body.x, dy = node.mass.y - body.y, dz = node.mass.z - body.z;
        float reach = 2 * node.cube.w / THETA;
        if (dx * dx + dy * dy + dz * dz > reach * reach) attract(sum, body, node.mass);
        else if (node.children)
            for (int k = 0; k < 8; k++) stack[top++] = node.children + k;
        else
            for (int k = 0; k < node.count; k++) attract(sum, body, tree.sorted[node.begin + k]);
    }
    tree.field[i] = sum;
}

__global__ void drive(Tree tree) {
    build_wide<<<1, 1>>>(tree, 0);
    check_launch();
    walk<<<ceil_div(tree.body_count, BLOCK), BLOCK, 0, cudaStreamTailLaunch>>>(tree);
    check_launch();
}

void drive_from_host(Tree tree) {
    std::vector<int> levels = {0};
    for (int first = 0, end = 1; first < end;) {
        std::vector<Node> level = download(tree.nodes + first, end - first);
        for (int i = 0; i < end - first; i++)
            for (int pass = 0; pass < 2 && level[i].count > WIDE && !level[i].is_leaf(); pass++)
                partition_wide<<<ceil_div(level[i].count, BLOCK), BLOCK>>>(tree, first + i, pass);
        build<false><<<end - first, BLOCK>>>(tree, first);
        levels.push_back(first = end);
        end = std::min(download(tree.node_count, 1)[0], tree.capacity);
    }
    for (int i = int(levels.size()) - 2; i > 0; i--)
        sum_children<<<levels[i] - levels[i - 1], 32>>>(tree, levels[i - 1]);
    walk<<<ceil_div(tree.body_count, BLOCK), BLOCK>>>(tree);
}

// Builds the same tree, though numbered differently, and returns the launches that it takes.
size_t build_on_host(std::vector<Node> &nodes, int index, std::vector<float4> &bodies) {
    Node node = nodes[index];
    auto first = bodies.begin() + node.begin, last = first + node.count;
    double x = 0, y = 0, z = 0, m = 0;
    for (auto p = first; p < last; p++)
        x += p->x * p->w, y += p->y * p->w, z += p->z * p->w, m += p->w;
    if (node.count) nodes[index].mass = make_float4(x / m, y / m, z / m, m);
    if (node.is_leaf()) return 0;
    int children = nodes[index].children = int(nodes.size());
    nodes.resize(children + 8);
    size_t launches = node.count > WIDE ? 5 : 2;
    for (int which = 0; which < 8; which++) {
        auto end = std::partition(first, last, [&](float4 p) { return node.octant(p) == which; });
        nodes[children + which] = node.child(which, first - bodies.begin(), end - first);
        launches += build_on_host(nodes, children + which, bodies);
        first = end;
    }
    return launches;
}

bool same_tree(const Node *found, int i, const Node *wanted, int j) {
    Node a = found[i], b = wanted[j];
    bool same =
        a.begin == b.begin && a.count == b.count && !a.children == !b.children &&
        fabsf(a.mass.x - b.mass.x) + fabsf(a.mass.y - b.mass.y) + fabsf(a.mass.z - b.mass.z) <
            1e-5f &&
        fabsf(a.mass.w - b.mass.w) <= 1e-5f * b.mass.w;
    for (int k = 0; same && b.children && k < 8; k++)
        same = same_tree(found, a.children + k, wanted, b.children + k);
    return same;
}

// Compares with the direct sum. The pull's error is weighed against the pulls before they cancel.
bool field_is_right(float4 found, float4 body, const std::vector<float4> &bodies) {
    double x = 0, y = 0, z = 0, potential = 0, scale = 0;
    for (float4 other : bodies) {
        double dx = other.x - body.x, dy = other.y - body.y, dz = other.z - body.z;
        double square = dx * dx + dy * dy + dz * dz + SOFTENING;
        double part = other.w / std::sqrt(square), pull = part / square;
        x += pull * dx, y += pull * dy, z += pull * dz, potential += part,
            scale += part * part / other.w;
    }
    return std::hypot(found.x - x, found.y - y, found.z - z) < 0.03 * scale &&
           std::abs(found.w - potential) < 0.01 * potential;
}

int main(int argc, char **argv) {
    Options options = parse_options("barnes_hut", argc, argv);
    int count = options.small ? WIDE + 100 : 300000,
        clusters = options.small ? 3 : 24; // root is wide
    Random random(41);
    std::vector<float4> centers(clusters), bodies(count);
    auto between = [&](float low, float high) { return low + (high - low) * random.uniform(); };
    for (float4 &c : centers)
        c = {between(0.2f, 0.8f), between(0.2f, 0.8f), between(0.2f, 0.8f), between(0.03f, 0.19f)};
    for (float4 &body : bodies) {
        float4 c = centers[random.below(clusters)];
        float r = c.w * random.uniform(), z = between(-1, 1), angle = between(0, 6.2831853f);
        float ring = r * sqrtf(1 - z * z);
        body = {c.x + ring * cosf(angle), c.y + ring * sinf(angle), c.z + r * z,
                between(0.5f, 1.5f) / count};
    }
    const Node root = {{0.5f, 0.5f, 0.5f, 0.5f}, {}, 0, count, 0, 0};
    std::vector<Node> nodes = {root};
    const float4 *original = upload(bodies);
    size_t launches = build_on_host(nodes, 0, bodies) + 1;
    reserve_launches(options, launches);

    int capacity = int(nodes.size());
    Tree tree{count, capacity, device_array<Node>(capacity), device_array<int>(1),
              device_array<int>(16 * capacity)};
    for (float4 **array : {&tree.even, &tree.odd, &tree.sorted, &tree.field})
        *array = device_array<float4>(count);
    auto reset = [&] {
        CHECK(cudaMemcpy(tree.even, original, count * sizeof(float4), cudaMemcpyDeviceToDevice));
        copy_to_device(tree.nodes, {root}), copy_to_device(tree.node_count, {1});
        fill_bytes(tree.tallies, 0, 16 * capacity);
        fill_bytes(tree.sorted, 0, count), fill_bytes(tree.field, 0, count);
    };
    float time_us = measure(options, reset, [&] {
        if (options.nested) drive<<<1, 1>>>(tree);
        else drive_from_host(tree);
    });

    std::vector<float4> sorted = download(tree.sorted, count), field = download(tree.field, count);
    std::atomic<int> wrong{!same_tree(download(tree.nodes, capacity).data(), 0, nodes.data(), 0)};
    for (float4 value : field) wrong += !(value.w > 0);
    parallel_for(128, [&](int sample) {
        int i = Random(sample).below(count);
        wrong += !field_is_right(field[i], sorted[i], bodies);
    });
    return report(options, time_us, launches, wrong == 0);
}
