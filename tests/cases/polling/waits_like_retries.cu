// Parents wait for a child in loops that look like scans and lock-free retries, which need nobody,
// or whose ends depend on the flag only by way of memory.
#include <cstdio>

constexpr int PLACES = 7, BUSY = -1;

__global__ void put(int *place, int value) { atomicExch(place, value); }

#define LATER(place, value) put<<<1, 1, 0, cudaStreamFireAndForget>>>(place, value)

__global__ void round_robin(int *words, int *result) {
    LATER(&words[3], 1);
    unsigned turn = 0;
    while (!*(volatile int *)&words[turn % PLACES]) turn++;
    *result = turn % PLACES;
}

__global__ void halting_scan(int *words, int *result) {
    for (int i = 0; i < PLACES; i++) LATER(&words[i], 1);
    int done = 0;
    while (done < PLACES) done += *(volatile int *)&words[done];
    *result = done;
}

__global__ void sequence_number(int *words, int *result) {
    words[0] = 2;
    LATER(&words[2], 2);
    int head;
    do head = *(volatile int *)words;
    while (*(volatile int *)&words[head] != head);
    *result = head;
}

__global__ void busy_link(int *words, int *result) {
    words[1] = BUSY, words[4] = 4;
    LATER(&words[1], 4);
    int at = 1;
    for (int up; (up = *(volatile int *)&words[at]) != at;)
        if (up != BUSY) at = up;
    *result = at;
}

__global__ void busy_bit(int *words, int *result) {
    *words = 1;
    LATER(words, 6);
    int idle;
    do idle = *(volatile int *)words & ~1;
    while (atomicCAS(words, idle, idle | 1) != idle);
    *result = idle;
}

__global__ void empty_semaphore(int *words, int *result) {
    LATER(words, 5);
    int left;
    do left = *(volatile int *)words;
    while (!left || atomicCAS(words, left, left - 1) != left);
    *result = left;
}

__global__ void low_half(int *words, int *result) {
    atomicExch(words, 0x10000);
    LATER(words, 3);
    int readers;
    do readers = *words & 0xffff;
    while (atomicCAS(words, readers, readers + 1) != readers);
    *result = readers;
}

__global__ void step_of_zero(int *words, int *result) {
    int step = *result;
    LATER(words, 4);
    volatile int *place = words;
    while (!*place) place += step;
    *result = *place;
}

__global__ void sweep(int *words, int *result) {
    for (int i = 0; i < PLACES; i++) LATER(&words[i], 1);
    int done;
    do {
        done = 0;
#pragma unroll 1
        for (int i = 0; i < PLACES; i++) done += __ldcg(&words[i]);
    } while (done < PLACES);
    *result = done;
}

__global__ void count_in_shared(int *words, int *result) {
    __shared__ int done;
    LATER(words, 9);
    do {
        done = 0;
        __syncthreads();
        atomicAdd(&done, *(volatile int *)words);
        __syncthreads();
    } while (!done);
    *result = done;
}

__global__ void copy_in_global(int *words, int *result) {
    LATER(words, 8);
    do {
        words[1 + threadIdx.x] = *(volatile int *)words;
        __syncthreads();
    } while (!words[1]);
    *result = words[1];
}

#define RUN(kernel)                                                                                \
    cudaMemset(words, 0, (PLACES + 1) * sizeof(int));                                              \
    kernel<<<1, 1>>>(words, words + PLACES);                                                       \
    cudaMemcpy(&result, words + PLACES, sizeof result, cudaMemcpyDeviceToHost);                    \
    printf(#kernel " %d\n", result)

int main() {
    int *words, result = 0;
    cudaMalloc(&words, (PLACES + 1) * sizeof(int));
    RUN(round_robin);
    RUN(halting_scan);
    RUN(sequence_number);
    RUN(busy_link);
    RUN(busy_bit);
    RUN(empty_semaphore);
    RUN(low_half);
    RUN(step_of_zero);
    RUN(sweep);
    RUN(count_in_shared);
    RUN(copy_in_global);
    printf("error %d\n", cudaDeviceSynchronize());
}
