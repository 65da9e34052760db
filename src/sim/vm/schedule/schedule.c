// The device's threads, and who runs next.
//
// A block runs in slices. Most end within their first; the others stay resident and take turns, so
// that every block which has started gets on. New blocks come from the deepest ready grid, which
// keeps few launches pending, and only while no resident block of that depth has real work to do.
// A launch on a GPU takes longer than most parents live, and programs that race with their children
// count on it. So children are held back until their parent grid ends, waits or polls.
//
// Under a seed nothing is held back, and the lengths of slices and all these choices are drawn at
// random.
#include <fenv.h>

#include "sim/vm/run/weak.h"
#include "sim/vm/schedule/room.h"

enum {
    SLICE = 1 << 18, // instructions
    SHORTEST_SLICE_BITS = 4,
    SLICE_LENGTHS = 12,
    START_COST = 256,  // of a block or a transfer, in instructions
    PATIENCE = 64,     // slices, after which a block no longer holds new ones back
    BACKLOG = 1 << 14, // pending launches, past which their parents seldom get a turn
    BACKLOG_DISCOUNT = 1024,
    GPU_MULTIPROCESSORS = 132, // blocks that spin for each other get the room of a large GPU
    SHUFFLED_BLOCKS = 8,       // no more, since scans count on earlier blocks having started
    BUSY_UNDER_SEED = 3,
    LONGEST_DOZE = 1000,    // microseconds
    CALL_GRACE = 200000000, // nanoseconds, after which a host function counts as blocked
    HOLD = 50000000,        // nanoseconds
    ID_BITS = 40,
    RANKED_DEPTHS = 1024,
    STRETCH_A_THREAD = 64, // instructions that take as long as the lock is held
    SMOOTHING = 16,
};

// ---- Ready work ----

static void push_ready(Schedule *schedule, Work *work) {
    work->is_queued = true;
    HEAP_PUSH(&schedule->ready, work);
    Work **items = schedule->ready.items;
    size_t at = schedule->ready.count - 1;
    for (; at && items[(at - 1) / 2]->rank > work->rank; at = (at - 1) / 2)
        items[at] = items[(at - 1) / 2];
    items[at] = work;
}

static void pop_ready(Schedule *schedule) {
    Work **items = schedule->ready.items, *last = items[--schedule->ready.count];
    size_t at = 0, count = schedule->ready.count;
    items[0]->is_queued = false;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && items[child + 1]->rank < items[child]->rank;
        if (last->rank <= items[child]->rank) break;
        items[at] = items[child];
    }
    items[at] = last;
}

// The host's transfers, then the deepest, then the oldest. Depths wrap around, since a kernel that
// launches itself until a flag is set must come to stand behind the one that sets it.
static uint64_t rank_of(VmDevice *device, const VmWork *work) {
    uint64_t age = device->config.seed ? next_random(&device->schedule.random) : work->id;
    bool is_first = work->kind == VM_WORK_TRANSFER && !work->parent;
    uint64_t height = is_first ? 0 : RANKED_DEPTHS - work->depth % RANKED_DEPTHS;
    return height << ID_BITS | age % (UINT64_C(1) << ID_BITS);
}

// With tiny blocks or many launches, further threads would only fight over the lock.
static bool has_enough_threads(const Schedule *schedule) {
    return schedule->running > schedule->stretch / SMOOTHING / STRETCH_A_THREAD;
}

static void note_stretch(VmDevice *device, const Run *run) {
    uint64_t stretch = run->executed / (1 + run->submissions);
    uint64_t ample = UINT64_C(4) * STRETCH_A_THREAD * device->config.threads;
    device->schedule.stretch +=
        (int64_t)(stretch < ample ? stretch : ample) - device->schedule.stretch / SMOOTHING;
}

static void *work_in_turns(void *context);

