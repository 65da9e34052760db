// What a fresh process pays for its first launch tree: a chain of 24 launches of one block.
//
//     nvcc -O3 -arch=sm_90 -rdc=true bench/first_tree.cu -o first && ./first
//
// and the same with broodcc. Loading is the first use of the program's device code. With -DREAL the
// last link is a child that brood runs as a real grid.
#include <chrono>
#include <cstdio>
#include <cstdlib>

constexpr int LINKS = 24;

__device__ int links_run;

__global__ void end_chain() {
    asm volatile("bar.sync 1, 32;");
    if (threadIdx.x == 0) links_run++;
}

__global__ void run_link(int left) {
    if (threadIdx.x != 0) return;
    links_run++;
#ifdef REAL
    if (left == 1) {
        end_chain<<<1, 32>>>();
        return;
    }
#endif
    if (left) run_link<<<1, 32>>>(left - 1);
}

void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "%s\n", cudaGetErrorString(status));
    exit(1);
}

long free_mib() {
    size_t free_bytes, total_bytes;
    check(cudaMemGetInfo(&free_bytes, &total_bytes));
    return free_bytes >> 20;
}

template <class Step> void print_row(const char *name, Step step) {
    long before = free_mib();
    auto start = std::chrono::steady_clock::now();
    step();
    check(cudaDeviceSynchronize());
    std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
    printf("| %s | %.0f us | %ld MiB |\n", name, taken.count(), before - free_mib());
}

int main() {
    int count = 0;
    print_row("loading", [&] { check(cudaMemcpyToSymbol(links_run, &count, sizeof count)); });
    print_row("the first tree", [] { run_link<<<1, 32>>>(LINKS); });
    print_row("the second tree", [] { run_link<<<1, 32>>>(LINKS); });
    check(cudaMemcpyFromSymbol(&count, links_run, sizeof count));
    return count != 2 * (LINKS + 1);
}
