// Each of the scheduler's fast paths, then a launch that just misses its condition.
// tests/runtime/paths checks which were taken. Templates give each scenario a launch graph of its
// own.
// flags: -Xlinker --wrap=cudaEventElapsedTime
#include <cstdio>
#include <initializer_list>

#define UNORDERED 0, cudaStreamFireAndForget

__device__ unsigned total;

template <int Scenario> __global__ void count() { atomicAdd(&total, 1); }

template <int Children> __global__ void launch_several() {
    for (int i = 0; i < Children; i++) count<100 + Children><<<1, 2, UNORDERED>>>();
}

template <int Threads> __global__ void launch_heir() { count<200 + Threads><<<1, Threads>>>(); }

template <int Blocks> __global__ void launch_from_each_lane() {
    count<300 + Blocks><<<Blocks, 1, UNORDERED>>>();
}

template <bool Meets> __global__ void count_after_barrier() {
    if (Meets) __syncthreads();
    atomicAdd(&total, 1);
}

template <int Scenario> __global__ void meet_and_count() {
    __syncthreads();
    atomicAdd(&total, 1);
}

__device__ int rounds = 1;

__global__ void count_unevenly() {
#pragma unroll 1
    for (int i = 0, end = rounds; i < end; i++) atomicAdd(&total, 1);
}

template <int Grids> __global__ void launch_wide_grids() {
    for (int i = 0; i < Grids; i++) count<400 + Grids><<<16, 64>>>();
}

template <int Blocks, bool Ordered> __global__ void launch_wide_grid() {
    if constexpr (Ordered) meet_and_count<2 * Blocks + 1><<<Blocks, 32>>>();
    else meet_and_count<2 * Blocks><<<Blocks, 32, UNORDERED>>>();
}

template <int Blocks, bool Ordered> __global__ void launch_wide_then_parent() {
    meet_and_count<2 * Blocks + Ordered><<<9, 32>>>();
    launch_wide_grid<Blocks, Ordered><<<1, 1>>>();
}

// A tail comes in time to be posted ahead only now and then, so there are many.
template <int Blocks> __global__ void count_and_step(int steps) {
    atomicAdd(&total, 1);
    if (steps && blockIdx.x + threadIdx.x == 0) count_and_step<Blocks><<<Blocks, 32, 0, cudaStreamTailLaunch>>>(steps - 1);
}

template <int Blocks> __global__ void start_steps() { count_and_step<Blocks><<<9, 32>>>(20); }

template <int Blocks> __global__ void launch_uneven_blocks() { count_unevenly<<<Blocks, 32>>>(); }

__device__ void dawdle() {
#pragma unroll 1
    for (int i = 0; i < 3000; i++) atomicAdd(&total, 1);
}

template <bool Lingers> __global__ void launch_amid_loops() {
    dawdle();
    count<500 + Lingers><<<1, 1, UNORDERED>>>();
    if (Lingers) dawdle();
}

template <int Scenario> __global__ void launch_two() {
    for (int i = 0; i < 2; i++) count<Scenario><<<1, 2, UNORDERED>>>();
}

template <int Blocks> __global__ void launch_many_parents() {
    launch_two<600 + Blocks><<<1, 1, UNORDERED>>>();
}

template <int Launches> __global__ void use_stream() {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    for (int i = 0; i < Launches; i++) count<700 + Launches><<<1, 1, 0, stream>>>();
    cudaStreamDestroy(stream);
}

template <int Launches, int Threads> __global__ void start_stream_user() { use_stream<Launches><<<1, Threads>>>(); }

template <int Blocks> __global__ void launch_from_first_blocks() {
    if (blockIdx.x < Blocks) count<800 + Blocks><<<1, 1>>>();
}

template <int Shapes> __global__ void launch_chain() {
    count<1000 + Shapes><<<1, 1 + threadIdx.x % Shapes>>>();
}

template <int Growth> __global__ void launch_self(int depth) {
    atomicAdd(&total, 1);
    if (depth && threadIdx.x == 0) launch_self<Growth><<<1, blockDim.x + Growth>>>(depth - 1);
}

// The first grid founds a persistent grid that is sure to have a member for each block of the
// others.
template <int Blocks> __global__ void launch_three_grids() {
    for (int i = 0; i < 3; i++) count<1500 + Blocks><<<i == 1 ? Blocks : 16, 64>>>();
}

