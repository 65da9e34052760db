// Swarms of particles drift through a thin gas, and those that overlap within a cell push each
// other apart. It stands for simulations that queue a small tree each frame without waiting.
//
// nested: after an ordinary kernel has moved and binned the particles, a thread per cell resolves a
//         quiet cell itself, and launches a small grid for one with more than SETTING particles.
// flat:   after the same kernel, a block per cell resolves it.
#include "harness.h"

constexpr int WORLD = 1 << 16, CELL_SIDE = 1 << 11; // whole numbers keep the result exact
constexpr int ACROSS = WORLD / CELL_SIDE, CELLS = ACROSS * ACROSS;
constexpr int DIAMETER = 64, CELL_CAPACITY = 2048;
constexpr int BLOCK = 128;

struct Particle {
    int x, y, speed_x, speed_y;

    __host__ __device__ int cell() const { return y / CELL_SIDE * ACROSS + x / CELL_SIDE; }
    __host__ __device__ void move(int2 push) {
        x = (x + speed_x + push.x) & (WORLD - 1);
        y = (y + speed_y + push.y) & (WORLD - 1);
    }
};

struct Member {
    int x, y, particle;
};

// What one particle feels from the others in its cell. It meets itself too, with no push.
struct Contact {
    int2 push = {0, 0};
    int touches = -1;

    __host__ __device__ void meet(Member self, Member other) {
        int dx = self.x - other.x, dy = self.y - other.y;
        if (dx * dx + dy * dy < DIAMETER * DIAMETER)
            push.x += dx / 16, push.y += dy / 16, touches++;
    }
};

struct World {
    int count;
    Particle *particles;
    int2 *pushes;
    int *touches;     // per particle, over all frames
    int *populations; // per cell; emptied by the kernel that resolves the cell
    Member *members;

    __device__ Member *members_of(int cell) const { return members + cell * CELL_CAPACITY; }
    __device__ void record(Member self, Contact contact) const {
        pushes[self.particle] = contact.push;
        touches[self.particle] += contact.touches;
    }
};

__global__ void move_and_bin(World world) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i >= world.count) return;
    Particle p = world.particles[i];
    p.move(world.pushes[i]);
    world.particles[i] = p;
    int slot = atomicAdd(&world.populations[p.cell()], 1);
    if (slot < CELL_CAPACITY) world.members_of(p.cell())[slot] = {p.x, p.y, i};
}

// Called by the whole block, for the BLOCK members that begin at `first`.
__device__ inline void resolve_in_block(const World &world, int cell, int population, int first) {
    __shared__ Member tile[BLOCK];
    const Member *members = world.members_of(cell);
    int i = first + threadIdx.x;
    Member self = members[min(i, population - 1)];
    Contact contact;
    for (int base = 0; base < population; base += BLOCK) {
        int size = min(BLOCK, population - base);
        if (threadIdx.x < size) tile[threadIdx.x] = members[base + threadIdx.x];
        __syncthreads();
        for (int k = 0; k < size; k++) contact.meet(self, tile[k]);
        __syncthreads();
    }
    if (i < population) world.record(self, contact);
}

__global__ void resolve_busy_cell(World world, int cell, int population) {
    resolve_in_block(world, cell, population, blockIdx.x * BLOCK);
}

__global__ void find_busy_cells(World world, int threshold) {
    int cell = blockIdx.x * BLOCK + threadIdx.x;
    int population = min(world.populations[cell], CELL_CAPACITY);
    world.populations[cell] = 0;
    if (population > threshold) {
        resolve_busy_cell<<<ceil_div(population, BLOCK), BLOCK, 0, cudaStreamFireAndForget>>>(
            world, cell, population);
        check_launch();
        return;
    }
    const Member *members = world.members_of(cell);
    for (int i = 0; i < population; i++) {
        Contact contact;
        for (int k = 0; k < population; k++) contact.meet(members[i], members[k]);
        world.record(members[i], contact);
    }
}

