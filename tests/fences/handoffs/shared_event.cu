// One block waits for an event that another has just recorded, with nothing else to order the two.
#include "cells.cuh"

__global__ void parent(cudaEvent_t event) {
    if (threadIdx.x) return;
    if (blockIdx.x == 0) {
        cudaEventRecord(event, 0);
        return dawdle(200);
    }
    dawdle(40);
    // This block is too small for the child, so the wait goes to another team.
    put<<<1, 1024>>>(0, 0);
    cudaStreamWaitEvent(0, event, 0);
}

// brood keeps the event until the tree ends.
__global__ void root() {
    cudaEvent_t event;
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    parent<<<2, 544>>>(event);
}

int main() {
    return in_rounds(3, [](int) { root<<<1, 1>>>(); });
}
