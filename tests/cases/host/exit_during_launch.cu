// A signal's handler may launch and exit while its thread is in the middle of a launch. Here the
// signal comes from an argument that cannot be read, which NVIDIA's driver may not survive.
// cpu-only
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <sys/mman.h>

__global__ void child(int number) { printf("child %d\n", number); }
__global__ void parent(int number) { child<<<1, 1>>>(number); }

void finish(int) {
    parent<<<1, 1>>>(2);
    puts(cudaGetErrorName(cudaDeviceSynchronize()));
    exit(0);
}

int main() {
    parent<<<1, 1>>>(1);
    cudaDeviceSynchronize();
    void *unreadable = mmap(nullptr, sizeof(int), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, finish);
    cudaLaunchKernel((void *)parent, 1, 1, &unreadable);
    return 1;
}