template <int Threads> __global__ void launch_two_block_sizes() {
    for (int i = 0; i < 4; i++) count<2000 + Threads><<<16, 128>>>(), count<2400 + Threads><<<16, Threads>>>();
}

__global__ void launch_long_grid() { count<2200><<<1024, 32>>>(); }

template <int Rows> __global__ void launch_wide_tail() {
    count_after_barrier<true><<<dim3(2, Rows), 32, 0, cudaStreamTailLaunch>>>();
}

// On the CPU device several blocks share a ring entry, and the last entry has fewer.
__global__ void launch_brief_grid() { count<2300><<<11, 32, UNORDERED>>>(); }

template <int Fewer> __global__ void launch_shrinking_grids() {
    count<1100 + Fewer><<<16, 64>>>();
    for (int i = 0; i < 2; i++) count<1100 + Fewer><<<2 - i * Fewer, 64>>>();
}

template <bool MayReturn> __global__ void count_unless_returned() {
    if (MayReturn && threadIdx.x == 63) return;
    __syncthreads();
    atomicAdd(&total, 1);
}

template <int Threads> __global__ void launch_from_first_thread() {
    if (threadIdx.x == 0) count<1200 + Threads><<<1, 3>>>();
}

template <int Threads> __global__ void launch_other() { count<1300><<<1, Threads>>>(); }

template <int Warps> __global__ void launch_small() {
    if (threadIdx.x == 0) count<1400 + Warps><<<1, 32 * Warps>>>();
}

template <int Threads, bool Dawdles> __global__ void fork(int depth) {
    if (Dawdles && depth == 2) dawdle();
    atomicAdd(&total, 1);
    if (threadIdx.x != 0 || !depth) return;
    for (int i = 0; i < 2; i++) fork<Threads, Dawdles><<<1, Threads, UNORDERED>>>(depth - 1);
}

template <int Threads, bool Dawdles, int Depth> __global__ void start_forks() {
    fork<Threads, Dawdles><<<1, Threads>>>(Depth);
}

__global__ void launch_after_loop() {
    for (int i = 0; i < threadIdx.x % 3; i++) atomicAdd(&total, i);
    if (threadIdx.x == 0) count<1600><<<1, 1, UNORDERED>>>();
}

template <int Scenario> __global__ void launch_lone_thread() { count<Scenario><<<1, 1>>>(); }

template <int Blocks> __global__ void launch_growing_grids() {
    for (int i = 0; i < 3; i++) count<1800 + Blocks><<<i ? Blocks : 9, 32>>>();
    launch_lone_thread<1900 + Blocks><<<1, 1>>>();
}

__device__ unsigned hops[4] = {1, 2, 3, 0};

template <int Loads> __global__ void count_after_loads() {
    unsigned at = blockIdx.x % 4;
    for (int i = 0; i < Loads; i++) at = hops[at];
    atomicAdd(&total, at + 4 * (blockIdx.x + 5 * blockIdx.y + 50 * blockIdx.z));
}

template <int Loads> __global__ void launch_loading_grids() {
    for (int i = 0; i < 3; i++) count_after_loads<Loads><<<i ? dim3(5, 3, 2) : dim3(9), 64>>>();
    launch_lone_thread<2100 + Loads><<<1, 1>>>();
}

__global__ void count_first_threads() {
    if (threadIdx.x == 0) atomicAdd(&total, 1);
}

template <int Launches> __global__ void launch_in_order() {
#pragma unroll 1
    for (int i = 0; i < Launches; i++) count<1700><<<1, 1>>>();
}

template <int Streams> __global__ void launch_in_created_streams() {
    for (int made = 0; made < Streams; made++) {
        cudaStream_t stream;
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
#pragma unroll 1
        for (int i = 0; i < 8; i++) count<1750 + Streams><<<1, 1, 0, stream>>>();
        cudaStreamDestroy(stream);
    }
}

__device__ int long_grid_blocks = 300;

// To the host's trials, all trees seem to take as long.
extern "C" cudaError_t __wrap_cudaEventElapsedTime(float *ms, cudaEvent_t, cudaEvent_t) {
    *ms = 1;
    return cudaSuccess;
}

__global__ void launch_long_grids() {
#pragma unroll 1
    for (int i = 0; i < 2; i++) count_first_threads<<<long_grid_blocks, 256>>>();
}

