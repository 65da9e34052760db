#include <cstdio>
#include <cuda_runtime.h>
#include <dlfcn.h>

constexpr int rounds = 4;
constexpr size_t tolerated_bytes = 16 << 20;

struct Aftermath { size_t free_bytes, stack_limit; };

static const char *const libraries[] = {FOLDER "/libplugin.so", FOLDER "/libother.so"};

// It closes the library before it, and the last of a run closes its own too.
static Aftermath use_library(int *total, const cudaStream_t (&streams)[2], bool is_last) {
    static void *earlier;
    static int uses;
    void *library = dlopen(libraries[uses++ % 2], RTLD_NOW);
    auto add_up = (void (*)(int *, cudaStream_t))dlsym(library, "add_up");
    for (cudaStream_t stream : streams) add_up(total, stream);
    cudaDeviceSynchronize();
    if (earlier) dlclose(earlier);
    earlier = is_last ? nullptr : library;
    if (is_last) dlclose(library);
    Aftermath aftermath;
    size_t all_bytes;
    cudaMemGetInfo(&aftermath.free_bytes, &all_bytes);
    cudaDeviceGetLimit(&aftermath.stack_limit, cudaLimitStackSize);
    return aftermath;
}

int main() {
    int *total, seen = 0;
    cudaStream_t streams[2];
    cudaMalloc(&total, sizeof *total);
    cudaMemset(total, 0, sizeof *total);
    for (cudaStream_t &stream : streams) cudaStreamCreate(&stream);

    Aftermath first = use_library(total, streams, true), last = first;
    for (int round = 1; round < rounds; round++)
        last = use_library(total, streams, round == rounds - 1);

    cudaMemcpy(&seen, total, sizeof seen, cudaMemcpyDeviceToHost);
    printf("%s, total %d, memory is %s, the stack limit %s\n", cudaGetErrorName(cudaGetLastError()),
           seen, last.free_bytes + tolerated_bytes < first.free_bytes ? "lost" : "given back",
           last.stack_limit == first.stack_limit ? "stays" : "moves");
}
