#include <cstdio>
#include <cuda_runtime.h>

size_t first(int *total, int n);
size_t second(int *total, int n);

int main() {
    int *total, seen = 0;
    size_t limits[4];
    cudaMalloc(&total, sizeof *total);
    cudaMemset(total, 0, sizeof *total);
    for (size_t &limit : limits) {
        first(total, 10);
        second(total, 11);
        cudaDeviceGetLimit(&limit, cudaLimitStackSize);
    }
    cudaError_t status = cudaMemcpy(&seen, total, sizeof seen, cudaMemcpyDeviceToHost);
    printf("%s, total %d, the limit %s\n", cudaGetErrorName(status), seen,
           limits[3] == limits[0] ? "stays" : "moves");

    cudaDeviceSetLimit(cudaLimitStackSize, 2800);
    printf("the first library reads %zu\n", first(total, 10));
    printf("the second library reads %zu\n", second(total, 11));
    cudaDeviceSynchronize();
}
