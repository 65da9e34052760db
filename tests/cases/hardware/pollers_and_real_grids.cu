// Children wait for siblings that brood could run in the other way. The hardware can leave one of
// those waiting for a multiprocessor that the poller holds, so each tree is tried many times.
// env: BROOD_FINITE_ROOM=1 BROOD_CPU_MULTIPROCESSORS=4
#include <cstdio>

constexpr int THREADS = 64, ROUNDS = 3;
enum { ASKED, ANSWERS, UNHEARD, FLAGS };

__device__ void await(volatile int *flag, int due) {
    if (threadIdx.x == 0)
        while (*flag < due) __nanosleep(100);
    __syncthreads();
}

__global__ void answer(int *flags) {
    for (int round = 1; round <= ROUNDS; round++) {
        await(&flags[ASKED], round);
        if (threadIdx.x == 0) atomicAdd(&flags[ANSWERS], 1);
    }
}

__global__ void ask_at_named_barrier(int *flags, int round) {
    asm volatile("bar.sync 1, 64;");
    if (threadIdx.x == 0) atomicExch(&flags[ASKED], round);
}

__global__ void launch_real_askers(int *flags, int blocks) {
    answer<<<blocks, THREADS, 0, cudaStreamFireAndForget>>>(flags);
    for (int round = 0; round <= ROUNDS; round++) ask_at_named_barrier<<<1, THREADS>>>(flags, round);
}

template <int Graph> __global__ void listen(int *asked, int *answers) {
    await(asked, 1);
    if (threadIdx.x == 0) atomicAdd(answers, ROUNDS);
}

template <int Graph> __global__ void ask(int *asked) { atomicExch(asked, 1); }

__global__ void launch_light_asker(int *flags, int blocks) {
    listen<0><<<blocks, THREADS, 0, cudaStreamFireAndForget>>>(flags, &flags[ANSWERS]);
    ask<0><<<1, 1, 0, cudaStreamFireAndForget>>>(flags);
}

__global__ void meet_at_named_barrier() { asm volatile("bar.sync 1, 64;"); }

__global__ void launch_narrow_listeners(int *flags, int grids) {
    ask<1><<<1, 1, 0, cudaStreamFireAndForget>>>(flags);
    for (int i = 0; i < grids; i++)
        listen<1><<<1, THREADS, 0, cudaStreamFireAndForget>>>(flags, &flags[ANSWERS]);
    meet_at_named_barrier<<<1, THREADS>>>();
}

__global__ void launch_asker_after_event(int *flags, int blocks) {
    cudaStream_t stream;
    cudaEvent_t event;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    ask<2><<<1, 1>>>(&flags[UNHEARD]);
    cudaEventRecord(event);
    cudaStreamWaitEvent(stream, event);
    ask<2><<<1, 1, 0, stream>>>(flags);
    listen<2><<<blocks, THREADS, 0, cudaStreamFireAndForget>>>(flags, &flags[ANSWERS]);
    cudaEventDestroy(event);
    cudaStreamDestroy(stream);
}

__global__ void pass_question_on(int *flags) { ask<3><<<1, 1>>>(flags); }

__global__ void launch_asking_parent(int *flags, int blocks) {
    pass_question_on<<<1, 1, 0, cudaStreamFireAndForget>>>(flags);
    listen<3><<<blocks, 4 * THREADS, 0, cudaStreamFireAndForget>>>(flags, &flags[ANSWERS]);
}

static void run(const char *name, void (*root)(int *, int), int blocks, int trees) {
    int *flags, wrong = 0;
    cudaMalloc(&flags, FLAGS * sizeof(int));
    for (int tree = 0; tree < trees; tree++) {
        int answers = 0;
        cudaMemset(flags, 0, FLAGS * sizeof(int));
        root<<<1, 1>>>(flags, blocks);
        cudaMemcpy(&answers, &flags[ANSWERS], sizeof answers, cudaMemcpyDeviceToHost);
        wrong += answers != blocks * ROUNDS;
    }
    printf("%s: %d wrong, error %d\n", name, wrong, cudaFree(flags));
    fflush(stdout);
}

int main() {
    int processors;
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
    run("light blocks wait for real grids", launch_real_askers, processors, processors);
    run("a wide grid waits for a light one", launch_light_asker, 4 * processors, processors);
    run("many narrow grids do", launch_narrow_listeners, 3 * processors, processors);
    run("that one follows an event", launch_asker_after_event, 4 * processors, processors);
    run("that one is a grandchild", launch_asking_parent, 3 * processors, processors);
}