__device__ int turns = 1;

template <int Scenario, int Cycles = 0> __global__ void count_after_uneven_loop() {
    __shared__ volatile int turn;
    for (int i = 0; i < turns && threadIdx.x == 0; i++) turn = i;
    for (long long start = clock64(); !threadIdx.x && clock64() - start < Cycles;) __nanosleep(1000);
    __syncthreads();
    if (threadIdx.x == 0) atomicAdd(&total, 1 + turn);
}

template <int X, int Y> __global__ void launch_nine_blocks() {
    count_after_uneven_loop<2><<<dim3(X, Y), 32>>>();
}

struct Extent {
    int steps, cells;
};

template <int Scenario, int Cycles = 0> __global__ void launch_shrinking_grids(char, Extent extent) {
#pragma unroll 1
    for (int i = 0; i < extent.steps; i++)
        count_after_uneven_loop<Scenario, Cycles><<<(extent.cells - 256 * i) / 256, 256>>>();
}

__device__ unsigned lock, arrived;

template <bool IsFlat> __global__ void count_under_lock() {
    if (threadIdx.x != 0) return;
    while (atomicCAS(&lock, 0, 1)) continue;
    atomicAdd(&total, 1);
    atomicExch(&lock, 0);
}

template <bool IsFlat> __global__ void launch_locking_grids(int blocks) {
    count_under_lock<IsFlat><<<blocks, 256, 0, cudaStreamFireAndForget>>>();
}

__global__ void start_locking_grids() { launch_locking_grids<false><<<1, 256>>>(2); }

__global__ void launch_locking_grids_in_order() { count_under_lock<true><<<2, 256>>>(); }

__global__ void count_in_pairs() {
    if (threadIdx.x != 0) return;
    unsigned partner = atomicAdd(&arrived, 1) | 1;
    while (*(volatile unsigned *)&arrived <= partner) continue;
    atomicAdd(&total, 1);
}

__global__ void launch_meetings(int each, int rounds) {
    for (int i = 0; i < each; i++) count_in_pairs<<<2, 256, 0, cudaStreamFireAndForget>>>();
    if (rounds > 1) launch_meetings<<<1, 1, 0, cudaStreamTailLaunch>>>(each, rounds - 1);
}

__global__ void count_as_real_grid() {
    asm volatile("bar.sync 1, 32;");
    if (threadIdx.x == 0) atomicAdd(&total, 1);
}

template <int Thread, bool IsReal> __global__ void append(unsigned digit) {
    if (IsReal) asm volatile("bar.sync 1, 32;");
    if (threadIdx.x == 0) total = total * 10 + digit;
}

// A root's warp could hold the first of these.
template <int Thread> __global__ void append_digits() {
    if (threadIdx.x != Thread) return;
    append<Thread, false><<<1, 32>>>(1);
    append<Thread, true><<<1, 32>>>(2);
    append<Thread, false><<<1, 32>>>(3);
}

template <int Lights> __global__ void launch_light_then_real() {
    for (int i = 0; i < Lights; i++) count<1800><<<1, 64>>>();
    count_as_real_grid<<<1, 32>>>();
}

template <int Cycles> __global__ void count_after_cycles() {
    for (long long start = clock64(); Cycles && clock64() - start < Cycles;) __nanosleep(100000);
    __syncthreads();
    atomicAdd(&total, 1);
}

template <int Cycles> __global__ void launch_timed_grids() {
    for (int i = 0; i < 2; i++) count_after_cycles<Cycles><<<2, 32>>>();
}

__global__ void launch_real_grids() { count_as_real_grid<<<1, 32, UNORDERED>>>(); }

template <int Blocks, bool EndsLight = false> __global__ void launch_real_chains() {
    count_as_real_grid<<<Blocks, 32>>>();
    if (EndsLight) count_after_cycles<0><<<Blocks, 1>>>();
    else count_as_real_grid<<<Blocks, 32>>>();
}

