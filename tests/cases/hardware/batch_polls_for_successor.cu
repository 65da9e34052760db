// Like grids in many streams go as one hardware launch. The first polls for what follows the
// second in its stream, which must start though the first has not ended.
#include <cstdio>

constexpr int STREAMS = 32, BLOCKS = 3, THREADS = 64, WORDS = BLOCKS * THREADS, TERMS = 72;

__device__ unsigned words[STREAMS][WORDS], sums[STREAMS], is_summed[STREAMS];

__host__ __device__ __forceinline__ unsigned scramble(unsigned seed, int rounds) {
    unsigned terms[TERMS], sum = 0;
    for (int i = 0; i < TERMS; i++) terms[i] = seed + i;
    for (int round = 0; round < rounds; round++)
        for (int i = 0; i < TERMS; i++) terms[i] = terms[i] * 3 + (terms[(i + 1) % TERMS] >> 2);
    for (int i = 0; i < TERMS; i++) sum += terms[i];
    return sum;
}

// Its registers, or else its barrier, make it a real grid.
template <bool HasNamedBarrier> __global__ void fill(int stream, int rounds) {
    int i = blockIdx.x * THREADS + threadIdx.x;
    while (stream == 0 && i == 0 && !atomicAdd(&is_summed[1], 0)) __nanosleep(1000);
    if (HasNamedBarrier) asm volatile("bar.sync 1, 64;");
    words[stream][i] = scramble(stream * WORDS + i, rounds);
}

template <bool Graph> __global__ void add_up(int stream) {
    for (int i = 0; i < WORDS; i++) sums[stream] += words[stream][i];
    atomicExch(&is_summed[stream], 1);
}

template <bool HasNamedBarrier> __global__ void parent(int rounds) {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    fill<HasNamedBarrier><<<BLOCKS, THREADS, 0, stream>>>(threadIdx.x, rounds);
    add_up<HasNamedBarrier><<<1, 1, 0, stream>>>(threadIdx.x);
    cudaStreamDestroy(stream);
}

static void run(const char *name, void (*root)(int), int rounds) {
    unsigned found[STREAMS] = {}, wrong = 0;
    cudaMemcpyToSymbol(sums, found, sizeof found);
    cudaMemcpyToSymbol(is_summed, found, sizeof found);
    root<<<1, STREAMS>>>(rounds);
    cudaError_t status = cudaMemcpyFromSymbol(found, sums, sizeof found);
    for (int i = 0; i < STREAMS * WORDS; i++) found[i / WORDS] -= scramble(i, rounds);
    for (unsigned rest : found) wrong += rest != 0;
    printf("%s: %u wrong, %s\n", name, wrong, cudaGetErrorName(status));
}

int main() {
    run("heavy", parent<false>, 1);
    run("named barrier", parent<true>, 2);
}
