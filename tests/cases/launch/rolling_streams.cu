// Each thread keeps a window of streams, and destroys the oldest for each new one. Their records are
// used again, though a live stream is always the newest.
// env: BROOD_ARENA_RECORDS=4096
#include <cstdio>

constexpr int BLOCKS = 8, TURNS = 1500, WIDEST = 40;
__device__ unsigned values[2][BLOCKS], failures;

__global__ void append(unsigned *value, unsigned digit) { *value = *value * 10 + digit; }

__global__ void roll(int row) {
    cudaStream_t window[WIDEST];
    int width = blockIdx.x % 2 ? WIDEST : 2;
    for (int turn = 0; turn < TURNS + width; turn++) {
        cudaStream_t *stream = &window[turn % width];
        if (turn == TURNS) {
            append<<<1, 1, 0, *stream>>>(&values[row][blockIdx.x], 1);
            append<<<1, 1, 0, *stream>>>(&values[row][blockIdx.x], 2);
        }
        if (turn >= width) cudaStreamDestroy(*stream);
        if (turn < TURNS) cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking);
    }
    if (cudaGetLastError() != cudaSuccess) atomicAdd(&failures, 1);
}

__global__ void parent() { roll<<<BLOCKS, 1>>>(1); }

int main() {
    unsigned seen[2][BLOCKS] = {}, failed = 0, wrong = 0;
    roll<<<BLOCKS, 1>>>(0);
    parent<<<1, 1>>>();
    cudaMemcpyFromSymbol(seen, values, sizeof seen);
    cudaError_t status = cudaMemcpyFromSymbol(&failed, failures, sizeof failed);
    for (int i = 0; i < 2 * BLOCKS; i++) wrong += seen[i / BLOCKS][i % BLOCKS] != 12;
    printf("%u threads failed, %u values wrong, error %d\n", failed, wrong, status);
}
