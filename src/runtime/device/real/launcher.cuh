// A launcher is a warp of the dispatcher that makes launches, on the orders of its first warp.
#pragma once

#include "runtime/device/real/levels.cuh"

enum { LAUNCHERS = GRID_LAUNCHERS + 1, WORKERS_LAUNCHER = GRID_LAUNCHERS, MOST_JOBS = 16 };

typedef enum LauncherTask {
    NO_TASK,
    LAUNCH_GRIDS,
    LAUNCH_WORKERS,
    REHEARSE,   // launch a finisher with nothing to do, which brings NVIDIA's code into the caches
    AWAIT_ROOT, // so that the dispatcher is not quiet while a root that it overlaps runs
    LEAVE
} LauncherTask;

typedef struct Launcher {
    LauncherTask task;     // it clears this when it is done
    uint32_t first, count; // in the queue of real grids until all have begun, or a count of workers
    Joining joining;
    Window window;
    Part parts[32];
} Launcher;

// Of the real grids since there were none.
typedef struct RealLoad {
    uint32_t most_blocks;
    uint32_t is_new;        // some were launched since the supervisor looked
    uint32_t crowds;        // one would run better on a GPU without the dispatcher
    uint32_t launches_more; // one makes records, which it may need the dispatcher for
} RealLoad;

__shared__ Launcher brood_launchers[LAUNCHERS];
__shared__ RealLoad brood_real_load;

// For a task that has no grids.
INLINE Launch own_launch(const Launcher *self, uint32_t task) {
    if (GRAPH_HAS(BROOD_BATCHES) && task == REHEARSE)
        return Launch{GRAPH_CODE(FINISHER), 1, 1, 0, cudaStreamFireAndForget, NULL, 0, true};
    uint32_t warps = SETTING(worker_warps);
    return Launch{GRAPH_CODE(WORKER),      self->count, warps * 32, warps * SETTING(slice_bytes),
                  cudaStreamFireAndForget, NULL,        0,          true};
}

// Comes before the launch, so that workers can leave meanwhile. Returns JobKind bits.
INLINE uint32_t note_grid(const Processor *has, const Record *record, const BroodKernelInfo *info) {
    uint64_t blocks = count_blocks(record->grid_x, record->grid_yz);
    uint32_t traits = KERNEL_FACT(record->kernel % 0x10000, BROOD_KERNEL_TRAITS);
    atomicMax(&brood_real_load.most_blocks, min(blocks, (uint64_t)SETTING(workers)));
    VOLATILE(uint32_t, brood_real_load.is_new) = true;
    uint32_t waves = crowded_waves(has, record, info);
    if (traits & BROOD_LAUNCHES) VOLATILE(uint32_t, brood_real_load.launches_more) = true;
    if (waves) VOLATILE(uint32_t, brood_real_load.crowds) = true;
    if (!(traits & BROOD_POLLS)) return 0;
    return waves != 1 ? DEPENDENT : traits & BROOD_LAUNCHES ? HOG | DEPENDENT : HOG;
}

INLINE Launch launch_for(const Processor *has, Part part, uint32_t *kinds) {
    if (!part.ref) return Launch{};
    if (part.launches) return finisher_launch(part);
    NOTE_PATH(real_grid);
    Record record = *record_at(part.ref);
    BroodKernelInfo info = *kernel_info(record.kernel % 0x10000);
    *kinds = note_grid(has, &record, &info);
    if (!(record.size & REAL_BATCH)) trace_record(BROOD_EVENT_START, part.ref);
    return grid_launch(has, part, &record, &info);
}

// Counts a job once for each kind that its grids give it, and returns them all. The whole warp
// calls.
INLINE uint32_t add_kinds(uint32_t known, uint32_t own, uint32_t job_lanes) {
    if (!GRAPH_HAS(BROOD_POLLS)) return 0;
    uint32_t found = (warp_votes(own & HOG) & job_lanes ? HOG : 0) |
                     (warp_votes(own & DEPENDENT) & job_lanes ? DEPENDENT : 0);
    if (!(job_lanes & lanes_below())) count_job(found & ~known, 1);
    return known | found;
}

INLINE void end_part(Part part) {
    if (part.launches) cudaStreamDestroy(part.stream);
    if (!part.ref || !part.previous) return;
    NOTE_PATH(real_chain);
    discard_record(part.previous, record_at(part.previous)->size);
}