void schedule_call_for_help(VmDevice *device) {
    if (!device->schedule.ready.count && !device->schedule.first) return;
    if (has_enough_threads(&device->schedule)) return;
    if (device->schedule.sleepers) {
        pthread_cond_signal(&device->work_arrived);
    } else if (device->worker_count < device->config.threads && !device->stopping) {
        device->worker_count++;
        device_start_thread(device, work_in_turns);
    }
}

void schedule_ready(VmDevice *device, Work *work) {
    Work *parent = (Work *)work->public.parent;
    if (parent && !parent->lets_children_go && !device->config.seed) {
        work->next_due = parent->held_children;
        parent->held_children = work;
        return;
    }
    work->rank = rank_of(device, &work->public);
    push_ready(&device->schedule, work);
    watchdog_note_change(device);
}

static void let_children_go(VmDevice *device, Work *grid) {
    grid->lets_children_go = true;
    for (Work *child = grid->held_children; child; child = child->next_due)
        schedule_ready(device, child);
    grid->held_children = NULL;
}

// ---- Resident blocks ----

static uint32_t *busy_count(Schedule *schedule, const Work *grid) {
    return &schedule->busy[grid->public.depth % DEPTH_CLASSES];
}

static void enqueue(Schedule *schedule, Block *block, bool busy) {
    block->busy = busy;
    *busy_count(schedule, block->grid) += busy;
    block->next_queued = NULL;
    *(schedule->first ? &schedule->last->next_queued : &schedule->first) = block;
    schedule->last = block;
}

static Block *dequeue(Schedule *schedule) {
    Block *block = schedule->first;
    schedule->first = block->next_queued;
    *busy_count(schedule, block->grid) -= block->busy;
    return block;
}

static void take_seat(Schedule *schedule, Work *grid) {
    schedule->resident++;
    grid->blocks_resident++;
}

static void wait_for_room(Schedule *schedule, Work *grid) {
    pop_ready(schedule);
    grid->is_queued = true;
    HEAP_PUSH(&schedule->without_room, grid);
}

static void give_up_seat(Schedule *schedule, Block *block) {
    Work *grid = block->grid;
    room_release(block);
    VEC_EACH (other, &schedule->without_room) push_ready(schedule, *other);
    schedule->without_room.count = 0;
    schedule->resident--;
    grid->blocks_resident--;
    if (!grid->is_queued && grid->blocks_started < grid->block_count) push_ready(schedule, grid);
}

void schedule_wake(VmDevice *device, Block *block) {
    block->suspended = false;
    take_seat(&device->schedule, block->grid);
    enqueue(&device->schedule, block, true);
}

static void start_grid(VmDevice *device, Work *grid) {
    const VmLaunch *launch = &grid->public.launch;
    int threads = (int)(launch->block.x * launch->block.y * launch->block.z);
    int occupancy =
        grid->block_count > 1 ? vm_occupancy(launch->kernel, threads, launch->shared_bytes) : 1;
    grid->most_resident = GPU_MULTIPROCESSORS * occupancy;
    if (device->config.seed) grid->shuffle = next_random(&device->schedule.random) | 1;
    if (device->weak) grid->started_at = weak_now(device->weak);
    // As on a GPU, its other blocks come before any of a like grid. It is first in the heap
    // already.
    if (device->config.has_finite_room) grid->rank = grid->rank >> ID_BITS << ID_BITS;
    grid->state = WORK_STARTED;
    NOTIFY(device, start, &grid->public);
}

// The blocks of a cluster are numbered together, and start in order.
static uint64_t block_number(const Work *grid, uint64_t turn) {
    if (!grid->shuffle || cluster_size(grid) > 1) return turn;
    uint64_t first = turn - turn % SHUFFLED_BLOCKS, left = grid->block_count - first;
    uint64_t size = left < SHUFFLED_BLOCKS ? left : SHUFFLED_BLOCKS,
             dice = scramble(grid->shuffle + first);
    return first + ((dice & 1 ? size - 1 - (turn - first) : turn - first) + dice / 2) % size;
}

