// Litmus tests for weak memory. Each line of output gives a test's name, and in how many of its
// rounds the reader saw the signal and yet an old value. An argument names the one test to run.
#include <cstdio>
#include <cstring>

enum Step { NONE, FENCE, BLOCK_FENCE, ORDERED, BARRIER, BYPASS };
constexpr int ROUNDS = 24;

struct Words {
    int data, flag, other, relay, stale;
};

__device__ int plain(const int *word) {
    int value;
    asm volatile("ld.global.s32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
}

__device__ void fence(Step step) {
    if (step == FENCE) __threadfence();
    if (step == BLOCK_FENCE) __threadfence_block();
}

__device__ void signal(int *flag, Step step) {
    fence(step);
    if (step == ORDERED) asm volatile("st.release.gpu.s32 [%0], 1;" ::"l"(flag) : "memory");
    else atomicExch(flag, 1);
}

__device__ void await(int *flag, Step step) {
    for (int seen = 0; !seen;) {
        if (step == ORDERED)
            asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(seen) : "l"(flag) : "memory");
        else seen = *(volatile int *)flag;
    }
    fence(step);
}

__device__ void receive(Words *w, Step step) {
    await(&w->flag, step);
    w->stale += !(step == BYPASS ? __ldcg(&w->data) : plain(&w->data));
}

__global__ void message(Words *w, Step writer, Step reader) {
    if (blockIdx.x) return receive(w, reader);
    w->data = 1;
    signal(&w->flag, writer);
}

// One warp writes, and another of its block signals.
__global__ void by_another_warp(Words *w, Step between, Step writer) {
    __shared__ volatile int written;
    written = 0;
    __syncthreads();
    if (blockIdx.x) return threadIdx.x ? void() : receive(w, FENCE);
    if (threadIdx.x == 32) w->data = 1, fence(between), written = 1;
    if (between == BARRIER) __syncthreads();
    if (threadIdx.x) return;
    while (!written) continue;
    fence(between);
    signal(&w->flag, writer);
}

// One warp reads the signal, and another of its block the data.
__global__ void to_another_warp(Words *w, Step reader, Step between) {
    __shared__ volatile int told;
    told = 0;
    __syncthreads();
    if (!blockIdx.x) return threadIdx.x ? void() : (w->data = 1, signal(&w->flag, FENCE));
    if (threadIdx.x == 32) await(&w->flag, reader), fence(between), told = 1;
    if (between == BARRIER) __syncthreads();
    if (threadIdx.x) return;
    while (!told) continue;
    fence(between);
    w->stale += !plain(&w->data);
}

// A third block passes the signal on.
__global__ void relayed(Words *w, Step writer, Step middle) {
    if (blockIdx.x == 0) w->data = 1, signal(&w->relay, writer);
    if (blockIdx.x == 1) await(&w->relay, middle), signal(&w->flag, middle);
    if (blockIdx.x == 2) receive(w, FENCE);
}

// Each stores its word and loads the other's. Only fences forbid that both see zero.
__global__ void store_buffering(Words *w, Step first, Step second) {
    volatile int *own = blockIdx.x ? &w->data : &w->other,
                 *theirs = blockIdx.x ? &w->other : &w->data;
    *own = 1;
    fence(blockIdx.x ? first : second);
    if (!*theirs && atomicAdd(&w->relay, 1)) w->stale++;
}

// The flag is a plain word too, and is seen in the end.
__global__ void eventually(Words *w, Step, Step) {
    if (blockIdx.x) {
        while (!plain(&w->data)) continue;
        w->other = 1;
    } else {
        w->data = 1;
        while (!plain(&w->other)) continue;
    }
}

// Both warps are in one block, and the words in its shared memory.
__global__ void within_block(Words *w, Step writer, Step reader) {
    __shared__ int data, flag;
    if (!threadIdx.x) data = flag = 0;
    __syncthreads();
    if (threadIdx.x == 32) data = 1, fence(writer), atomicExch(&flag, 1);
    if (threadIdx.x) return;
    await(&flag, reader);
    int value;
    asm volatile("ld.s32 %0, [%1];" : "=r"(value) : "l"(&data) : "memory");
    w->stale += !value;
}