// The host's grid is not run by a team, so these scenarios start one level down.
__global__ void start_six_chains() { launch_several<6><<<1, 1>>>(); }
__global__ void start_seven_chains() { launch_several<7><<<1, 1>>>(); }
__global__ void start_heir_of_one_warp() { launch_heir<32><<<1, 1>>>(); }
__global__ void start_heir_of_two_warps() { launch_heir<33><<<1, 1>>>(); }
__global__ void start_blocks_with_no_barrier() { count_after_barrier<false><<<8, 1>>>(); }
__global__ void start_blocks_with_a_barrier() { count_after_barrier<true><<<8, 1>>>(); }
__global__ void start_loop_after_the_launch() { launch_amid_loops<true><<<1, 1>>>(); }
__global__ void start_loop_before_the_launch() { launch_amid_loops<false><<<1, 1>>>(); }
__global__ void start_first_block_launches() { launch_from_first_blocks<1><<<4, 1>>>(); }
__global__ void start_two_blocks_launch() { launch_from_first_blocks<2><<<4, 1>>>(); }
__global__ void start_self_in_one_shape() { launch_self<0><<<1, 1>>>(3); }
__global__ void start_self_a_thread_wider() { launch_self<1><<<1, 1>>>(3); }
__global__ void start_all_pass_the_barrier() { count_unless_returned<false><<<1, 64>>>(); }
__global__ void start_one_returns_before() { count_unless_returned<true><<<1, 64>>>(); }
__global__ void start_parent_of_one_thread() { launch_from_first_thread<1><<<1, 1>>>(); }
__global__ void start_parent_of_two_threads() { launch_from_first_thread<2><<<1, 2>>>(); }

__global__ void start_other_in_one_shape() { launch_other<1><<<1, 1>>>(); }
__global__ void start_other_a_thread_wider() { launch_other<2><<<1, 1>>>(); }

template <int Threads> __global__ void launch_real_grids_in_order() {
    dawdle();
    for (int i = 0; i < 3 && threadIdx.x == 0; i++) count_as_real_grid<<<1, 32>>>();
}

template <int Threads> __global__ void start_real_grids_in_order() {
    launch_real_grids_in_order<Threads><<<1, Threads>>>();
}

template <class... Arguments>
static void run(const char *name, void (*root)(Arguments...), int blocks = 1, int threads = 1,
                Arguments... arguments) {
    unsigned counted = 0;
    cudaMemcpyToSymbol(total, &counted, sizeof counted);
    root<<<blocks, threads>>>(arguments...);
    cudaMemcpyFromSymbol(&counted, total, sizeof counted);
    printf("%s: counted %u, error %d\n", name, counted, cudaGetLastError());
}