static Block *start_block(VmDevice *device, Work *grid) {
    Schedule *schedule = &device->schedule;
    if (grid->state == WORK_WAITING) start_grid(device, grid);
    Block *block =
        block_create(grid, block_number(grid, grid->blocks_started++), ++device->block_count);
    LIST_ADD(&schedule->all, block);
    take_seat(schedule, grid);
    room_take(device, block);
    if (grid->blocks_started == grid->block_count || grid->blocks_resident >= grid->most_resident)
        pop_ready(schedule);
    return block;
}

static void remove_block(VmDevice *device, Block *block) {
    if (block->started) NOTIFY(device, block_end, &block->public);
    LIST_DROP(&device->schedule.all, block);
    work_leave_block(device, block);
    block_free(block);
}

static void settle(VmDevice *device, const Run *run, SliceEnd end) {
    Schedule *schedule = &device->schedule;
    Block *block = run->block;
    Work *grid = block->grid;
    if (end == SLICE_ENDED) {
        if (device->weak) weak_end_block(device->weak, block);
        work_let_overlap(device, block);
        give_up_seat(schedule, block);
        remove_block(device, block);
        if (--grid->blocks_live) return;
        if (device->weak) weak_end_grid(device->weak, grid);
        let_children_go(device, grid);
        work_threads_ended(device, grid);
    } else if (end == SLICE_WAITING && !block_is_done_up_to(block, block->awaited)) {
        block->suspended = true;
        give_up_seat(schedule, block);
    } else if (end != SLICE_FAULT) {
        enqueue(schedule, block, end != SLICE_IDLE && !run->yields && ++block->slices < PATIENCE);
    }
}

// ---- Running ----

static void begin_unlocked(VmDevice *device) {
    Schedule *schedule = &device->schedule;
    schedule->running++;
    if (device->serial) return;
    schedule_call_for_help(device);
    device_unlock(device);
}

static void end_unlocked(VmDevice *device) {
    if (!device->serial) device_lock(device);
    device->schedule.running--;
}

static uint64_t slice_length(const Run *run) {
    if (run->probe) return probe_slice_length(run->probe);
    if (!run->random) return SLICE;
    return UINT64_C(1) << (SHORTEST_SLICE_BITS + random_below(run->random, SLICE_LENGTHS));
}

static bool may_need_children(const Run *run, SliceEnd end) {
    return end != SLICE_ENDED && (end != SLICE_USED || run->yields || !run->changes ||
                                  run->block->slices + 1 >= PATIENCE);
}

// Returns how many instructions it ran.
static uint64_t run_slice(VmDevice *device, Block *block) {
    Run run;
    run_begin(&run, device, block);
    watchdog_prepare(&run);
    uint64_t round = device->watchdog.round, length = slice_length(&run);
    begin_unlocked(device);
    SliceEnd end = block_run(&run, length);
    end_unlocked(device);
    if (end == SLICE_FAULT) host_calls_release_all(device);
    note_stretch(device, &run);
    device->schedule.clock += INSTRUCTION_TIME * run.executed;
    if (may_need_children(&run, end) || device->open_work > BACKLOG)
        let_children_go(device, block->grid);
    watchdog_review(&run, end, round);
    settle(device, &run, end);
    return run.executed;
}

static void run_transfer(VmDevice *device, Work *work) {
    pop_ready(&device->schedule);
    work->state = WORK_STARTED;
    NOTIFY(device, start, &work->public);
    begin_unlocked(device);
    transfer_run(device, &work->public.transfer);
    end_unlocked(device);
    work_complete(device, work);
}

static bool is_turn_of_new_work(VmDevice *device) {
    Schedule *schedule = &device->schedule;
    if (!schedule->ready.count || !schedule->first) return schedule->ready.count;
    const Work *work = schedule->ready.items[0];
    uint32_t busy = work->public.kind == VM_WORK_GRID ? *busy_count(schedule, work) : 0;
    if (!device->config.seed || device->open_work > BACKLOG) return !busy && schedule->credit > 0;
    return busy < BUSY_UNDER_SEED && random_below(&schedule->random, 2);
}

