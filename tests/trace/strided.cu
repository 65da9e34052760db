// One block in the middle of a grid launches, where a worker's threads go through many by themselves.
__device__ int cells[8 * 200 * 32];

__global__ void last() {}

__global__ void wide() {
    cells[(blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x] = 1;
    if (blockIdx.x == 3 && blockIdx.y == 137 && threadIdx.x == 5) last<<<1, 1, 0, cudaStreamTailLaunch>>>();
}

__global__ void root() { wide<<<dim3(8, 200), 32>>>(); }

int main() {
    root<<<1, 1>>>();
    return cudaDeviceSynchronize();
}
