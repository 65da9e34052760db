// A kernel that fills the GPU waits for the host, which meanwhile queues trees: in streams that
// have had none, and behind a kernel that has yet to be loaded. No launch may wait for the device.
// gpu-only
#include <cstdio>

constexpr int STREAMS = 6, THREADS = 512;

__device__ unsigned leaves;

__global__ void await_host(volatile int *is_open) {
    while (threadIdx.x == 0 && !*is_open) __nanosleep(10000);
    __syncthreads();
}

__global__ void add_hundred() { atomicAdd(&leaves, 100); }

template <int Graph> __global__ void real_leaf() {
    asm volatile("bar.sync 1, 32;");
    if (threadIdx.x == 0) atomicAdd(&leaves, 1);
}

template <int Graph> __global__ void parent(int children) {
    for (int i = 0; i < children; i++) real_leaf<Graph><<<1, 32>>>();
}

int main() {
    int *is_open, processors, blocks;
    cudaStream_t gate, streams[STREAMS];
    cudaHostAlloc(&is_open, sizeof *is_open, cudaHostAllocMapped);
    cudaStreamCreateWithFlags(&gate, cudaStreamNonBlocking);
    for (cudaStream_t &stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, await_host, THREADS, 0);
    parent<0><<<1, 1, 0, streams[0]>>>(3);
    cudaDeviceSynchronize();

    *is_open = 0;
    await_host<<<processors * blocks, THREADS, 0, gate>>>(is_open);
    for (cudaStream_t stream : streams) parent<0><<<1, 1, 0, stream>>>(3);
    add_hundred<<<1, 1, 0, streams[0]>>>();
    parent<1><<<1, 1, 0, streams[0]>>>(3);
    *(volatile int *)is_open = 1;

    unsigned count = 0;
    cudaError_t status = cudaDeviceSynchronize();
    cudaMemcpyFromSymbol(&count, leaves, sizeof count);
    printf("%u counted, %s\n", count, cudaGetErrorName(status));
}
