// Steps of an all-pairs gravity simulation, with the bodies tiled through shared memory. It stands
// for programs whose few grids are light in registers but run long.
//
// nested: a one-thread driver queues a grid for every step on its implicit stream.
// flat:   the host queues the same grids.
#include "harness.h"

constexpr int BLOCK = 256;
constexpr float SOFTENING = 0.01f, STEP = 1e-3f;

// A body is its place and its mass. It moves along the pull, as in a thick fluid.
__host__ __device__ inline void add_pull(float3 &pull, float4 own, float4 other) {
    float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
    float inverse = rsqrtf(x * x + y * y + z * z + SOFTENING);
    float strength = other.w * inverse * inverse * inverse;
    pull.x += x * strength, pull.y += y * strength, pull.z += z * strength;
}

__host__ __device__ inline float4 moved(float4 own, float3 pull) {
    return {own.x + STEP * pull.x, own.y + STEP * pull.y, own.z + STEP * pull.z, own.w};
}

__global__ void move_bodies(const float4 *from, float4 *to, int count) {
    __shared__ float4 tile[BLOCK];
    int index = blockIdx.x * BLOCK + threadIdx.x;
    float4 own = from[index];
    float3 pull = {};
    for (int first = 0; first < count; first += BLOCK) {
        tile[threadIdx.x] = from[first + threadIdx.x];
        __syncthreads();
#pragma unroll 8
        for (int i = 0; i < BLOCK; i++) add_pull(pull, own, tile[i]);
        __syncthreads();
    }
    to[index] = moved(own, pull);
}

// `states` has a row of bodies for the start, and one for every step.
__global__ void drive(float4 *states, int count, int steps) {
    for (int step = 0; step < steps; step++, states += count) {
        move_bodies<<<count / BLOCK, BLOCK>>>(states, states + count, count);
        check_launch();
    }
}

bool is_moved_right(const float4 *before, int count, int index) {
    float3 pull = {};
    for (int i = 0; i < count; i++) add_pull(pull, before[index], before[i]);
    float4 wanted = moved(before[index], pull), found = before[count + index];
    return fabsf(wanted.x - found.x) + fabsf(wanted.y - found.y) + fabsf(wanted.z - found.z) <
           1e-6f;
}

int main(int argc, char **argv) {
    Options options = parse_options("nbody", argc, argv);
    int count = options.small ? 512 : 32768, steps = options.small ? 2 : 6;
    std::vector<float4> start((steps + 1) * count);
    Random random(41);
    for (int i = 0; i < count; i++)
        start[i] = {random.uniform(), random.uniform(), random.uniform(), 1.0f / count};

    float4 *states = device_array<float4>(start.size());
    auto reset = [&] { copy_to_device(states, start); };
    float time_us = measure(options, reset, [&] {
        if (options.nested) return drive<<<1, 1>>>(states, count, steps);
        for (float4 *from = states; from < states + steps * count; from += count)
            move_bodies<<<count / BLOCK, BLOCK>>>(from, from + count, count);
    });

    std::vector<float4> found = download(states, start.size());
    bool correct = true;
    for (int step = 0; step < steps; step++)
        for (int index = step; index < count; index += BLOCK)
            correct &= is_moved_right(&found[step * count], count, index);
    return report(options, time_us, steps, correct);
}
