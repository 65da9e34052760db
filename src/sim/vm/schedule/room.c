#include "sim/vm/schedule/room.h"

static Load load_of(const Work *grid) {
    const VmLaunch *launch = &grid->public.launch;
    uint32_t threads = launch->block.x * launch->block.y * launch->block.z;
    return kernel_load(&launch->kernel->info, threads, launch->shared_bytes);
}

// A cluster's blocks start one by one, so they could not count on room for all.
static bool needs_room(const VmDevice *device, const Work *grid) {
    return device->config.has_finite_room && cluster_size(grid) <= 1;
}

// The emptiest multiprocessor that holds the block, or -1.
static int find_processor(const VmDevice *device, Load block) {
    const Load *loads = device->schedule.loads;
    int best = -1;
    for (int i = 0; i < (int)device_multiprocessors(); i++)
        if (blocks_beside(loads[i], block) && (best < 0 || loads[i].threads < loads[best].threads))
            best = i;
    return best;
}

// A grid that waits for room holds up those behind it. One that has begun is ahead of it.
bool room_has_space(const VmDevice *device, const Work *grid) {
    if (!needs_room(device, grid)) return true;
    bool is_held_up = device->schedule.without_room.count && !grid->blocks_started;
    return !is_held_up && find_processor(device, load_of(grid)) >= 0;
}

void room_take(VmDevice *device, Block *block) {
    if (!needs_room(device, block->grid)) return;
    Load own = load_of(block->grid);
    Load *all = block->processor = &device->schedule.loads[find_processor(device, own)];
    *all = (Load){all->blocks + 1, all->threads + own.threads, all->shared + own.shared};
}

void room_release(Block *block) {
    Load own = load_of(block->grid), *all = block->processor;
    if (all) *all = (Load){all->blocks - 1, all->threads - own.threads, all->shared - own.shared};
    block->processor = NULL;
}
