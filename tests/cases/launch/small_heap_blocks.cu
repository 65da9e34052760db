// Small blocks of the device heap never overlap, may be freed by any grid and through any call, and
// are used again. Some outlive all the others, and some are older than the first launch tree.
#include <cstdio>
#include <cstdlib>

constexpr int BLOCKS = 3, THREADS = 40, OWNERS = BLOCKS * THREADS, ROUNDS = 6;
constexpr size_t HEAP_BYTES = 8 << 20;

struct Block { unsigned *words; int count; };

__device__ Block kept[OWNERS], fleeting[OWNERS];
__device__ unsigned damaged, checked;
__device__ void call_free(void *block) { free(block); }
__device__ void (*release)(void *) = call_free;

// From one word to past a page. Only the ends and the middle are marked.
__device__ Block take(int id, int way) {
    Block block = {nullptr, 1 + id * id * 7 % 1100};
    if (way % 3 == 0) block.words = (unsigned *)malloc(block.count * sizeof(unsigned));
    if (way % 3 == 1) block.words = new unsigned[block.count];
    if (way % 3 == 2) cudaMalloc(&block.words, block.count * sizeof(unsigned));
    if ((size_t)block.words % 16) atomicAdd(&damaged, 1);
    block.words[0] = block.words[block.count / 2] = block.words[block.count - 1] = id;
    return block;
}

__device__ void give_back(Block block, unsigned id, int way) {
    if (block.words[0] != id || block.words[block.count / 2] != id || block.words[block.count - 1] != id)
        atomicAdd(&damaged, 1);
    atomicAdd(&checked, 1);
    if (way % 3 == 0) release(block.words);
    if (way % 3 == 1) delete[] block.words;
    if (way % 3 == 2 && cudaFree(block.words) != cudaSuccess) atomicAdd(&damaged, 1);
}

__device__ int own_id() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void take_all(Block *blocks, int way) { blocks[own_id()] = take(own_id(), way); }
__global__ void give_back_all(Block *blocks, int way) { give_back(blocks[own_id()], own_id(), way); }
__global__ void give_back_one(Block block, int id, int way) { give_back(block, id, way); }

__global__ void pass_on(int way) {
    give_back_one<<<1, 1, 0, cudaStreamFireAndForget>>>(take(own_id(), way), own_id(), way);
    if (own_id() == 0) take_all<<<BLOCKS, THREADS, 0, cudaStreamTailLaunch>>>(fleeting, way);
}

// Twice the heap's size, in all.
__global__ void churn() {
    for (size_t i = 0; i < 2 * HEAP_BYTES / 4000 / THREADS; i++) give_back(take(12, 0), 12, 0);
    free(nullptr);
}

// Small blocks and then large ones fill most of the heap, and no more.
__global__ void use_up() {
    void *last = nullptr;
    size_t bytes = 0;
    for (size_t size = 4000; size <= 40000; size *= 10)
        for (void *block; (block = malloc(size)); last = block, bytes += size) *(void **)block = last;
    void *refused;
    if (cudaMalloc(&refused, 40000) != cudaErrorMemoryAllocation || cudaGetLastError() != cudaErrorMemoryAllocation)
        atomicAdd(&damaged, 1);
    for (void *earlier; last; last = earlier) earlier = *(void **)last, free(last);
    atomicAdd(bytes > HEAP_BYTES / 2 && bytes <= HEAP_BYTES ? &checked : &damaged, 1);
}

static void report(const char *name) {
    unsigned counts[2], zero = 0;
    cudaMemcpyFromSymbol(&counts[0], checked, sizeof zero);
    cudaMemcpyFromSymbol(&counts[1], damaged, sizeof zero);
    cudaMemcpyToSymbol(checked, &zero, sizeof zero);
    printf("%s: %u checked, %u damaged, error %d\n", name, counts[0], counts[1], cudaGetLastError());
}

int main() {
    Block *old, *young;
    cudaDeviceSetLimit(cudaLimitMallocHeapSize, HEAP_BYTES);
    cudaGetSymbolAddress((void **)&old, kept);
    cudaGetSymbolAddress((void **)&young, fleeting);
    take_all<<<BLOCKS, THREADS>>>(old, 0);
    report("before the first tree");
    for (int way = 0; way < ROUNDS; way++) {
        pass_on<<<BLOCKS, THREADS>>>(way);
        give_back_all<<<BLOCKS, THREADS>>>(young, way);
    }
    give_back_all<<<BLOCKS, THREADS>>>(old, 0);
    report("trees");
    take_all<<<BLOCKS, THREADS>>>(old, 2);
    churn<<<1, THREADS>>>();
    use_up<<<1, 1>>>();
    give_back_all<<<BLOCKS, THREADS>>>(old, 2);
    report("more than the heap holds");
}
