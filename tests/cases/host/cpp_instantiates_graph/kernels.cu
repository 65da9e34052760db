__global__ void child(int *total, int amount) { *total += amount; }
__global__ void parent(int *total, int amount) { child<<<1, 1>>>(total, amount); }
__global__ void double_total(int *total) { *total *= 2; }

cudaGraph_t build_graph(int *total, int amount) {
    void *arguments[] = {&total, &amount};
    cudaKernelNodeParams adding = {(void *)parent, dim3(1), dim3(1), 0, arguments, nullptr};
    cudaKernelNodeParams doubling = {(void *)double_total, dim3(1), dim3(1), 0, arguments, nullptr};
    cudaGraph_t graph;
    cudaGraphNode_t first, second;
    cudaGraphCreate(&graph, 0);
    cudaGraphAddKernelNode(&first, graph, nullptr, 0, &adding);
    cudaGraphAddKernelNode(&second, graph, &first, 1, &doubling);
    return graph;
}

cudaError_t update(cudaGraphExec_t instance, cudaGraph_t graph) {
    cudaGraphExecUpdateResultInfo details;
    return cudaGraphExecUpdate(instance, graph, &details);
}