int main() {
    run("six chains", start_six_chains);
    run("seven chains", start_seven_chains);
    run("heir of one warp", start_heir_of_one_warp);
    run("heir of two warps", start_heir_of_two_warps);
    run("lanes launch eight blocks", launch_from_each_lane<8>, 1, 32);
    run("lanes launch nine blocks", launch_from_each_lane<9>, 1, 32);
    run("blocks with no barrier", start_blocks_with_no_barrier);
    run("blocks with a barrier", start_blocks_with_a_barrier);
    run("two wide grids", launch_wide_grids<2>);
    run("one wide grid", launch_wide_grids<1>);
    run("next grid fits the members", launch_wide_then_parent<30, true>);
    run("next grid is too long", launch_wide_then_parent<37, true>);
    run("tail of a wide grid fits the members", start_steps<2>);
    run("tail of a wide grid is one block", start_steps<1>);
    run("unordered grid fits the members", launch_wide_then_parent<30, false>);
    run("unordered grid is too long", launch_wide_then_parent<37, false>);
    run("many blocks a team", launch_uneven_blocks<1500>);
    run("one block a team", launch_uneven_blocks<2>);
    run("loop after the launch", start_loop_after_the_launch);
    run("loop before the launch", start_loop_before_the_launch);
    run("long ring", launch_many_parents<20>, 20, 32);
    run("short ring", launch_many_parents<7>, 7, 32);
    run("stream for one launch", use_stream<1>);
    run("stream for two launches", use_stream<2>);
    run("stream of a lone child", start_stream_user<3, 1>);
    run("streams of two threads", start_stream_user<4, 2>);
    run("first block launches", start_first_block_launches);
    run("two blocks launch", start_two_blocks_launch);
    run("chain in one shape", launch_chain<1>, 1, 8);
    run("chain in two shapes", launch_chain<2>, 1, 8);
    run("self in one shape", start_self_in_one_shape);
    run("self a thread wider", start_self_a_thread_wider);
    run("grids of one size", launch_shrinking_grids<0>);
    run("grids a block shorter", launch_shrinking_grids<1>);
    run("narrow grid between two", launch_three_grids<2>);
    run("wide grid between two", launch_three_grids<16>);
    run("short tail", launch_wide_tail<1>);
    run("long tail", launch_wide_tail<100>);
    run("brief grids from eight threads", launch_brief_grid, 2, 4);
    run("brief grids from nine threads", launch_brief_grid, 3, 3);
    run("all pass the barrier", start_all_pass_the_barrier);
    run("one returns before the barrier", start_one_returns_before);
    run("parent of one thread", start_parent_of_one_thread);
    run("parent of two threads", start_parent_of_two_threads);
    run("nine blocks along x", launch_nine_blocks<9, 1>);
    run("nine blocks along y", launch_nine_blocks<1, 9>);
    run("other in one shape", start_other_in_one_shape);
    run("other a thread wider", start_other_a_thread_wider);
    run("child of one warp", launch_small<1>, 1, 32);
    run("child of two warps", launch_small<2>, 1, 32);
    run("forks of one thread", start_forks<1, false, 3>);
    run("forks of two threads", start_forks<2, false, 3>);
    run("one fork", start_forks<1, false, 1>);
    run("slow forks", start_forks<1, true, 3>);
    run("many forks", start_forks<1, false, 8>);
    run("wide root", launch_after_loop, 64, 256);
    run("root a block shorter", launch_after_loop, 63, 256);
    run("long grid after a short one", launch_growing_grids<40>);
    run("like grid after a short one", launch_growing_grids<30>);
    run("three loads in a row", launch_loading_grids<3>);
    run("two loads in a row", launch_loading_grids<2>);
    run("three warps after four", launch_two_block_sizes<96>);
    run("four warps after four", launch_two_block_sizes<128>);
    run("one long grid", launch_long_grid);
    run("eight small real grids", launch_real_grids, 1, 8);
    run("seven small real grids", launch_real_grids, 1, 7);
    run("real grids from a lone thread", start_real_grids_in_order<1>);
    run("real grids from one of two threads", start_real_grids_in_order<2>);
    run("eight in order", launch_in_order<8>);
    run("seven in order", launch_in_order<7>);
    run("digits from the first thread", append_digits<0>, 1, 64);
    run("digits from the second thread", append_digits<1>, 1, 64);
    run("one created stream", launch_in_created_streams<1>);
    run("two created streams", launch_in_created_streams<2>);
    for (auto name : {"long grids once", "long grids twice", "long grids again"})
        run(name, launch_long_grids);
    run("long grids forecast", launch_shrinking_grids<0>, 1, 1, 'a', Extent{2, 300 * 256});
    for (int i = 0; i < 19; i++, cudaDeviceSynchronize())
        launch_shrinking_grids<3, 400000><<<1, 1>>>('a', Extent{8, 40 * 256});
    run("forecast under trial", launch_shrinking_grids<3, 400000>, 1, 1, 'a', Extent{8, 40 * 256});
    run("short grids forecast", launch_shrinking_grids<1>, 1, 1, 'a', Extent{2, 3 * 256});
    run("meetings in twos", launch_meetings, 1, 1, 2, 3);
    run("crowd of meetings", launch_meetings, 1, 256, 1, 1);
    run("crowd of locking grids", start_locking_grids);
    run("locking grid of two blocks", launch_locking_grids<true>, 1, 1, 2);
    run("locking grid of one block", launch_locking_grids<true>, 1, 1, 1);
    run("locking grids in one stream", launch_locking_grids_in_order, 1, 2);
    run("locking grids in two streams", launch_locking_grids_in_order, 2, 1);
    run("three light grids first", launch_light_then_real<3>);
    run("four light grids first", launch_light_then_real<4>);
    for (auto name : {"slow grids once", "slow grids twice", "slow grids again"})
        run(name, launch_timed_grids<1000000>);
    for (auto name : {"quick grids once", "quick grids twice", "quick grids again"})
        run(name, launch_timed_grids<0>);
    run("crowd of real grids", launch_real_chains<33>, 96);
    run("one real grid fewer", launch_real_chains<33>, 95);
    run("many small real chains", launch_real_chains<1, true>, 24);
    run("one small real chain fewer", launch_real_chains<1, true>, 23);
    run("eight like chains", launch_real_chains<1>, 8);
    run("seven like chains", launch_real_chains<1>, 7);
}
