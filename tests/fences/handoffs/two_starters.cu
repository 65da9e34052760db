// Launches that the host runtime does not see start at once, and take turns at their one slot.
#include "cells.cuh"

__global__ void hold(volatile int *may_start) {
    while (!*may_start) __nanosleep(100);
}

__global__ void parent() {
    put<<<1, 1>>>(0, 0);
    cudaDeviceSynchronize();
}

static void launch_both(int) {
    int *may_start;
    cudaMallocHost(&may_start, sizeof *may_start);
    *may_start = 0;
    void *arguments[] = {&may_start};
    cudaKernelNodeParams holding = {(void *)hold, dim3(1), dim3(1), 0, arguments, nullptr};
    cudaKernelNodeParams waiting = {(void *)parent, dim3(1), dim3(1), 0, nullptr, nullptr};
    cudaGraph_t graph;
    cudaGraphNode_t first, next;
    cudaGraphExec_t instance;
    cudaGraphCreate(&graph, 0);
    cudaGraphAddKernelNode(&first, graph, nullptr, 0, &holding);
    for (int i = 0; i < 4; i++) cudaGraphAddKernelNode(&next, graph, &first, 1, &waiting);
    cudaGraphInstantiate(&instance, graph, 0);
    cudaGraphLaunch(instance, nullptr);
    *(volatile int *)may_start = 1;
}

int main() { return in_rounds(1, launch_both); }
