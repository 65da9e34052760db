// The dispatcher: one block that follows the host's grid in its stream when a tree needs real
// grids, or a number of workers that follows its work. It alone calls NVIDIA's runtime, so that
// launches there never nest. Its first thread, the supervisor, hands the ready real grids to the
// launchers, decides on the workers, and finds the end of the tree.
#pragma once

#include "runtime/device/real/launcher.cuh"
#include "runtime/device/team/pollers.cuh"

typedef struct Supervisor {
    uint32_t real_taken, workers_started;
    uint32_t period_start;
    uint32_t dismissals;            // entries that it has pushed itself
    uint32_t earlier_entries[2];    // all others, when the last two periods began
    uint32_t settled_entries;       // and when all were last seen retired
    uint32_t progress, progress_at; // a sum of the counters, and when it last changed
    uint32_t workers_due_since;
    uint32_t jobs_ended, failed_evictions;
    uint64_t evicts_at; // unless a job ends before
    bool is_closed, evicts;
} Supervisor;

// The tree's counters at one look.
typedef struct Look {
    uint32_t unretired, real_unretired, entries, real_waiting;
    int32_t backlog;
    uint32_t live, arriving; // workers
} Look;

// Work is pushed before the work that made it is retired, and every counter only grows. So if
// nothing is unretired when the retirements are read first, nothing ran in between. Only a
// look that `is_ordered` can tell that. A stream of fences would slow the blocks beside us.
INLINE Look take_look(const Supervisor *self, bool is_ordered) {
    BroodTree *tree = TREE;
    uint32_t retired = load_relaxed_wide(&tree->retired),
             real_retired = load_relaxed(&tree->real_retired);
    Census census = take_census();
    uint32_t arriving = self->workers_started - workers_arrived(census);
    if (is_ordered) fence_device(); // pairs with the fence before each retirement
    uint32_t pushed = load_relaxed_wide(&tree->pushed),
             real_pushed = load_relaxed(&tree->real_pushed);
    return Look{pushed - retired,
                real_pushed - real_retired,
                pushed - self->dismissals,
                real_pushed - self->real_taken,
                (int32_t)(pushed - (uint32_t)load_relaxed_wide(&tree->tickets)),
                workers_present(census) + arriving,
                arriving};
}

// Whether any unretired entry may be more than a dismissal.
INLINE bool has_work(const Supervisor *self, Look look) {
    return look.unretired && look.entries != self->settled_entries;
}

// How long it is since a grid has become ready or a job has ended.
INLINE uint32_t stalled_for(const Supervisor *self) {
    return (uint32_t)nanoseconds() - self->progress_at;
}

INLINE void note_progress(Supervisor *self, Look look, bool is_quiet) {
    uint32_t progress =
        look.entries + 2 * (self->real_taken + look.real_waiting) - look.real_unretired;
    if (progress != self->progress || !is_quiet)
        self->progress = progress, self->progress_at = nanoseconds();
    if (!look.unretired) self->settled_entries = look.entries;
}

// Less the one that the dispatcher's own multiprocessor could not hold.
INLINE uint32_t most_workers(void) { return max(SETTING(workers) - 1, 1); }

// The multiprocessors that the real grids in flight may have a use for.
INLINE uint32_t real_processors(Look look) {
    uint32_t blocks = VOLATILE(uint32_t, brood_real_load.most_blocks);
    return min(blocks * min(look.real_unretired, SETTING(workers)), most_workers());
}

// Not even spare workers may stay for ever, since a real grid can be waiting for one to leave: the
// hardware sometimes gives a block to a multiprocessor that it must first empty. And work that
// polls may be waiting for a tree that has no worker yet.
INLINE uint32_t wanted_workers(const Supervisor *self, Look look) {
    uint32_t patience = has_work(self, look) ? BUSY_SPARE_WORKERS_NS : SPARE_WORKERS_NS;
    if (!look.entries || stalled_for(self) > patience) return 0;
    uint32_t recent =
        min(look.entries - self->earlier_entries[0], SETTING(workers) * ENTRIES_PER_WORKER);
    uint32_t half = (most_workers() + 1) / 2, taken = real_processors(look);
    if (taken >= half) return min(SPARE_WORKERS + recent / ENTRIES_PER_WORKER, half);
    return min(SPARE_WORKERS + recent * WORKERS_PER_ENTRY, most_workers() - taken);
}

