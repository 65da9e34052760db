// A stream comes to its wait when the event has fired already.
#include "cells.cuh"

__global__ void root() {
    cudaStream_t stream;
    cudaEvent_t event;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    put<<<1, 1, 0, stream>>>(0, 10);
    cudaEventRecord(event, stream);
    put<<<1, 1>>>(1, 80);
    cudaStreamWaitEvent(0, event, 0);
    get<<<1, 1>>>(0, 2);
}

int main() {
    return in_rounds(3, [](int) { root<<<1, 1>>>(); });
}
