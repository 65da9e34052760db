// Blocks of 1,024 threads construct objects whose virtual function needs over 100 registers: in a
// kernel that launches nothing, in a parent and in a child. Small blocks then call it.
#include <cstdio>

constexpr int THREADS = 1024, CALLERS = 64, TERMS = 50;

__host__ __device__ unsigned long long churn(unsigned long long seed, int rounds) {
    unsigned long long terms[TERMS];
    for (int i = 0; i < TERMS; i++) terms[i] = seed + i;
    for (int round = 0; round < rounds; round++)
        for (int i = 0; i < TERMS; i++) terms[i] = terms[i] * terms[(i + 1) % TERMS] + round;
    for (int i = 0; i < TERMS; i++) seed = seed * 31 + terms[i];
    return seed;
}

struct Light {
    unsigned long long seed;
    __device__ explicit Light(unsigned seed) : seed(seed) {}
    __device__ virtual unsigned long long value(int) const { return seed; }
};

struct Heavy : Light {
    using Light::Light;
    __device__ unsigned long long value(int rounds) const override { return churn(seed, rounds); }
};

static __device__ void construct(Light **objects, unsigned i) {
    objects[i] = i % 2 ? new Heavy(i) : new Light(i);
}

__global__ void plain(Light **objects) { construct(objects, threadIdx.x); }
__global__ void child(Light **objects) { construct(objects, 2 * THREADS + threadIdx.x); }

__global__ void parent(Light **objects) {
    construct(objects, THREADS + threadIdx.x);
    if (threadIdx.x == 0) child<<<1, THREADS>>>(objects);
}

__global__ void call(Light **objects, unsigned long long *values, int rounds) {
    unsigned i = blockIdx.x * CALLERS + threadIdx.x;
    values[i] = objects[i]->value(rounds);
}

int main() {
    static unsigned long long seen[3 * THREADS];
    Light **objects;
    unsigned long long *values;
    cudaMalloc(&objects, 3 * THREADS * sizeof *objects);
    cudaMalloc(&values, sizeof seen);
    plain<<<1, THREADS>>>(objects);
    cudaError_t status = cudaGetLastError();
    if (!status) parent<<<1, THREADS>>>(objects), status = cudaGetLastError();
    if (!status) call<<<3 * THREADS / CALLERS, CALLERS>>>(objects, values, 3);
    if (!status) status = cudaMemcpy(seen, values, sizeof seen, cudaMemcpyDeviceToHost);
    unsigned wrong = 0;
    for (unsigned i = 0; i < 3 * THREADS; i++) wrong += seen[i] != (i % 2 ? churn(i, 3) : i);
    printf("%s, %u wrong\n", cudaGetErrorName(status), wrong);
}
