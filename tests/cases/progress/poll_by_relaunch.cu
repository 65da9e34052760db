// Kernels wait for a flag by launching themselves again until it is set, in more chains than the
// GPU holds. The kernel that sets it is launched after them, and must get its turn.
#include <cstdio>

constexpr unsigned long long patience = 10000000000; // nanoseconds

__device__ unsigned long long now() {
    unsigned long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

__device__ volatile int flag;
__device__ unsigned long long deadline;
__device__ unsigned served;

// The templates keep the ways apart, so that each is scheduled as it would be alone.
template <int way> __global__ void set() { flag = way; }

template <int way> __global__ void set_later(int steps, int threads, int shared) {
    if (steps) set_later<way><<<1, 1, 0, cudaStreamFireAndForget>>>(steps - 1, threads, shared);
    else set<way><<<1, threads, way == 6 || way == 9 ? shared : 0, cudaStreamFireAndForget>>>();
}

template <int way> __device__ bool goes_on() {
    if (threadIdx.x || blockIdx.x || now() > deadline) return false;
    if (flag != way) return true;
    atomicAdd(&served, 1);
    return false;
}

template <int way, int blocks, int threads> __global__ void again() {
    if (threads > 1) __syncthreads();
    if (goes_on<way>()) again<way, blocks, threads><<<blocks, threads, 0, cudaStreamTailLaunch>>>();
}

template <int way, int side> __global__ void in_turns() {
    if (goes_on<way>()) in_turns<way, 1 - side><<<1, 1024, 0, cudaStreamTailLaunch>>>();
}

template <int way> __global__ void forks(int more) {
    if (more) forks<way><<<1, 1, 0, cudaStreamFireAndForget>>>(more - 1);
    if (goes_on<way>()) forks<way><<<1, 1, 0, cudaStreamTailLaunch>>>(0);
}

template <int way> __global__ void errand() {}

template <int way> __device__ void queue_errands(int count) {
    for (int i = 0; i < count; i++) errand<way><<<1, 1024, 0, cudaStreamFireAndForget>>>();
}

// The next link lies between two errands, so that it is never the first to run.
template <int way, int threads> __global__ void with_errands() {
    if (threads > 1) __syncthreads();
    if (!goes_on<way>()) return;
#pragma unroll
    for (int i = 0; i < (way == 10 ? 6 : 1); i++) errand<way><<<1, threads, 0, cudaStreamFireAndForget>>>();
    with_errands<way, threads><<<1, threads, 0, cudaStreamFireAndForget>>>();
    errand<way><<<1, threads, 0, cudaStreamFireAndForget>>>();
}

template <int way> __global__ void root(int chains, int threads, int shared) {
    deadline = now() + patience;
    cudaStream_t apart = cudaStreamFireAndForget;
    for (int i = 0; i < chains; i++) {
        if constexpr (way == 1 || way == 6) again<way, 1, 1024><<<1, 1024, 0, apart>>>();
        if constexpr (way == 2) again<way, 1, 32><<<1, 32, 0, apart>>>();
        if constexpr (way == 3) again<way, 2, 512><<<2, 512, 0, apart>>>();
        if constexpr (way == 4) in_turns<way, 0><<<1, 1024, 0, apart>>>();
        if constexpr (way == 5) forks<way><<<1, 1, 0, apart>>>(0);
        if constexpr (way == 9) again<way, 400, 32><<<400, 32, 0, apart>>>();
        if constexpr (way == 7) with_errands<way, 1><<<1, 1, 0, apart>>>();
        if constexpr (way == 8 || way == 10) with_errands<way, 1024><<<1, 1024, 0, apart>>>();
        if constexpr (way == 8 || way == 10) queue_errands<way>(30);
    }
    set_later<way><<<1, 1, 0, apart>>>(20, threads, shared);
    if constexpr (way == 8 || way == 10) queue_errands<way>(200 * chains);
}

template <int way> void run(const char *name, int chains, int threads, int shared = 0) {
    unsigned seen = 0;
    cudaMemcpyToSymbol(served, &seen, sizeof seen);
    cudaFuncSetAttribute(set<way>, cudaFuncAttributeMaxDynamicSharedMemorySize, shared);
    root<way><<<1, 1>>>(chains, threads, shared);
    cudaError_t status = cudaMemcpyFromSymbol(&seen, served, sizeof seen);
    printf("%s: %s, %d chains gave up\n", name, cudaGetErrorName(status), chains - (int)seen);
}

int main() {
    int processors, shared;
    cudaDeviceGetAttribute(&shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0);
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
    int chains = 3 * processors;
    cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 2000 * processors);
    run<1>("large blocks", chains, 1);
    run<2>("small blocks before a large one", 6 * chains, 1024);
    run<3>("grids", chains, 1);
    run<4>("two kernels in turns", chains, 1);
    run<5>("single threads before a large block", 6 * chains, 1024);
    run<6>("large blocks before one that needs a multiprocessor", chains, 1, shared);
    run<7>("single threads with errands", 100 * chains, 1);
    run<8>("blocks with errands, in a long queue", chains, 1);
    run<9>("a wide grid before one that needs a multiprocessor", 1, 1, shared);
    run<10>("blocks with more errands than they keep", chains, 1);
}