__global__ void resolve_all_cells(World world) {
    int cell = blockIdx.x, population = min(world.populations[cell], CELL_CAPACITY);
    __syncthreads();
    if (threadIdx.x == 0) world.populations[cell] = 0;
    for (int first = 0; first < population; first += BLOCK)
        resolve_in_block(world, cell, population, first);
}

// Plays all the frames, and returns the number of busy cells in them.
size_t play_on_host(std::vector<Particle> &particles, std::vector<int> &touches, int frames,
                    int threshold) {
    std::vector<int2> pushes(particles.size());
    std::vector<std::vector<Member>> cells(CELLS);
    size_t busy = 0;
    for (int frame = 0; frame < frames; frame++) {
        for (int i = 0; i < int(particles.size()); i++) {
            Particle &p = particles[i];
            p.move(pushes[i]);
            cells[p.cell()].push_back({p.x, p.y, i});
        }
        for (std::vector<Member> &cell : cells) {
            if (cell.size() > CELL_CAPACITY) CHECK(cudaErrorInvalidValue);
            busy += int(cell.size()) > threshold;
            // In order of x, only a narrow window of members can touch each one.
            std::sort(cell.begin(), cell.end(), [](Member a, Member b) { return a.x < b.x; });
            auto first = cell.begin();
            for (Member self : cell) {
                while (first->x <= self.x - DIAMETER) first++;
                Contact contact;
                for (auto other = first; other < cell.end() && other->x < self.x + DIAMETER;
                     other++)
                    contact.meet(self, *other);
                pushes[self.particle] = contact.push;
                touches[self.particle] += contact.touches;
            }
            cell.clear();
        }
    }
    return busy;
}

int main(int argc, char **argv) {
    Options options = parse_options("collide", argc, argv);
    int frames = options.small ? 4 : 200, swarms = options.small ? 3 : 10;
    int swarm_size = 512, gas = 1024, threshold = options.setting_or(8);
    Random random(46);
    auto anywhere = [&] {
        return Particle{int(random.below(WORLD)), int(random.below(WORLD)),
                        int(random.below(201)) - 100, int(random.below(201)) - 100};
    };
    std::vector<Particle> start;
    for (int swarm = 0; swarm < swarms; swarm++) {
        Particle leader = anywhere();
        for (int i = 0; i < swarm_size; i++) {
            start.push_back(leader);
            start.back().move({int(random.below(CELL_SIDE)), int(random.below(CELL_SIDE))});
        }
    }
    for (int i = 0; i < gas; i++) start.push_back(anywhere());
    int count = int(start.size());
    std::vector<Particle> end = start;
    std::vector<int> touches(count);
    size_t launches = play_on_host(end, touches, frames, threshold);
    reserve_launches(options, CELLS); // a frame ends before the next begins

    World world{count,
                device_array<Particle>(count),
                device_array<int2>(count),
                device_array<int>(count),
                device_array<int>(CELLS),
                device_array<Member>(CELLS * CELL_CAPACITY)};
    auto reset = [&] {
        copy_to_device(world.particles, start);
        fill_bytes(world.pushes, 0, count), fill_bytes(world.touches, 0, count);
        fill_bytes(world.populations, 0, CELLS);
    };
    float time_us = measure(options, reset, [&] {
        for (int frame = 0; frame < frames; frame++) {
            move_and_bin<<<ceil_div(count, BLOCK), BLOCK>>>(world);
            if (options.nested) find_busy_cells<<<CELLS / BLOCK, BLOCK>>>(world, threshold);
            else resolve_all_cells<<<CELLS, BLOCK>>>(world);
        }
    });
    std::vector<Particle> found = download(world.particles, count);
    return report(options, time_us, launches,
                  !memcmp(found.data(), end.data(), count * sizeof(Particle)) &&
                      download(world.touches, count) == touches);
}
