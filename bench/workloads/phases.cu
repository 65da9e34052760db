// Many small, independent simulations, each of which moves its particles and then lets neighbors
// collide until all are at rest. It stands for pipelines of kernels that hand over to each other.
//
// nested: a block per simulation. Each phase launches the other in the tail stream.
// flat:   a block per simulation loops over both phases.
#include "harness.h"

constexpr int PARTICLES = 64;

struct Particle {
    int place, speed;
};

__host__ __device__ inline Particle moved(Particle own) {
    return {own.place + own.speed, own.speed - (own.speed + 31) / 32};
}

__host__ __device__ inline Particle collided(Particle own, Particle next) {
    return {own.place, (own.place ^ next.place) % 4 ? own.speed : (own.speed + next.speed) / 2};
}

__device__ inline void move_block(Particle *particles) {
    particles[threadIdx.x] = moved(particles[threadIdx.x]);
}

// True while any particle moves.
__device__ inline bool collide_block(Particle *particles) {
    Particle own = collided(particles[threadIdx.x], particles[(threadIdx.x + 1) % PARTICLES]);
    bool is_moving = __syncthreads_or(own.speed);
    particles[threadIdx.x] = own;
    return is_moving;
}

__global__ void collide(Particle *particles);

__global__ void move(Particle *particles) {
    move_block(particles);
    if (threadIdx.x != 0) return;
    collide<<<1, PARTICLES, 0, cudaStreamTailLaunch>>>(particles);
    check_launch();
}

__global__ void collide(Particle *particles) {
    if (!collide_block(particles) || threadIdx.x != 0) return;
    move<<<1, PARTICLES, 0, cudaStreamTailLaunch>>>(particles);
    check_launch();
}

__global__ void start(Particle *particles) {
    move<<<1, PARTICLES, 0, cudaStreamFireAndForget>>>(particles + threadIdx.x * PARTICLES);
    check_launch();
}

__global__ void simulate(Particle *particles) {
    particles += blockIdx.x * PARTICLES;
    for (bool is_moving = true; is_moving; __syncthreads()) {
        move_block(particles);
        __syncthreads();
        is_moving = collide_block(particles);
    }
}

int main(int argc, char **argv) {
    Options options = parse_options("phases", argc, argv);
    int simulations = options.small ? 3 : 16, count = simulations * PARTICLES;
    Random random(42);
    std::vector<Particle> initial(count);
    for (Particle &particle : initial)
        particle = {int(random.below(1 << 16)), int(random.below(options.small ? 8 : 1 << 16))};
    std::vector<Particle> expected = initial;
    size_t launches = 0;
    for (int first = 0; first < count; first += PARTICLES)
        for (bool is_moving = true; is_moving; launches += 2) {
            Particle before[PARTICLES];
            std::transform(&expected[first], &expected[first] + PARTICLES, before, moved);
            is_moving = false;
            for (int i = 0; i < PARTICLES; i++) {
                expected[first + i] = collided(before[i], before[(i + 1) % PARTICLES]);
                is_moving |= expected[first + i].speed != 0;
            }
        }
    reserve_launches(options, launches);

    Particle *particles = device_array<Particle>(count);
    auto reset = [&] { copy_to_device(particles, initial); };
    float time_us = measure(options, reset, [&] {
        if (options.nested) start<<<1, simulations>>>(particles);
        else simulate<<<simulations, PARTICLES>>>(particles);
    });
    bool correct =
        !memcmp(download(particles, count).data(), expected.data(), count * sizeof(Particle));
    return report(options, time_us, launches, correct);
}
