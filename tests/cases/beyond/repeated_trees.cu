// Trees that repeat, so that the host tries other ways to run them, and then change without notice.
// flags: -Xlinker --wrap=cudaEventElapsedTime
// env: BROOD_STRAY_STREAMS=1
// lowered-only
// bypasses
#include <cstdio>

constexpr int TREES = 20, CROWD = 2500; // NVIDIA's runtime has no places for a crowd
constexpr int MUCH_SHARED = 60000;
constexpr float LONG_MS = 1, SHORT_MS = 0.09f;

// Each tree seems a little faster than the last, so that whatever the host tries wins.
static float seeming_ms, speedup = 0.98f;
extern "C" cudaError_t __real_cudaEventElapsedTime(float *, cudaEvent_t, cudaEvent_t);
extern "C" cudaError_t __wrap_cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t stop) {
    cudaError_t status = __real_cudaEventElapsedTime(ms, start, stop);
    *ms = seeming_ms *= speedup;
    return status;
}

__device__ unsigned total, offset;
__device__ int wanted;

__global__ void count() { atomicAdd(&total, 1); }
__global__ void append(unsigned digit) { total = total * 31 + digit + offset; }

__global__ void count_with_named_barrier() {
    asm volatile("bar.sync 1, 32;");
    if (threadIdx.x == 0) atomicAdd(&total, 1);
}

// The tail shows in the scheduler's paths which trees it has run.
__device__ void launch_leaves(int leaves) {
#pragma unroll 1
    for (int i = 0; i < leaves; i++) count<<<1, 1>>>();
    count<<<1, 1, 0, cudaStreamTailLaunch>>>();
}

__global__ void alike(int, int leaves) { launch_leaves(leaves); }
__global__ void large(int leaves) { launch_leaves(leaves); }
__global__ void by_argument(int leaves) { launch_leaves(leaves); }
__global__ void by_memory() { launch_leaves(wanted); }
__global__ void by_child(int leaves) { launch_leaves(leaves); }
__global__ void by_child_from_memory() { by_child<<<1, 1>>>(wanted); }

__global__ void by_shape() {
    count<<<1, 1>>>();
    if (blockIdx.x == 0) count<<<1, 1, 0, cudaStreamTailLaunch>>>();
}

// NVIDIA's runtime can hang when lanes are in these two launches at once.
__global__ void lanes_apart(int) {
    if (!threadIdx.x) count<<<1, 1, 0, cudaStreamTailLaunch>>>();
    if (threadIdx.x) count<<<1, 1, 0, cudaStreamFireAndForget>>>();
    if (threadIdx.x > 1) count<<<1, 1, 0, cudaStreamTailLaunch>>>();
}

// Here they can meet before the tail.
__global__ void lanes_meet() {
    if (threadIdx.x) count<<<1, 1>>>();
    else count<<<1, 1, 0, cudaStreamTailLaunch>>>();
}

__global__ void start_lanes_apart() { lanes_apart<<<1, 2>>>(0); }

__global__ void with_much_shared() { launch_leaves(CROWD); }
__global__ void by_opt_in() { with_much_shared<<<1, 1, MUCH_SHARED>>>(), launch_leaves(0); }

__global__ void with_limit() {
    size_t depth = 0;
    cudaDeviceGetLimit(&depth, cudaLimitDevRuntimeSyncDepth);
    append<<<1, 1, 0, cudaStreamTailLaunch>>>(depth);
}

// NVIDIA's runtime refuses these streams in this call.
__global__ void by_call(bool is_tail) {
    cudaLaunchDevice((void *)count, nullptr, 1, 1, 0, is_tail ? cudaStreamTailLaunch : cudaStreamFireAndForget);
}

__global__ void link(int left) {
    if (threadIdx.x == 0 && left) link<<<1, 32>>>(left - 1);
}

__global__ void long_chain() {
    link<<<1, 32>>>(CROWD);
    launch_leaves(0);
}

// Each round's stream comes after the last, and its fill before its digits.
__device__ void launch_rounds(int rounds, unsigned *filled) {
#pragma unroll 1
    for (int i = 0; i < rounds; i++) {
        cudaStream_t stream;
        cudaEvent_t done;
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
        cudaEventCreateWithFlags(&done, cudaEventDisableTiming);
        if (filled) cudaMemsetAsync(filled, i + 1, sizeof *filled);
        cudaEventRecord(done);
        cudaStreamWaitEvent(stream, done);
        for (unsigned digit = 0; digit < 3; digit++) append<<<1, 1, 0, stream>>>(digit);
        cudaEventRecord(done, stream);
        cudaStreamWaitEvent(0, done);
        cudaEventDestroy(done);
        cudaStreamDestroy(stream);
    }
}

__global__ void in_streams() { launch_rounds(8, nullptr), launch_leaves(0); }
__global__ void direct_in_streams() { launch_rounds(wanted, &offset); }

// The children of a block's threads take turns.
__global__ void direct_in_block() {
    for (int i = 0; i < wanted; i++) append<<<1, 1>>>(1);
    if (cudaEventRecord(nullptr) != cudaSuccess) append<<<1, 1>>>(1);
}

// Each thread counts its refused launches too.
template <bool IsReal> __global__ void direct() {
    auto child = IsReal ? count_with_named_barrier : count;
    for (int i = 0; i < wanted; i++) {
        child<<<i % 2, 32, 0, i % 4 == 1 ? cudaStreamFireAndForget : 0>>>();
        if (cudaGetLastError() == cudaErrorInvalidConfiguration) atomicAdd(&total, 1000);
    }
}

