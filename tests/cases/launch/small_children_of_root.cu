// Children of a warp or a few, which the host's grid may run itself: their order, their arguments,
// their place in their grid, and what they see of their parent's block.
#include <cstdio>

__device__ unsigned lanes[32], seen[160], folded;

struct Mixed {
    char tag;
    short gap;
    float scale;
    double weight;
    int2 pair;
};

__global__ void fold(unsigned value) { lanes[threadIdx.x] = lanes[threadIdx.x] * 3 + value; }

__global__ void fold_wide(unsigned value) {
    if (threadIdx.x < 32) lanes[threadIdx.x] = lanes[threadIdx.x] * 5 + value;
}

// The warps launch from the last to the first, and the third launch is too large to hold.
template <bool HasWide> __global__ void launch_in_turn() {
#pragma unroll
    for (int warp = 4; warp >= 0; warp--) {
        if (threadIdx.x == warp * 32 + 3) {
            if (HasWide && warp == 2) fold_wide<<<1, 512>>>(warp);
            else fold<<<1, 32>>>(warp);
        }
        __syncthreads();
    }
}

__global__ void launch_in_loop(int count) {
    for (int i = 0; i < count && threadIdx.x == 40; i++) fold<<<1, 32>>>(i);
}

__global__ void count_step() { lanes[threadIdx.x]++; }
__global__ void launch_from_all() { count_step<<<1, 32>>>(); }

__global__ void take_mixed(bool flag, Mixed mixed, signed char small, unsigned *to) {
    unsigned place = threadIdx.x + 3 * threadIdx.y + 7 * threadIdx.z + 11 * blockIdx.x;
    unsigned shape = blockDim.x * blockDim.y + blockDim.z + gridDim.x * gridDim.y + blockIdx.z;
    atomicAdd(to, place * (mixed.tag + mixed.gap + small) + shape * flag +
                      unsigned(mixed.scale * mixed.weight) + mixed.pair.x * mixed.pair.y);
}

__global__ void launch_shapes() {
    int id = threadIdx.x;
    if (id % 32 != id / 32) return;
    Mixed mixed = {char(id), short(-id), 1.5f, 2.0 * id, {id, 5}};
    take_mixed<<<1 + id % 2, dim3(3, 2 + id % 3, 4), 0, cudaStreamFireAndForget>>>(id & 2, mixed,
                                                                                   -3, &folded);
}

__global__ void add_seen(const unsigned *__restrict__ values) {
    lanes[threadIdx.x] += values[threadIdx.x * 5];
}

__global__ void write_then_launch() {
    seen[threadIdx.x] = threadIdx.x * 7;
    __syncthreads();
    if (threadIdx.x == 0) add_seen<<<1, 32>>>(seen);
}

__global__ void launch_badly(int blocks) {
    if (threadIdx.x != 0) return;
    fold<<<blocks, 32>>>(1);
    folded = cudaGetLastError();
}

// Its threads cannot all meet at the end, since some leave the others at a barrier.
__global__ void leave_before_barrier() {
    if (threadIdx.x % 32 == 0) count_step<<<1, 32>>>();
    if (threadIdx.x >= 40) return;
    __syncthreads();
    seen[threadIdx.x] = 1;
}

static void show(const char *name) {
    unsigned values[32], word, zeros[32] = {};
    cudaMemcpyFromSymbol(values, lanes, sizeof values);
    cudaMemcpyFromSymbol(&word, folded, sizeof word);
    printf("%s: %u %u %u, error %d\n", name, values[0], values[31], word, cudaGetLastError());
    cudaMemcpyToSymbol(lanes, zeros, sizeof zeros);
    cudaMemcpyToSymbol(folded, zeros, sizeof word);
}

int main() {
    launch_in_turn<false><<<1, 160>>>();
    show("in turn");
    launch_in_turn<true><<<1, 160>>>();
    show("in turn, with a wide one");
    launch_in_turn<false><<<1, 140>>>();
    show("in turn, from a partial warp first");
    launch_in_loop<<<1, 64>>>(4);
    show("in a loop");
    launch_from_all<<<1, 200>>>();
    show("from every thread");
    launch_shapes<<<1, 160>>>();
    show("shapes and arguments");
    write_then_launch<<<1, 160>>>();
    show("the block's writes");
    launch_badly<<<1, 32>>>(0);
    show("no blocks");
    leave_before_barrier<<<1, 96>>>();
    show("threads that leave");
}