// Returns how many jobs the window holds.
INLINE uint32_t fill_window(Launcher *self) {
    take_from_queue(&self->window, self->first, self->count);
    if (!GRAPH_HAS(BROOD_BATCHES) || !self->joining) return self->count;
    uint32_t index = self - brood_launchers;
    uint32_t left = join_in_batches(&self->window, self->count, self->joining, index);
    if (may_have_levels()) add_all_levels(&self->window, index);
    return left;
}

INLINE bool is_ahead(const volatile Launcher *other, const Launcher *self) {
    return other->task == LAUNCH_GRIDS && other->count && (int32_t)(other->first - self->first) < 0;
}

// Grids that poll could fill the GPU, and keep out an earlier one that they wait for. So a job that
// begins with one waits its turn, as under NVIDIA's runtime. Returns the lanes that are to launch
// before the caller's for that. The whole warp calls; the first of the windows waits for none.
INLINE uint32_t await_turn(const Launcher *self, Part part, bool polls) {
    if (!GRAPH_HAS(BROOD_POLLS)) return 0;
    bool begins_job = part.ref && !part.previous && !part.launches;
    const Launcher *other = &brood_launchers[lane_index() % GRID_LAUNCHERS];
#pragma unroll 1
    while (any_lane(begins_job && polls) && any_lane(is_ahead(other, self)))
        __nanosleep(SHORTEST_NAP_NS);
    uint32_t beginners = warp_votes(begins_job);
    return begins_job && polls ? beginners : 0;
}

// Sees to a window, some jobs at a time, or starts workers. Both share one statement for their
// launches, which keeps the dispatcher small. The whole warp calls.
INLINE void do_task(Launcher *self, uint32_t task, const Processor *processor) {
    bool has_grids = GRAPH_HAS(BROOD_MAY_BE_REAL) && task == LAUNCH_GRIDS;
    uint32_t lane = lane_index(), left = has_grids ? fill_window(self) : 0, lanes = 32;
    const Ref *heads = self->window.heads;
    Job job = {};
    uint32_t kinds = 0; // of the job that this lane launches for
#pragma unroll 1
    do {
        if (left && !any_lane(job.head)) {
            uint32_t jobs = min(left, MOST_JOBS);
            lanes = 32 >> 32 - __clz(jobs - 1);
            job.head = lane < jobs ? heads[lane] : 0;
            heads += jobs, left -= jobs;
            kinds = 0;
        }
        self->parts[lane] = Part{};
        sync_warp();
        if (has_grids && job.head) {
            if (!job.last && has_levels(record_at(job.head)))
                plan_levels(&job, &self->parts[lane * lanes], lanes);
            else plan_round(&job, &self->parts[lane * lanes], lanes);
        }
        sync_warp();
        Part part = has_grids ? self->parts[lane] : Part{};
        uint32_t job_lanes = low_bits(lanes) << (lane & -lanes);
        uint32_t own_kinds = 0;
        Launch launch =
            has_grids || lane ? launch_for(processor, part, &own_kinds) : own_launch(self, task);
        launch.job_kinds = kinds = add_kinds(kinds, own_kinds, job_lanes);
        launch_in_order(&launch, (job_lanes | await_turn(self, part, own_kinds)) & lanes_below());
        if (GRAPH_HAS(BROOD_POLLS) && !left && lane == 0) VOLATILE(uint32_t, self->count) = 0;
        end_part(part);
    } while (left || any_lane(job.head));
}

// The whole warp calls. It ends since the tree does, and then the supervisor tells everybody.
INLINE void serve_as_launcher(Launcher *self) {
    Processor processor = load_processor();
#pragma unroll 1
    for (;;) {
        uint32_t task;
#pragma unroll 1
        while (!(task = BY_FIRST_LANE(VOLATILE(uint32_t, self->task))))
            __nanosleep(SHORTEST_NAP_NS);
        if (task == LEAVE) return;
        fence_block(); // pairs with the fence in give_task()
        sync_warp();
        if (task != AWAIT_ROOT) do_task(self, task, &processor);
        else if (lane_index() == 0) await_root(), trace_root_end();
        sync_warp();
        fence_block(); // pairs with the fence in supervise()
        if (lane_index() == 0) VOLATILE(uint32_t, self->task) = NO_TASK;
        sync_warp();
    }
}
