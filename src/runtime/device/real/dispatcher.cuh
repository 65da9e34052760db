// The dispatcher: one block that follows the host's grid in its stream when a tree needs real
// grids, or a number of workers that follows its work. It alone calls NVIDIA's runtime, so that
// launches there never nest. Its first thread starts and dismisses workers, and finds the end of
// the tree.
#pragma once

#include "runtime/device/real/job.cuh"

// What the dispatcher does next.
typedef enum Verdict { GOES_ON, ENDS_TREE, STEPS_ASIDE } Verdict;

typedef struct Dispatcher {
    Verdict verdict;
    uint32_t window;      // real grids to take
    uint32_t new_workers; // to start

    uint32_t real_taken, workers_started;
    uint32_t period_start;
    uint32_t dismissals;            // entries that it has pushed itself
    uint32_t earlier_entries[2];    // all others, when the last two periods began
    uint32_t has_launched;          // a real grid since the last look, which needs space
    uint32_t crowds, launches_more; // as in a Job, for the real grids since there were none
} Dispatcher;

__shared__ Dispatcher brood_dispatcher;

// The tree's counters at one look.
typedef struct Look {
    uint32_t unretired, real_unretired, entries, real_waiting;
    int32_t backlog;
    uint32_t live, arriving; // workers
} Look;

// Work is pushed before the work that made it is retired, and every counter only grows. So if
// nothing is unretired when the retirements are read first, nothing ran in between. Only a
// look that `is_ordered` can tell that. A stream of fences would slow the blocks beside us.
INLINE Look take_look(const Dispatcher *self, bool is_ordered) {
    BroodTree *tree = TREE;
    uint32_t retired = load_relaxed_wide(&tree->retired),
             real_retired = load_relaxed(&tree->real_retired);
    uint32_t gone = load_relaxed(&tree->workers_gone),
             arrived = load_relaxed(&tree->workers_arrived);
    if (is_ordered) fence_device(); // pairs with the fence in brood_finish()
    uint32_t pushed = load_relaxed_wide(&tree->pushed),
             real_pushed = load_relaxed(&tree->real_pushed);
    return Look{pushed - retired,
                real_pushed - real_retired,
                pushed - self->dismissals,
                real_pushed - self->real_taken,
                (int32_t)(pushed - (uint32_t)load_relaxed_wide(&tree->tickets)),
                self->workers_started - gone,
                self->workers_started - arrived};
}

// Less the one that the dispatcher's own multiprocessor could not hold.
INLINE uint32_t most_workers(void) { return max(SETTING(workers) - 1, 1); }

INLINE uint32_t wanted_workers(const Dispatcher *self, Look look) {
    if (!look.entries) return 0;
    uint32_t recent =
        min(look.entries - self->earlier_entries[0], SETTING(workers) * ENTRIES_PER_WORKER);
    if (look.real_unretired)
        return min(SPARE_WORKERS + recent / ENTRIES_PER_WORKER, (most_workers() + 1) / 2);
    return min(SPARE_WORKERS + recent * WORKERS_PER_ENTRY, most_workers());
}

// Sends a dismissal to each fetcher that waits. Only idle workers leave, and only `count` of them.
INLINE void dismiss_workers(Dispatcher *self, Look look, uint32_t count) {
    if (look.backlog >= 0) return;
    NOTE_PATH(dismissal);
    uint32_t waiting = -look.backlog;
    atomicExch(&TREE->permits, count);
    uint64_t place = add_wide(&TREE->pushed, waiting);
    self->dismissals += waiting;
#pragma unroll 1
    for (uint32_t i = 0; i < waiting; i++) ring_write(place + i, ENTRY_DISMISSES);
}

// Workers come with the entries of the last two periods, and whenever no fetcher waits, since those
// that are busy may be polling for what comes next. They go at a period's end, or for a real grid.
INLINE void size_workers(Dispatcher *self, Look look, bool clears_gpu) {
    uint32_t now = nanoseconds();
    bool may_shrink = self->has_launched || now - self->period_start > PERIOD_NS;
    if (may_shrink) {
        self->earlier_entries[0] = self->has_launched ? look.entries : self->earlier_entries[1];
        self->earlier_entries[1] = look.entries;
        self->period_start = now;
        self->has_launched = false;
    }
    uint32_t wanted = clears_gpu ? 0 : wanted_workers(self, look);
    if (look.unretired && look.backlog >= 0 && !look.arriving)
        wanted = max(wanted, min(look.live + SPARE_WORKERS + look.backlog, most_workers()));
    if (wanted > look.live) self->new_workers = wanted - look.live;
    else if (wanted < look.live && may_shrink) dismiss_workers(self, look, look.live - wanted);
}

