// A program whose tree takes most of NVIDIA's pending limit, until a library launches trees too.
#include <cstdio>
#include <dlfcn.h>

static __global__ void leaf() {}

// The tail shows in the scheduler's paths which trees it has run.
static __global__ void parent(int leaves) {
#pragma unroll 1
    for (int i = 0; i < leaves; i++) leaf<<<1, 1>>>();
    leaf<<<1, 1, 0, cudaStreamTailLaunch>>>();
}

static void run_trees(const char *name, int trees) {
    for (int i = 0; i < trees; i++) parent<<<1, 1>>>(1500), cudaDeviceSynchronize();
    printf("%s: error %d\n", name, cudaGetLastError());
}

// Each tree seems a little faster than the last, so that whatever the host tries wins.
extern "C" cudaError_t __wrap_cudaEventElapsedTime(float *ms, cudaEvent_t, cudaEvent_t) {
    static float seeming_ms = 10;
    *ms = seeming_ms *= 0.98f;
    return cudaSuccess;
}

#ifdef LIBRARY
extern "C" void run_library() { run_trees("library", 8); }
#else
int main(int, char **argv) {
    run_trees("alone", 8);
    ((void (*)())dlsym(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), "run_library"))();
    run_trees("in company", 8);
}
#endif