// Launched twice, the second time with leave to overlap.
__global__ void overlapping(Words *w, Step step, Step is_second) {
    if (!is_second) {
        cudaTriggerProgrammaticLaunchCompletion();
        for (int i = 0; i < 8; i++) __nanosleep(100);
        w->data = 1;
        return;
    }
    if (step == ORDERED) cudaGridDependencySynchronize();
    w->stale += !plain(&w->data);
}

__global__ void check(Words *w) { w->stale += !plain(&w->data); }
__global__ void write(Words *w) { w->data = 1; }

__global__ void to_child(Words *w, Step, Step) {
    w->data = 1;
    check<<<1, 1>>>(w);
}

__global__ void between_children(Words *w, Step, Step) {
    write<<<1, 1>>>(w);
    check<<<1, 1>>>(w);
}

static const char *chosen;

static void run(const char *name, void (*kernel)(Words *, Step, Step), int blocks, int threads,
                Step a = NONE, Step b = NONE) {
    if (chosen && strcmp(chosen, name)) return;
    Words *words, seen;
    int stale = 0;
    cudaMalloc(&words, sizeof seen);
    for (int round = 0; round < ROUNDS; round++) {
        cudaMemset(words, 0, sizeof seen);
        kernel<<<blocks, threads>>>(words, a, b);
        cudaLaunchAttribute leave = {cudaLaunchAttributeProgrammaticStreamSerialization};
        leave.val.programmaticStreamSerializationAllowed = 1;
        cudaLaunchConfig_t second = {1, 1, 0, 0, &leave, 1};
        if (kernel == overlapping) cudaLaunchKernelEx(&second, overlapping, words, a, ORDERED);
        if (cudaMemcpy(&seen, words, sizeof seen, cudaMemcpyDeviceToHost)) exit(1);
        stale += seen.stale;
    }
    printf("%s: %d\n", name, stale);
}

int main(int, char **argv) {
    chosen = argv[1];
    run("ordered: fences", message, 2, 1, FENCE, FENCE);
    run("ordered: release and acquire", message, 2, 1, ORDERED, ORDERED);
    run("ordered: a load that goes round the cache", message, 2, 1, FENCE, BYPASS);
    run("racy: no writer's fence", message, 2, 1, NONE, FENCE);
    run("racy: no reader's fence", message, 2, 1, FENCE, NONE);
    run("racy: no writer's fence, round the cache", message, 2, 1, NONE, BYPASS);
    run("racy: the writer's fence is the block's", message, 2, 1, BLOCK_FENCE, ORDERED);
    run("racy: the reader's fence is the block's", message, 2, 1, ORDERED, BLOCK_FENCE);
    run("ordered: through a barrier", by_another_warp, 2, 64, BARRIER, FENCE);
    run("ordered: through the block's fence", by_another_warp, 2, 64, BLOCK_FENCE, ORDERED);
    run("racy: another warp's fence", by_another_warp, 2, 64, NONE, FENCE);
    run("racy: a barrier alone", by_another_warp, 2, 64, BARRIER, NONE);
    run("ordered: acquired before a barrier", to_another_warp, 2, 64, ORDERED, BARRIER);
    run("ordered: acquired before a block's fence", to_another_warp, 2, 64, ORDERED, BLOCK_FENCE);
    run("racy: another warp's acquire", to_another_warp, 2, 64, ORDERED, NONE);
    run("ordered: relayed", relayed, 3, 1, FENCE, FENCE);
    run("racy: relayed without the writer's fence", relayed, 3, 1, NONE, FENCE);
    run("ordered: store buffering", store_buffering, 2, 1, FENCE, FENCE);
    run("racy: store buffering", store_buffering, 2, 1, NONE, NONE);
    run("ordered: within a block", within_block, 1, 64, BLOCK_FENCE, BLOCK_FENCE);
    run("racy: within a block, no writer's fence", within_block, 1, 64, NONE, BLOCK_FENCE);
    run("racy: within a block, no reader's fence", within_block, 1, 64, BLOCK_FENCE, NONE);
    run("ordered: overlapping grids", overlapping, 1, 1, ORDERED);
    run("racy: overlapping grids without the wait", overlapping, 1, 1);
    run("ordered: plain flags", eventually, 2, 1);
    run("ordered: a launch", to_child, 1, 1);
    run("ordered: a stream", between_children, 1, 1);
}
