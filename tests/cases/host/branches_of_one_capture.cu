// Two threads capture a branch each, in streams that have the same handle, and the two trees wait
// for each other. CUDA does not promise that branches overlap, but the CPU device's do.
// cpu-only
#include <atomic>
#include <cstdio>
#include <thread>

__device__ volatile int arrived[2];
__device__ int leaves;

__global__ void leaf() { atomicAdd(&leaves, 1); }

__global__ void meet(int own) {
    arrived[own] = 1;
    while (!arrived[!own]) continue;
    leaf<<<1, 1>>>();
}

int main() {
    cudaStream_t stream;
    cudaEvent_t fork, joins[2];
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    std::atomic<int> turn{0};
    cudaStreamCreate(&stream);
    for (cudaEvent_t *event : {&fork, joins, joins + 1}) cudaEventCreate(event);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    cudaEventRecord(fork, stream);
    auto capture_branch = [&](int own) {
        cudaStreamWaitEvent(cudaStreamPerThread, fork);
        meet<<<1, 1, 0, cudaStreamPerThread>>>(own);
        cudaEventRecord(joins[own], cudaStreamPerThread);
    };
    capture_branch(0);
    std::thread other([&] {
        capture_branch(1);
        for (turn = 1; turn != 2;) std::this_thread::yield(); // its stream must outlive the capture
    });
    while (turn != 1) std::this_thread::yield();
    for (cudaEvent_t join : joins) cudaStreamWaitEvent(stream, join);
    cudaStreamEndCapture(stream, &graph);
    turn = 2;
    other.join();

    int seen = 0;
    cudaGraphInstantiate(&instance, graph, 0);
    cudaGraphLaunch(instance, stream);
    cudaStreamSynchronize(stream);
    cudaMemcpyFromSymbol(&seen, leaves, sizeof seen);
    printf("%d leaves, error %d\n", seen, cudaGetLastError());
}
