// Another thread's kernel never runs between a parent and its children, if its stream is the same
// or is ordered with theirs.
#include <atomic>
#include <cstdio>
#include <thread>

constexpr int trees = 60, most_audits = 2000;

__device__ int children = 4, unfinished, intrusions;

__global__ void child() { atomicSub(&unfinished, 1); }

__global__ void parent() {
    unfinished = children;
    for (int i = 0; i < children; i++) child<<<1, 1>>>();
}

__global__ void audit() { intrusions += unfinished != 0; }

void race(const char *title, cudaStream_t for_trees, cudaStream_t for_audits) {
    int seen = 0;
    std::atomic<bool> has_begun{false}, has_ended{false};
    cudaMemcpyToSymbol(intrusions, &seen, sizeof seen);
    std::thread auditor([&] {
        for (int i = 0; i < most_audits && !has_ended; i++) {
            audit<<<1, 1, 0, for_audits>>>();
            has_begun = true;
            std::this_thread::yield();
        }
    });
    while (!has_begun) std::this_thread::yield();
    for (int i = 0; i < trees; i++) parent<<<1, 1, 0, for_trees>>>();
    has_ended = true;
    auditor.join();
    cudaDeviceSynchronize();
    cudaError_t status = cudaMemcpyFromSymbol(&seen, intrusions, sizeof seen);
    printf("%s: %d intrusions, %s\n", title, seen, cudaGetErrorName(status));
}

int main() {
    cudaStream_t blocking;
    cudaStreamCreate(&blocking);
    race("the legacy stream", cudaStreamLegacy, cudaStreamLegacy);
    race("a created stream", blocking, blocking);
    race("trees in the legacy stream", cudaStreamLegacy, blocking);
    race("audits in the legacy stream", cudaStreamPerThread, cudaStreamLegacy);
}
