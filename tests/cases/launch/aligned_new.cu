// `new` keeps a type's alignment, and a child may delete the object beside plain blocks.
#include <cstdio>

struct alignas(256) Aligned { int value; };

__device__ int sum;

__global__ void use(Aligned *aligned, int *plain) {
    atomicAdd(&sum, (size_t)aligned % alignof(Aligned) ? -1000 : aligned->value + *plain);
    delete aligned;
    delete plain;
}

__global__ void parent() {
    int *plain = new int(1);
    use<<<1, 1>>>(new Aligned{int(threadIdx.x)}, plain);
}

int main() {
    int seen = 0;
    parent<<<1, 10>>>();
    cudaError_t status = cudaMemcpyFromSymbol(&seen, sum, sizeof seen);
    printf("sum %d, error %d\n", seen, status);
}