// Watches the tree until the other threads have something to do. `jobs` of them are at a job. The
// wait ends because the tree does: whatever is ready gets a worker or a thread here.
INLINE Verdict plan_round(Dispatcher *self, uint32_t jobs) {
    self->real_taken += self->window;
    self->window = 0;
#pragma unroll 1
    for (bool has_ended = false, may_be_over = false;; __nanosleep(may_be_over ? 0 : 100)) {
        bool is_ordered = may_be_over;
        Look look = take_look(self, is_ordered);
        may_be_over = !look.unretired && !jobs && !self->new_workers &&
                      look.real_unretired <= (self->crowds && !self->launches_more);
        if (may_be_over && !is_ordered) continue;
        if (has_ended && !look.live) return ENDS_TREE;
        if (has_ended) continue;
        if (may_be_over && !look.real_unretired) {
            has_ended = end_or_start_tails();
            continue;
        }
        if (!look.real_unretired) self->crowds = self->launches_more = false;
        // With one job in flight that needs nothing of us, nothing can happen until it ends.
        bool clears_gpu = self->crowds && !self->launches_more && look.real_unretired == 1 &&
                          !look.real_waiting && !look.unretired;
        if (clears_gpu && !look.live && !jobs && !self->new_workers) return STEPS_ASIDE;
        if (!self->new_workers) size_workers(self, look, clears_gpu);
        if (jobs < BROOD_DISPATCHER_THREADS - 1) self->window = min(look.real_waiting, WINDOW);
        if (jobs | self->window | self->new_workers) return GOES_ON;
    }
}

INLINE Launch workers_launch(uint32_t count) {
    uint32_t warps = SETTING(worker_warps);
    return Launch{GRAPH_CODE(WORKER),      count, warps * 32, warps * SETTING(slice_bytes),
                  cudaStreamFireAndForget, NULL,  0,          true};
}

// Leaves the GPU to the one job, and comes back when that is complete.
INLINE void step_aside(const Dispatcher *self) {
    NOTE_PATH(step_aside);
    TREE->real_taken = self->real_taken;
    TREE->workers_started = self->workers_started;
    Launch launch = {GRAPH_CODE(DISPATCHER),
                     1,
                     BROOD_DISPATCHER_THREADS,
                     0,
                     cudaStreamTailLaunch,
                     NULL,
                     0,
                     true};
#pragma unroll 1
    while (!try_launch(&launch)) __nanosleep(1000);
}

INLINE void start_dispatcher(Dispatcher *self) {
    BroodTree *tree = TREE;
    *self = Dispatcher{};
    self->real_taken = tree->real_taken;
    self->workers_started = tree->workers_started;
    self->period_start = nanoseconds();
    self->earlier_entries[0] = self->earlier_entries[1] = tree->retired;
    if (!self->real_taken) trace_root_end();
}

EXPORT void brood_dispatch(void) {
    Dispatcher *self = &brood_dispatcher;
    bool is_first = threadIdx.x == 0;
    Job job = {};
    if (is_first) start_dispatcher(self);
#pragma unroll 1
    for (;;) {
        uint32_t jobs = __syncthreads_count(job.ref);
        if (is_first) self->verdict = plan_round(self, jobs);
        __syncthreads();
        if (self->verdict != GOES_ON) break;
        if (GRAPH_HAS(BROOD_MAY_BE_REAL) && self->window)
            job.ref |= take_window(self->real_taken, self->window, !is_first && !job.ref);
        Launch launch = {};
        if (GRAPH_HAS(BROOD_MAY_BE_REAL) && job.ref) launch = next_launch(&job);
        if (is_first && self->new_workers) launch = workers_launch(self->new_workers);
        if (!launch.code || !try_launch(&launch)) continue;
        if (is_first) {
            self->workers_started += self->new_workers;
            self->new_workers = 0;
        } else if (GRAPH_HAS(BROOD_MAY_BE_REAL)) {
            if (job.launches == 2 && !job.is_launched) self->has_launched = true;
            note_launched(&job);
            if (job.crowds) self->crowds = true;
            if (job.launches_more) self->launches_more = true;
        }
    }
    if (self->verdict == ENDS_TREE && threadIdx.x < 32) clear_tree();
    if (GRAPH_HAS(BROOD_MAY_BE_REAL) && self->verdict == STEPS_ASIDE && is_first) step_aside(self);
}
