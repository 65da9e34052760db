// Shortest paths from one vertex of an R-MAT graph, by Bellman-Ford over a frontier. A round reads
// only the distances of the round before, so the frontiers do not depend on timing. It stands for
// the published graph benchmarks of dynamic parallelism. The host loops until nothing improves.
//
// nested: a thread per vertex; one in the frontier with more than SETTING edges launches a grid
//         over them on its block's implicit stream.
// flat:   every thread loops over its own edges.
#include <queue>
#include <utility>

#include "harness.h"

constexpr int BLOCK = 256, CHILD_BLOCK = 128;
constexpr int MAX_WEIGHT = 16;
constexpr int FAR = 0x3f3f3f3f;

struct Paths {
    int vertices;
    const int *offsets, *neighbors, *weights;
    int *distances, *offers; // as of the last round, and the best so far
    int *in_frontier, *improved;

    __device__ void relax(int edge, int distance) const {
        int to = neighbors[edge], offer = distance + weights[edge];
        if (offer < distances[to]) atomicMin(&offers[to], offer);
    }
};

__global__ void relax_edges(Paths paths, int first, int degree, int distance) {
    int i = blockIdx.x * CHILD_BLOCK + threadIdx.x;
    if (i < degree) paths.relax(first + i, distance);
}

template <bool NESTED> __global__ void relax_frontier(Paths paths, int threshold) {
    int v = blockIdx.x * BLOCK + threadIdx.x;
    if (v >= paths.vertices || !paths.in_frontier[v]) return;
    int first = paths.offsets[v], degree = paths.offsets[v + 1] - first;
    int distance = paths.distances[v];
    if (NESTED && degree > threshold) {
        relax_edges<<<ceil_div(degree, CHILD_BLOCK), CHILD_BLOCK>>>(paths, first, degree, distance);
        check_launch();
    } else {
        for (int i = 0; i < degree; i++) paths.relax(first + i, distance);
    }
}

// The vertices that got a better offer are the next frontier.
__global__ void accept_offers(Paths paths) {
    int v = blockIdx.x * BLOCK + threadIdx.x;
    bool better = v < paths.vertices && paths.offers[v] < paths.distances[v];
    if (v < paths.vertices) paths.in_frontier[v] = better;
    if (better) paths.distances[v] = paths.offers[v];
    if (__syncthreads_or(better) && threadIdx.x == 0) atomicOr(paths.improved, 1);
}

// Plays the rounds, and returns the launches of each.
std::vector<size_t> launches_by_round(const Graph &graph, const std::vector<int> &weights,
                                      std::vector<int> offers, int threshold) {
    std::vector<int> distances(graph.vertices(), FAR);
    std::vector<size_t> launches;
    while (offers != distances) {
        std::vector<int> before = std::exchange(distances, offers);
        launches.push_back(0);
        for (int v = 0; v < graph.vertices(); v++) {
            if (distances[v] == before[v]) continue;
            launches.back() += graph.degree(v) > threshold;
            for (int e = graph.offsets[v]; e < graph.offsets[v + 1]; e++) {
                int &offer = offers[graph.neighbors[e]];
                offer = std::min(offer, distances[v] + weights[e]);
            }
        }
    }
    return launches;
}

std::vector<int> dijkstra(const Graph &graph, const std::vector<int> &weights, int source) {
    using Entry = std::pair<int, int>; // distance and vertex
    std::priority_queue<Entry, std::vector<Entry>, std::greater<Entry>> queue;
    std::vector<int> distances(graph.vertices(), FAR);
    queue.push({distances[source] = 0, source});
    while (!queue.empty()) {
        auto [distance, v] = queue.top();
        queue.pop();
        if (distance > distances[v]) continue;
        for (int e = graph.offsets[v]; e < graph.offsets[v + 1]; e++) {
            int to = graph.neighbors[e], offer = distance + weights[e];
            if (offer < distances[to]) queue.push({distances[to] = offer, to});
        }
    }
    return distances;
}

int main(int argc, char **argv) {
    Options options = parse_options("sssp", argc, argv);
    int threshold = options.setting_or(64);
    Graph graph = options.small ? rmat_graph(10, 8) : rmat_graph(15, 16);
    int vertices = graph.vertices(), source = 0;
    for (int v = 0; v < vertices; v++)
        if (graph.degree(v) > graph.degree(source)) source = v;
    Random random(47);
    std::vector<int> weights(graph.neighbors.size()), start(vertices, FAR);
    for (int &weight : weights) weight = 1 + random.below(MAX_WEIGHT);
    start[source] = 0;
    std::vector<size_t> launches = launches_by_round(graph, weights, start, threshold);
    reserve_launches(options, *std::max_element(launches.begin(), launches.end()));

    Paths paths{vertices,
                upload(graph.offsets),
                upload(graph.neighbors),
                upload(weights),
                device_array<int>(vertices),
                device_array<int>(vertices),
                device_array<int>(vertices),
                device_array<int>(1)};
    auto reset = [&] {
        fill_bytes(paths.distances, FAR & 0xff, vertices);
        copy_to_device(paths.offers, start);
    };
    float time_us = measure(options, reset, [&] {
        for (int blocks = ceil_div(vertices, BLOCK);;) {
            fill_bytes(paths.improved, 0, 1);
            accept_offers<<<blocks, BLOCK>>>(paths);
            if (!download(paths.improved, 1)[0]) return;
            if (options.nested) relax_frontier<true><<<blocks, BLOCK>>>(paths, threshold);
            else relax_frontier<false><<<blocks, BLOCK>>>(paths, threshold);
        }
    });
    return report(options, time_us, std::accumulate(launches.begin(), launches.end(), size_t(0)),
                  download(paths.distances, vertices) == dijkstra(graph, weights, source));
}
