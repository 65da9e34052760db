// Children that launch nothing wait for their own later blocks or for a sibling, while much other
// work is ready. Those that have to run together fit the GPU. The small arena makes a queue long.
// env: BROOD_FINITE_ROOM=1 BROOD_CPU_MULTIPROCESSORS=4 BROOD_ARENA_RECORDS=4096
#include <cstdio>

constexpr int MOST_GRIDS = 1024, CROWD = 768;

__device__ unsigned counts[MOST_GRIDS], ended;

__device__ void await(int index, unsigned due) {
    if (threadIdx.x == 0)
        while (*(volatile unsigned *)&counts[index] < due) __nanosleep(200);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(&ended, 1);
}

__global__ void meet(int index) {
    if (threadIdx.x == 0) atomicAdd(&counts[index], 1);
    await(index, gridDim.x);
}

template <int Graph> __global__ void watch(int index) { await(index, 1); }

template <int Graph> __global__ void set(int index) { atomicExch(&counts[index], 1); }

template <int Graph> __global__ void pass_by() {
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(&ended, 1);
}

// It never runs. Meetings are real grids in a graph where no child could launch.
__global__ void keep_meetings_on_teams() { pass_by<0><<<1, 96>>>(); }

__global__ void launch_meetings(int meetings, int blocks, int threads) {
    if (meetings < 0) keep_meetings_on_teams<<<1, 1>>>();
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < meetings) meet<<<blocks, threads, 0, cudaStreamFireAndForget>>>(index);
    __syncthreads();
    if (index >= meetings) pass_by<0><<<1, 96, 0, cudaStreamFireAndForget>>>();
}

__global__ void launch_wide_watchers(int pairs) {
    for (int i = 0; i < pairs; i++) {
        watch<1><<<1, 1024, 0, cudaStreamFireAndForget>>>(i);
        set<1><<<1, 1, 0, cudaStreamFireAndForget>>>(i);
    }
}

__global__ void launch_pair(int index) {
    if (threadIdx.x != 0) return;
    set<2><<<1, 32, 0, cudaStreamFireAndForget>>>(index);
    watch<2><<<1, 32, 0, cudaStreamFireAndForget>>>(index);
}

__global__ void launch_pairs(int pairs) {
    if (threadIdx.x < pairs) launch_pair<<<1, 32, 0, cudaStreamFireAndForget>>>(threadIdx.x);
    __syncthreads();
    if (threadIdx.x >= pairs) pass_by<2><<<1, 96, 0, cudaStreamFireAndForget>>>();
}

static void report(const char *name, unsigned blocks) {
    static const unsigned zeros[MOST_GRIDS] = {};
    unsigned count = 0;
    cudaError_t status = cudaMemcpyFromSymbol(&count, ended, sizeof count);
    printf("%s: %d blocks missing, error %d\n", name, (int)(blocks - count), status);
    fflush(stdout);
    cudaMemcpyToSymbol(counts, zeros, sizeof counts);
    cudaMemcpyToSymbol(ended, zeros, sizeof ended);
}

int main() {
    int processors;
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
    int meetings = processors < 132 ? processors * 6 : 792;
    launch_meetings<<<1, meetings>>>(meetings, 3, 256);
    report("more meetings than the GPU holds", meetings * 3);
    launch_meetings<<<1, CROWD>>>(2, 2, 256);
    report("meetings ahead of a crowd", CROWD + 2);
    launch_meetings<<<1, 1>>>(1, processors * 8, 64);
    report("a meeting that fills its first workers", processors * 8);
    launch_wide_watchers<<<1, 1>>>(meetings / 3);
    report("watchers that fill a worker each", meetings / 3);
    launch_pairs<<<1, CROWD>>>(4);
    report("pairs ahead of a crowd", CROWD);
}