__device__ unsigned lock;

__global__ void add_under_lock(unsigned amount) {
    while (atomicCAS(&lock, 0, 1)) continue;
    __threadfence();
    *(volatile unsigned *)&total += amount;
    __threadfence();
    atomicExch(&lock, 0);
}

// It launches as CUB does.
__global__ void direct_by_buffer() {
    for (int i = 0; i < wanted; i++) {
        unsigned *amount = (unsigned *)cudaGetParameterBuffer(4, 4);
        *amount = 1 + blockIdx.x;
        cudaLaunchDevice((void *)add_under_lock, amount, 2, 1, 0, 0);
    }
}

template <bool IsReal> __global__ void seldom(int blocks) {
    auto child = IsReal ? count_with_named_barrier : count;
    __syncthreads(); // or it would be direct
#pragma unroll 1
    for (int i = 0; i < wanted; i++) child<<<blocks, 32, 0, cudaStreamFireAndForget>>>();
}

__global__ void count_once() { atomicAdd(&total, 1); }

__global__ void childless(int leaves) {
    atomicAdd(&total, 100000);
#pragma unroll 1
    for (int i = 0; i < leaves; i++) count_once<<<1, 1>>>();
}

template <typename Launch> void repeat(const char *name, float ms, Launch launch) {
    unsigned counted = 0;
    seeming_ms = ms;
    cudaMemcpyToSymbol(total, &counted, sizeof counted);
    for (int tree = 0; tree < TREES; tree++) launch(tree), cudaDeviceSynchronize();
    cudaMemcpyFromSymbol(&counted, total, sizeof counted);
    printf("%s: counted %u, error %d\n", name, counted, cudaGetLastError());
}

void want(int count) { cudaMemcpyToSymbol(wanted, &count, sizeof count); }
int leaves(int tree) { return tree == TREES / 2 ? CROWD : 2; }

int main() {
    repeat("alike", LONG_MS, [](int tree) { alike<<<1, 1>>>(tree, 2); });
    repeat("large", 10 * LONG_MS, [](int tree) { large<<<1, 1>>>(1500); });
    repeat("argument", LONG_MS, [](int tree) { by_argument<<<1, 1>>>(leaves(tree)); });
    repeat("shape", LONG_MS, [](int tree) { by_shape<<<leaves(tree), 1>>>(); });
    repeat("memory", LONG_MS, [](int tree) { want(leaves(tree)), by_memory<<<1, 1>>>(); });
    repeat("child", LONG_MS, [](int tree) { want(leaves(tree)), by_child_from_memory<<<1, 1>>>(); });
    repeat("opt-in", LONG_MS, [](int tree) {
        if (tree == TREES - 2)
            cudaFuncSetAttribute(with_much_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, MUCH_SHARED);
        by_opt_in<<<1, 1>>>();
    });
    cudaDeviceSetLimit(cudaLimitDevRuntimeSyncDepth, 7);
    repeat("limit", LONG_MS, [](int) { with_limit<<<1, 1>>>(); });
    repeat("call", LONG_MS, [](int tree) { by_call<<<1, 1>>>(tree % 2); });
    repeat("lanes", LONG_MS, [](int) { lanes_apart<<<1, 2>>>(0); });
    repeat("lanes meet", LONG_MS, [](int) { lanes_meet<<<1, 7>>>(); });
    repeat("child's lanes", LONG_MS, [](int) { start_lanes_apart<<<1, 1>>>(); });
    repeat("chain", 100 * LONG_MS, [](int) { long_chain<<<1, 1>>>(); });
    repeat("streams", LONG_MS, [](int) { in_streams<<<1, 1>>>(); });

    repeat("direct streams", LONG_MS, [](int tree) { want(leaves(tree) / 2), direct_in_streams<<<1, 1>>>(); });
    repeat("direct block", LONG_MS, [](int tree) { want(leaves(tree) / 50), direct_in_block<<<1, 64>>>(); });
    repeat("direct", LONG_MS, [](int tree) { want(leaves(tree)), direct<false><<<2, 2>>>(); });
    repeat("direct real", LONG_MS, [](int tree) { want(leaves(tree)), direct<true><<<1, 3>>>(); });
    repeat("direct buffer", LONG_MS, [](int tree) { want(leaves(tree) / 2), direct_by_buffer<<<2, 1>>>(); });

    repeat("never", SHORT_MS, [](int) { want(0), seldom<false><<<1, 2>>>(9); });
    repeat("light", SHORT_MS, [](int tree) { want(tree % 2), seldom<false><<<1, 2>>>(9); });
    repeat("refused", SHORT_MS, [](int tree) { want(1), seldom<false><<<1, 2>>>(tree % 2); });
    repeat("crowd", SHORT_MS, [](int tree) { want(leaves(tree)), seldom<false><<<1, 2>>>(1); });
    repeat("never real", SHORT_MS, [](int) { want(0), seldom<true><<<1, 2>>>(1); });
    repeat("real", SHORT_MS, [](int tree) { want(tree % 2), seldom<true><<<1, 2>>>(1); });

    speedup = 1; // so that no bypass wins
    repeat("childless", LONG_MS, [](int tree) { childless<<<1, 2>>>(tree == TREES / 2 ? 3 : 0); });
    speedup = 0.98f;

    cudaStream_t other;
    cudaStreamCreate(&other);
    by_memory<<<1, 1, 0, other>>>(), cudaDeviceSynchronize();
    repeat("large with two streams", 10 * LONG_MS, [](int) { by_child<<<1, 1>>>(1500); });
}