// Sends a dismissal to each fetcher that waits. Only idle workers leave, and only `count` of them.
INLINE void dismiss_workers(Supervisor *self, Look look, uint32_t count) {
    if (look.backlog >= 0) return;
    NOTE_PATH(dismissal);
    uint32_t waiting = -look.backlog;
    atomicExch(&TREE->permits, count);
    uint64_t place = add_wide(&TREE->pushed, waiting);
    self->dismissals += waiting;
#pragma unroll 1
    for (uint32_t i = 0; i < waiting; i++) ring_write(place + i, ENTRY_DISMISSES);
}

INLINE uint32_t idle_launchers(void) {
    uint32_t idle = 0;
#pragma unroll
    for (uint32_t i = 0; i < LAUNCHERS; i++)
        idle |= (VOLATILE(uint32_t, brood_launchers[i].task) == NO_TASK) << i;
    return idle;
}

INLINE void give_task(uint32_t index, LauncherTask task, uint32_t first, uint32_t count) {
    Launcher *launcher = &brood_launchers[index];
    launcher->first = first, launcher->count = count;
    fence_block(); // pairs with the first fence in serve_as_launcher()
    VOLATILE(uint32_t, launcher->task) = task;
}

// Workers come with the entries of the last two periods, and whenever no fetcher waits, since those
// that are busy may be polling for what comes next. They go at a period's end, or for a real grid.
INLINE void size_workers(Supervisor *self, Look look, bool clears_gpu) {
    uint32_t now = nanoseconds();
    bool are_in_way = atomicExch(&brood_real_load.is_new, false) &&
                      look.live + real_processors(look) > most_workers();
    bool may_shrink = are_in_way || now - self->period_start > PERIOD_NS;
    if (may_shrink) {
        self->earlier_entries[0] = are_in_way ? look.entries : self->earlier_entries[1];
        self->earlier_entries[1] = look.entries;
        self->period_start = now;
    }
    uint32_t wanted = clears_gpu ? 0 : wanted_workers(self, look);
    if (has_work(self, look) && look.backlog >= 0 && !look.arriving && !clears_gpu)
        wanted = max(wanted, min(look.live + SPARE_WORKERS + look.backlog, most_workers()));
    if (wanted < look.live && (may_shrink || (clears_gpu && !look.unretired)))
        dismiss_workers(self, look, look.live - wanted);
    if (wanted <= look.live || VOLATILE(uint32_t, brood_launchers[WORKERS_LAUNCHER].task)) return;
    self->workers_started += wanted - look.live;
    give_task(WORKERS_LAUNCHER, LAUNCH_WORKERS, 0, wanted - look.live);
}

static_assert((int)SMALLEST_REAL_BATCH >= GRID_LAUNCHERS, "all launchers must come to join grids");

// A few grids are joined only while no others run, which may be about to launch more.
INLINE Joining choose_joining(Look look) {
    uint32_t waiting = look.real_waiting;
    if (!GRAPH_HAS(BROOD_BATCHES) || waiting < SMALLEST_REAL_BATCH) return JOINS_NONE;
    if (waiting >= CROWDED_QUEUE) return JOINS_ALL;
    if (waiting >= MANY_REAL_GRIDS) return JOINS_SMALL;
    return waiting == look.real_unretired ? JOINS_SMALL_AND_LAST : JOINS_NONE;
}

// Spreads the grids over the `idle` launchers. Joining takes them all, for which a crowd waits.
INLINE void hand_out_grids(Supervisor *self, Look look, uint32_t idle) {
    uint32_t waiting = look.real_waiting;
    Joining joining = choose_joining(look);
    if (idle != low_bits(GRID_LAUNCHERS)) {
        if (joining == JOINS_ALL) return;
        joining = JOINS_NONE;
    }
    if (joining && !self->real_taken && !self->workers_started)
        give_task(WORKERS_LAUNCHER, REHEARSE, 0, 0);
#pragma unroll 1
    for (; waiting && idle; idle &= idle - 1) {
        uint32_t count = min((waiting - 1) / __popc(idle) + 1, WINDOW);
        brood_launchers[lowest_bit(idle)].joining = joining;
        give_task(lowest_bit(idle), LAUNCH_GRIDS, self->real_taken, count);
        self->real_taken += count, waiting -= count;
    }
}

