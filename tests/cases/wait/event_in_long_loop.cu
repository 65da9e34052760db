// A loop may record events more often than the arena has records left. An event that has fired
// stays so, however many recordings follow.
// env: BROOD_ARENA_RECORDS=4096
#include <cstdio>

constexpr int idle_streams = 2800, trips = 12, recordings = 120;
__device__ unsigned value, failures;

__global__ void append(unsigned digit) { value = value * 31 + digit; }

__global__ void solver() {
    cudaStream_t streams[2];
    cudaEvent_t first, latest;
#pragma unroll 1
    for (int i = 0; i < idle_streams; i++)  // these leave few records, which keeps the loop short
        cudaStreamCreateWithFlags(&streams[0], cudaStreamNonBlocking);
    for (cudaStream_t &stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&first, cudaEventDisableTiming);
    cudaEventCreateWithFlags(&latest, cudaEventDisableTiming);
    cudaEventRecord(first, streams[0]);
#pragma unroll 1
    for (int trip = 0; trip < trips; trip++) {
        append<<<1, 1, 0, streams[0]>>>(trip);
        cudaStreamWaitEvent(streams[0], first, 0);  // its signal now serves a later recording
#pragma unroll 1
        for (int i = 0; i < recordings; i++) cudaEventRecord(latest, streams[0]);
        cudaStreamWaitEvent(streams[1], latest, 0);
        append<<<1, 1, 0, streams[1]>>>(7);
        cudaDeviceSynchronize();
        failures += cudaGetLastError() != cudaSuccess;
    }
}

int main() {
    unsigned seen = 0, failed = 0, expected = 0;
    solver<<<1, 1>>>();
    cudaMemcpyFromSymbol(&seen, value, sizeof seen);
    cudaError_t status = cudaMemcpyFromSymbol(&failed, failures, sizeof failed);
    for (int trip = 0; trip < trips; trip++) expected = (expected * 31 + trip) * 31 + 7;
    printf("%u trips failed, %s order, error %d\n", failed, seen == expected ? "right" : "wrong",
           status);
}
