// While one thread's launch is held up, another's trees go ahead in streams that are not ordered
// with it. What holds it up here is a signal, from an argument that cannot be read until then.
// cpu-only
#include <atomic>
#include <csignal>
#include <cstdio>
#include <sys/mman.h>
#include <thread>

__device__ int total;
void *argument;
std::atomic<bool> is_held, may_go_on;

__global__ void add(int amount) { atomicAdd(&total, amount); }
__global__ void parent() { add<<<1, 1>>>(1); }

void hold(int) {
    is_held = true;
    while (!may_go_on) std::this_thread::yield();
    mprotect(argument, sizeof(int), PROT_READ);
}

void overtake(cudaStream_t held, cudaStream_t for_tree) {
    is_held = may_go_on = false;
    mprotect(argument, sizeof(int), PROT_NONE);
    std::thread other([=] { cudaLaunchKernel((void *)add, 1, 1, &argument, 0, held); });
    while (!is_held) std::this_thread::yield();
    parent<<<1, 1, 0, for_tree>>>();
    may_go_on = true;
    other.join();
}

int main() {
    cudaStream_t blocking, other_blocking, non_blocking;
    cudaStreamCreate(&blocking);
    cudaStreamCreate(&other_blocking);
    cudaStreamCreateWithFlags(&non_blocking, cudaStreamNonBlocking);
    argument = mmap(nullptr, sizeof(int), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, hold);
    overtake(blocking, other_blocking);
    overtake(non_blocking, cudaStreamLegacy);
    overtake(cudaStreamLegacy, non_blocking);
    overtake(cudaStreamPerThread, cudaStreamPerThread);

    int seen = 0;
    cudaDeviceSynchronize();
    cudaError_t status = cudaMemcpyFromSymbol(&seen, total, sizeof seen);
    printf("%d trees, %s\n", seen, cudaGetErrorName(status));
}