// A real grid that polls may keep workers out for as long as it runs. So other work gets a worker
// first, and reserved blocks their teams. The wait is bounded, since they may never come.
INLINE bool lets_workers_go_first(Supervisor *self, Look look) {
    if (!GRAPH_HAS(BROOD_POLLS)) return false;
    bool are_reserved = bar_reservations(look.real_unretired);
    bool are_due =
        look.real_waiting && (are_reserved || (has_work(self, look) && look.live == look.arriving));
    uint32_t now = nanoseconds(), patience = are_reserved ? EVICTION_PATIENCE_NS : HOG_PATIENCE_NS;
    if (!are_due) self->workers_due_since = now;
    return are_due && now - self->workers_due_since < patience;
}

// A hog may keep all else from running, and not end until we go. This tells of one that we can
// wait for, since no job in flight needs us.
INLINE bool has_stuck_hog(const Supervisor *self) {
    return GRAPH_HAS(BROOD_POLLS) && stalled_for(self) > HOG_PATIENCE_NS &&
           load_relaxed(&TREE->hogs) && !load_relaxed(&TREE->dependent_jobs);
}

INLINE bool may_evict(void) {
    return GRAPH_HAS(BROOD_POLLS | BROOD_OBSERVES) && GRAPH_HAS(BROOD_MAY_BE_REAL);
}

// Work that polls may hold workers or need us, while a real grid needs that space. So when no real
// grid has ended for long, we try to clear the GPU all the same. Turns may be long, but they end.
// A block that polls may not, so then we give up, and try for twice as long next time. Each success
// keeps two of NVIDIA's places until the tree ends, out of the half that jobs leave free.
INLINE bool is_time_to_evict(Supervisor *self, Look look) {
    if (!may_evict()) return false;
    uint64_t now = nanoseconds(), length = (uint64_t)EVICTION_NS << self->failed_evictions;
    uint32_t ended = self->real_taken + look.real_waiting - look.real_unretired;
    if (ended != self->jobs_ended || !look.real_unretired) {
        self->jobs_ended = ended, self->failed_evictions = 0;
        self->evicts_at = now + EVICTION_PATIENCE_NS;
    } else if (GRAPH_HAS(BROOD_POLLS) && now > self->evicts_at + length) {
        self->failed_evictions++;
        self->evicts_at = now + max(length, (uint64_t)EVICTION_PATIENCE_NS);
    }
    return now > self->evicts_at && (look.unretired || load_relaxed(&TREE->hogs)) &&
           load_relaxed(&TREE->evictions) < SETTING(real_limit) / 4;
}

// Whether the GPU is better off without us, while the launchers are idle. Nothing can happen while
// one job is in flight that needs nothing of us, and that may be crowded, or waiting for our
// multiprocessor.
INLINE bool should_clear_gpu(const Supervisor *self, Look look) {
    const RealLoad *load = &brood_real_load;
    if (!GRAPH_HAS(BROOD_MAY_BE_REAL)) return false;
    if (has_stuck_hog(self)) return !has_work(self, look) || look.live == look.arriving;
    return look.real_unretired == 1 && !look.real_waiting && !load->launches_more &&
           !has_work(self, look) && (load->crowds || stalled_for(self) > DISPATCHER_PATIENCE_NS);
}

// Workers that are on their way may be behind a hog, so we cannot wait to dismiss them.
INLINE void set_closed(Supervisor *self, bool closes) {
    if (closes != self->is_closed) toggle_closed();
    self->is_closed = closes;
}

