#include <cstdio>
#include <cuda_runtime.h>

cudaGraph_t build_graph(int *total, int amount);
cudaError_t update(cudaGraphExec_t instance, cudaGraph_t graph);

int main() {
    int *total, seen = 0;
    cudaGraphExec_t instance;
    cudaMalloc(&total, sizeof *total);
    cudaMemset(total, 0, sizeof *total);
    cudaGraphInstantiate(&instance, build_graph(total, 1), 0);
    cudaError_t status = update(instance, build_graph(total, 21));
    cudaGraphLaunch(instance, nullptr);
    cudaMemcpy(&seen, total, sizeof seen, cudaMemcpyDeviceToHost);
    printf("update %d, total %d, last error %d\n", status, seen, cudaGetLastError());
}
