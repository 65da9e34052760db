// Parents wait for a child in loops that look like scans and lock-free retries, which need nobody.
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
    printf("error %d\n", cudaDeviceSynchronize());
}
