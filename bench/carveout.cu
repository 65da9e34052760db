// How many blocks of a kernel a multiprocessor holds at once, when the host launches it and when
// the device does. Build it with nvcc to see NVIDIA's runtime, and with broodcc to see a real grid.
//
//     nvcc -O3 -arch=sm_90 -rdc=true bench/carveout.cu -o carveout && ./carveout
#include <algorithm>
#include <cstdio>

constexpr int THREADS = 128, SHARED_WORDS = 2048, BLOCKS = 8192, MOST_PROCESSORS = 1024;

__device__ int live[MOST_PROCESSORS], most[MOST_PROCESSORS];

__device__ void count_neighbours(int *unused) {
    __shared__ int tile[SHARED_WORDS];
    int processor;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(processor));
    tile[threadIdx.x] = processor;
    if (threadIdx.x == 0) atomicMax(most + processor, atomicAdd(live + processor, 1) + 1);
    __nanosleep(30000);
    asm volatile("bar.sync 1, %0;" ::"n"(THREADS) : "memory"); // which no worker runs
    if (threadIdx.x == 0) atomicSub(live + processor, 1);
    if (unused) *unused = tile[*unused];
}

__global__ void plain(int *unused) { count_neighbours(unused); }
__global__ void __launch_bounds__(THREADS) bounded(int *unused) { count_neighbours(unused); }

__global__ void parent(bool is_bounded) {
    if (is_bounded) bounded<<<BLOCKS, THREADS>>>(nullptr);
    else plain<<<BLOCKS, THREADS>>>(nullptr);
}

// Over the multiprocessors, of the most blocks that each has held since the last call.
int median_blocks() {
    int seen[MOST_PROCESSORS], none[MOST_PROCESSORS] = {}, processors = 0;
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
    if (cudaMemcpyFromSymbol(seen, most, sizeof seen) != cudaSuccess) return -1;
    cudaMemcpyToSymbol(most, none, sizeof none);
    std::sort(seen, seen + processors);
    return seen[processors / 2];
}

int main() {
    for (bool is_bounded : {false, true}) {
        (is_bounded ? bounded : plain)<<<BLOCKS, THREADS>>>(nullptr);
        int from_host = median_blocks();
        parent<<<1, 1>>>(is_bounded);
        printf("%s launch bounds: %d from the host, %d from the device\n",
               is_bounded ? "with" : "without", from_host, median_blocks());
    }
}