static void take_turn(VmDevice *device) {
    Schedule *schedule = &device->schedule;
    if (!is_turn_of_new_work(device)) {
        schedule->credit = SLICE;
        run_slice(device, dequeue(schedule));
        return;
    }
    Work *work = schedule->ready.items[0];
    uint64_t cost = START_COST;
    if (work->public.kind != VM_WORK_GRID) run_transfer(device, work);
    else if (room_has_space(device, work)) cost += run_slice(device, start_block(device, work));
    else wait_for_room(schedule, work);
    schedule->credit -= (int64_t)(device->open_work > BACKLOG ? cost / BACKLOG_DISCOUNT + 1 : cost);
}

static bool has_turn(const VmDevice *device) {
    return !device->fault && !device->watchdog.verdict &&
           (device->schedule.ready.count || device->schedule.first);
}

static void carry_out_verdict(VmDevice *device) {
    if (!device->watchdog.verdict || device->schedule.running || device->fault) return;
    report_stall(device, NULL, device->watchdog.verdict);
    host_calls_release_all(device);
}

static bool is_in_host_call(const VmDevice *device) {
    return device->calls.first && device_now() - device->calls.first_since < CALL_GRACE;
}

void schedule_hold(VmDevice *device) { device->schedule.held_until = device_now() + HOLD; }

static bool is_held(const VmDevice *device) {
    return device->schedule.held_until && device_now() < device->schedule.held_until &&
           !device->host_waiters;
}

void schedule_run_to_rest(VmDevice *device) {
    device->schedule.held_until = 0;
    fenv_t own_rounding;
    fegetenv(&own_rounding);
    fesetenv(FE_DFL_ENV);
    for (;;) {
        carry_out_verdict(device);
        if (is_in_host_call(device)) device_sleep(device, &device->work_done, CALL_GRACE);
        else if (has_turn(device) && !watchdog_sees_only_spinning(device)) take_turn(device);
        else break;
    }
    fesetenv(&own_rounding);
    pthread_cond_broadcast(&device->work_done);
}

static bool is_needed(const VmDevice *device) {
    return has_turn(device) && !has_enough_threads(&device->schedule);
}

// Sleeps until there is work, or for a moment if that could only be more spinning.
static void rest(VmDevice *device) {
    Schedule *schedule = &device->schedule;
    if (device->fault) {
        pthread_cond_broadcast(&device->work_done);
        pthread_cond_signal(&device->calls.arrived);
    }
    uint64_t idle = device->watchdog.idle_slices;
    uint64_t doze = 1000 * (idle < LONGEST_DOZE ? idle : LONGEST_DOZE);
    schedule->sleepers++;
    if (is_needed(device)) {
        schedule->clock += doze;
        device_sleep(device, &device->work_arrived, doze);
    } else {
        pthread_cond_wait(&device->work_arrived, &device->lock);
    }
    schedule->sleepers--;
}

static void *work_in_turns(void *context) {
    VmDevice *device = context;
    fesetenv(FE_DFL_ENV); // a program built with -ffast-math flushes subnormals
    device_lock(device);
    for (uint32_t turns = 0; !device->stopping; turns++) {
        carry_out_verdict(device);
        // Each resident block gets a turn between two dozes.
        if (is_needed(device) && is_held(device)) {
            device_sleep(device, &device->work_arrived, HOLD);
        } else if (!is_needed(device) ||
                   (turns > device->schedule.resident && watchdog_sees_only_spinning(device))) {
            rest(device);
            turns = 0;
        } else {
            take_turn(device);
        }
    }
    device_unlock(device);
    return NULL;
}

void schedule_close(VmDevice *device) {
    while (device->schedule.all) remove_block(device, device->schedule.all);
    free(device->schedule.ready.items);
    free(device->schedule.without_room.items);
}
