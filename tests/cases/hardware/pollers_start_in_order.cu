// Children that poll ask for more than the GPU holds, and get on only because grids start in the
// order of their launches, each of them whole. NVIDIA's runtime does that without a promise.
// env: BROOD_FINITE_ROOM=1 BROOD_CPU_MULTIPROCESSORS=4
// lowered-only
// unseeded
#include <cstdio>

constexpr int THREADS = 512, MOST_GRIDS = 1024;

__device__ void await(volatile int *count, int due) {
    if (threadIdx.x == 0)
        while (*count < due) __nanosleep(200);
    __syncthreads();
}

__device__ void end_block(int *ended) {
    if (threadIdx.x == 0) atomicAdd(ended, 1);
}

__global__ void stage(int *counts, int index, int *ended) {
    if (index > 0) await(&counts[index - 1], gridDim.x);
    end_block(&counts[index]);
    end_block(ended);
}

__global__ void launch_stages(int *counts, int grids, int blocks, int *ended) {
    for (int i = 0; i < grids; i++)
        stage<<<blocks, THREADS, 0, cudaStreamFireAndForget>>>(counts, i, ended);
}

// The first stage has as many blocks as the others are due to see, and the rest have one.
__global__ void narrow_stage(int *counts, int index, int due, int *ended) {
    if (index > 0) await(&counts[0], due);
    end_block(&counts[index]);
    end_block(ended);
}

__global__ void launch_narrowing_stages(int *counts, int grids, int blocks, int *ended) {
    for (int i = 0; i < grids; i++)
        narrow_stage<<<i ? 1 : blocks, 2 * THREADS, 0, cudaStreamFireAndForget>>>(counts, i, blocks, ended);
}

__global__ void set(int *flag) { atomicExch(flag, 1); }

__global__ void watch(int *flag, int *ended) {
    await(flag, 1);
    end_block(ended);
}

// Only a watcher that is not alone in filling the GPU may come before its setter.
__global__ void launch_pairs(int *flags, int grids, int blocks, int *ended) {
    for (int i = 0; i < grids; i++) {
        if (grids == 1) set<<<1, 1, 0, cudaStreamFireAndForget>>>(&flags[i]);
        watch<<<blocks, THREADS, 0, cudaStreamFireAndForget>>>(&flags[i], ended);
        if (grids > 1) set<<<1, 1, 0, cudaStreamFireAndForget>>>(&flags[i]);
    }
}

template <int Graph> __global__ void meet(int *count, int due, int *ended) {
    end_block(count);
    await(count, due);
    end_block(ended);
}

__global__ void arrive(int *count) { atomicAdd(count, 1); }

__global__ void launch_meeting_with_guest(int *count, int, int blocks, int *ended) {
    arrive<<<1, 1, 0, cudaStreamFireAndForget>>>(count);
    meet<0><<<blocks, THREADS, 0, cudaStreamFireAndForget>>>(count, blocks + 1, ended);
}

__global__ void launch_meeting(int *count, int blocks, int *ended) {
    meet<1><<<blocks, THREADS>>>(count, blocks, ended);
}

// Every other one has twice the blocks.
__global__ void launch_unlike_meetings(int *counts, int grids, int blocks, int *ended) {
    for (int i = 0; i < grids; i++)
        launch_meeting<<<1, 1, 0, cudaStreamFireAndForget>>>(&counts[i], i % 2 ? blocks * 2 : blocks,
                                                             ended);
}

static int trees;

static void run(const char *name, void (*root)(int *, int, int, int *), int grids, int blocks,
                int due) {
    int *counts, wrong = 0;
    cudaMalloc(&counts, (MOST_GRIDS + 1) * sizeof(int));
    for (int tree = 0; tree < trees; tree++) {
        int ended = 0;
        cudaMemset(counts, 0, (MOST_GRIDS + 1) * sizeof(int));
        root<<<1, 1>>>(counts, grids, blocks, &counts[MOST_GRIDS]);
        cudaMemcpy(&ended, &counts[MOST_GRIDS], sizeof ended, cudaMemcpyDeviceToHost);
        wrong += ended != due;
    }
    printf("%s: %d wrong, error %d\n", name, wrong, cudaFree(counts));
    fflush(stdout);
}

int main() {
    int processors, each;
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, stage, THREADS, 0);
    trees = processors < 32 ? 4 : 32;
    int wave = each * processors, many = processors < 32 ? 128 : MOST_GRIDS;
    run("a few stages", launch_stages, 7, wave / 2, wave / 2 * 7);
    run("many stages", launch_stages, many, 2, many * 2);
    run("single blocks behind a wider stage", launch_narrowing_stages, wave, 2, wave + 1);
    run("a setter and then its watcher", launch_pairs, 1, 2 * wave, 2 * wave);
    run("many watchers, each before its setter", launch_pairs, many / 2, 2, many);
    run("a meeting that a light grid joins", launch_meeting_with_guest, 1, wave / 4 * 3,
        wave / 4 * 3);
    run("small meetings and ones that fill the GPU", launch_unlike_meetings, 6, wave / 8 * 3,
        wave / 8 * 27);
}