// Watches the tree until it has ended, and returns true, or until the GPU is clear for the jobs in
// flight. That comes because whatever is ready gets a worker or a launcher.
INLINE bool supervise(Supervisor *self) {
#pragma unroll 1
    for (bool has_ended = false, may_be_over = false;; __nanosleep(may_be_over ? 0 : 100)) {
        bool is_ordered = may_be_over;
        uint32_t idle = idle_launchers();
        bool is_quiet = idle == low_bits(LAUNCHERS);
        if (is_quiet) fence_block(); // pairs with the last fence in serve_as_launcher()
        // The successors of a batch with levels are to be joined again, and so must all be there.
        bool more_come = may_have_levels() && load_relaxed(&TREE->finishing);
        Look look = take_look(self, is_ordered);
        if (GRAPH_HAS(BROOD_MAY_BE_REAL) && !lets_workers_go_first(self, look) && !more_come &&
            look.real_waiting && has_places_for_job()) {
            hand_out_grids(self, look, idle & low_bits(GRID_LAUNCHERS));
            is_quiet = false;
        }
        may_be_over = is_quiet && !look.unretired && !look.real_unretired;
        if (may_be_over && !is_ordered) continue;
        if (has_ended && !look.live) return true;
        if (has_ended) continue;
        note_progress(self, look, is_quiet);
        if (is_quiet && !look.real_unretired) brood_real_load = RealLoad{};
        self->evicts = is_time_to_evict(self, look);
        bool clears_gpu = is_quiet && (self->evicts || should_clear_gpu(self, look));
        set_closed(self, clears_gpu);
        if (may_be_over) has_ended = end_or_start_tails();
        else if (clears_gpu && !workers_present(take_census())) return false;
        else size_workers(self, look, clears_gpu);
        if (has_ended && !look.live) return true;
    }
}

// Leaves the GPU to the jobs in flight, and comes back when they are complete. After an eviction it
// comes back as soon as there is space, by way of a relay: a dispatcher with no jobs, which steps
// aside at once. The hog thus gets our space first, in whatever order the hardware takes grids. The
// whole warp calls.
INLINE void step_aside(const Supervisor *self) {
    Launch launch = {};
    if (lane_index() == 0) {
        NOTE_PATH(step_aside);
        TREE->real_taken = self->real_taken;
        TREE->workers_started = self->workers_started;
        TREE->evictions += TREE->is_relay = self->evicts;
        cudaStream_t stream = self->evicts ? cudaStreamFireAndForget : cudaStreamTailLaunch;
        launch =
            Launch{GRAPH_CODE(DISPATCHER), 1, BROOD_DISPATCHER_THREADS, 0, stream, NULL, 0, true};
    }
    launch_in_order(&launch, 0);
}

INLINE Supervisor start_supervisor(void) {
    const BroodTree *tree = TREE;
    uint32_t retired = tree->retired;
    uint64_t now = nanoseconds();
    if (!tree->real_taken && !SETTING(overlaps_root)) trace_root_end();
    Supervisor self = {tree->real_taken, tree->workers_started};
    self.earlier_entries[0] = self.earlier_entries[1] = self.settled_entries = retired;
    self.period_start = self.progress_at = self.workers_due_since = now;
    self.evicts_at = now + EVICTION_PATIENCE_NS;
    self.is_closed = is_closed(take_census());
    return self;
}

INLINE bool is_relay(void) { return may_evict() && TREE->is_relay; }

EXPORT void brood_dispatch(void) {
    uint32_t thread = threadIdx.x;
    if (!SETTING(overlaps_root)) await_root();
    // One that has stepped aside comes back long after the root.
    bool awaits_root = SETTING(overlaps_root) && thread == GRID_LAUNCHERS - 1 && !TREE->real_taken;
    if (thread < LAUNCHERS) brood_launchers[thread].task = awaits_root ? AWAIT_ROOT : NO_TASK;
    if (thread == 0) brood_real_load = RealLoad{};
    __syncthreads();
    if (thread >= 32) return serve_as_launcher(&brood_launchers[thread / 32 - 1]);
    Supervisor self = thread == 0 ? start_supervisor() : Supervisor{};
    bool has_ended = BY_FIRST_LANE(!is_relay() && supervise(&self));
    if (thread < LAUNCHERS) VOLATILE(uint32_t, brood_launchers[thread].task) = LEAVE;
    if (has_ended) clear_tree();
    else if (GRAPH_HAS(BROOD_MAY_BE_REAL)) step_aside(&self);
}
