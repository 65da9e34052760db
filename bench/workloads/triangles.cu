// Counts the triangles of an R-MAT graph, each at its vertex of lowest number. It stands for graph
// codes whose children have loops of uneven length.
//
// nested: a thread per vertex; one with many higher neighbors launches a thread for each of them,
//         in the thread's own stream.
// flat:   a thread per edge.
#include "harness.h"

constexpr int BLOCK = 128;

// Only the edges that lead to a higher vertex.
struct Upward {
    int vertices;
    const int *offsets, *neighbors;
};

// The vertices above both ends of the edge. The host's pointers are its own.
__host__ __device__ inline unsigned count_common(const Upward &graph, int vertex, int edge) {
    int other = graph.neighbors[edge], at = graph.offsets[other], end = graph.offsets[other + 1];
    int own = edge + 1, own_end = graph.offsets[vertex + 1];
    unsigned count = 0;
    while (own < own_end && at < end) {
        int a = graph.neighbors[own], b = graph.neighbors[at];
        count += a == b, own += a <= b, at += b <= a;
    }
    return count;
}

__global__ void count_edges(Upward graph, int vertex, unsigned *counts) {
    int edge = graph.offsets[vertex] + blockIdx.x * blockDim.x + threadIdx.x;
    if (edge < graph.offsets[vertex + 1])
        atomicAdd(counts + vertex, count_common(graph, vertex, edge));
}

__global__ void count_vertices(Upward graph, int launch_degree, unsigned *counts) {
    int vertex = blockIdx.x * BLOCK + threadIdx.x;
    if (vertex >= graph.vertices) return;
    int begin = graph.offsets[vertex], end = graph.offsets[vertex + 1];
    if (end - begin > launch_degree) {
        count_edges<<<ceil_div(end - begin, 32), 32, 0, cudaStreamPerThread>>>(graph, vertex,
                                                                               counts);
        check_launch();
    } else {
        for (int edge = begin; edge < end; edge++)
            counts[vertex] += count_common(graph, vertex, edge);
    }
}

__global__ void count_all_edges(Upward graph, const int *sources, int edges, unsigned *counts) {
    int edge = blockIdx.x * BLOCK + threadIdx.x;
    if (edge < edges) atomicAdd(counts + sources[edge], count_common(graph, sources[edge], edge));
}

int main(int argc, char **argv) {
    Options options = parse_options("triangles", argc, argv);
    Graph whole = options.small ? rmat_graph(8, 8) : rmat_graph(15, 8);
    int vertices = whole.vertices(), launch_degree = options.setting_or(4);
    std::vector<int> offsets{0}, neighbors, sources;
    size_t launches = 0;
    for (int v = 0; v < vertices; v++) {
        for (int edge = whole.offsets[v]; edge < whole.offsets[v + 1]; edge++)
            if (whole.neighbors[edge] > v)
                neighbors.push_back(whole.neighbors[edge]), sources.push_back(v);
        offsets.push_back(int(neighbors.size()));
        launches += offsets[v + 1] - offsets[v] > launch_degree;
    }
    std::vector<unsigned> expected(vertices);
    parallel_for(vertices, [&](int v) {
        for (int edge = offsets[v]; edge < offsets[v + 1]; edge++)
            expected[v] += count_common({vertices, offsets.data(), neighbors.data()}, v, edge);
    });
    reserve_launches(options, launches);

    Upward graph{vertices, upload(offsets), upload(neighbors)};
    const int *device_sources = upload(sources);
    int edges = int(sources.size());
    unsigned *counts = device_array<unsigned>(vertices);
    auto reset = [&] { fill_bytes(counts, 0, vertices); };
    float time_us = measure(options, reset, [&] {
        if (options.nested)
            count_vertices<<<ceil_div(vertices, BLOCK), BLOCK>>>(graph, launch_degree, counts);
        else
            count_all_edges<<<ceil_div(edges, BLOCK), BLOCK>>>(graph, device_sources, edges,
                                                               counts);
    });
    return report(options, time_us, launches, download(counts, vertices) == expected);
}
