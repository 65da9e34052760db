// Many streams hold chains of real grids that are mostly alike. Each keeps its order where it ends
// early or has a link of another kind, and its parent's tail waits for all of it.
#include <cstdio>

constexpr unsigned MOST_CHAINS = 70;

struct Plan {
    unsigned chains, shortest, longest, odd_one_in; // links
    __host__ __device__ unsigned length(unsigned chain) const {
        return shortest + chain * 5 % (longest - shortest + 1);
    }
};

__device__ unsigned hashes[MOST_CHAINS], wrong, checked;

__host__ __device__ unsigned mix(unsigned hash, unsigned link) { return hash * 31 + link + 1; }

template <int Kind> __global__ void step(unsigned chain, unsigned link) {
    if (Kind && threadIdx.x < 32) asm volatile("bar.sync %0, 32;" ::"n"(Kind)); // a real grid's
    if (threadIdx.x == blockDim.x - 1 && blockIdx.x == gridDim.x - 1)
        hashes[chain] = mix(hashes[chain], link);
}

__device__ void launch_chain(Plan plan, unsigned chain, cudaStream_t stream) {
    for (unsigned link = 0; link < plan.length(chain); link++) {
        unsigned odd = plan.odd_one_in ? (chain * 7 + link * 3 + 5) % plan.odd_one_in : ~0u;
        if (odd == 0) step<0><<<1, 32, 0, stream>>>(chain, link);
        else if (odd == 1) step<1><<<1, 96, 0, stream>>>(chain, link);
        else if (link % 3 == 2) step<2><<<1, 32, 0, stream>>>(chain, link);
        else step<1><<<2 + (chain + link) % 2, 32, 0, stream>>>(chain, link);
    }
}

__global__ void check(Plan plan, unsigned first) {
    unsigned chain = first + threadIdx.x, expected = 0;
    for (unsigned link = 0; link < plan.length(chain); link++) expected = mix(expected, link);
    atomicAdd(&wrong, hashes[chain] != expected);
    atomicAdd(&checked, 1);
    hashes[chain] = 0;
}

__global__ void in_blocks(Plan plan) {
    launch_chain(plan, blockIdx.x, 0);
    if (blockIdx.x == 0) check<<<1, plan.chains, 0, cudaStreamTailLaunch>>>(plan, 0);
}

__global__ void in_streams(Plan plan, unsigned first) {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    launch_chain(plan, first + threadIdx.x, stream);
    cudaStreamDestroy(stream);
    __syncthreads();
    if (threadIdx.x == 0) check<<<1, blockDim.x, 0, cudaStreamTailLaunch>>>(plan, first);
}

__global__ void in_children(Plan plan) {
    unsigned half = plan.chains / 2;
    in_streams<<<1, half, 0, cudaStreamFireAndForget>>>(plan, threadIdx.x * half);
}

void report(const char *name) {
    unsigned seen[2], zero = 0;
    cudaError_t status = cudaMemcpyFromSymbol(&seen[0], checked, sizeof zero);
    cudaMemcpyFromSymbol(&seen[1], wrong, sizeof zero);
    cudaMemcpyToSymbol(checked, &zero, sizeof zero);
    printf("%s: %s, %u chains, %u wrong\n", name, cudaGetErrorName(status), seen[0], seen[1]);
}

int main() {
    in_blocks<<<10, 1>>>(Plan{10, 35, 35, 0});
    report("long");
    in_blocks<<<MOST_CHAINS, 1>>>(Plan{MOST_CHAINS, 1, 7, 23});
    report("uneven");
    in_streams<<<1, 40>>>(Plan{40, 2, 5, 29}, 0);
    report("streams");
    in_children<<<1, 2>>>(Plan{52, 3, 4, 0});
    report("children");
}
