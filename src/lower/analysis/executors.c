// Decides who may run each kernel as a child: a worker, the hardware, or either by the grid's size.
// From that follow the shape of a graph's worker and its registers. Needs the graphs.
#include "lower/analysis/analysis.h"

enum {
    LIGHT_REGISTERS = REGISTERS_PER_BLOCK / BROOD_MAX_THREADS, // half a multiprocessor's warps fit
    FULL_OCCUPANCY_REGISTERS = LIGHT_REGISTERS / 2,
    CONTEXT_REGISTERS = 12,      // about what a twin needs beyond its kernel
    BUSY_CONTEXT_REGISTERS = 4,  // the part of that which it uses while the kernel runs
    LOOP_REGISTERS = 48,         // with fewer, ptxas may not overlap the turns of a loop
    TASK_REGISTERS = 32,         // about what a lane needs beyond its task
    HEAVY_WORKER_REGISTERS = 80, // more than the twin of any light kernel takes
    FEW_LAUNCHES = 6,            // do not make up for a dispatcher
    FEW_BLOCKS = 512,            // never make a long grid
};

// Twice the warps are worth spilling a context that is read only between blocks. They are not worth
// a loop that has no register to spare, which takes twice as long where a grid has few blocks.
static uint32_t twin_registers(const Kernel *kernel) {
    if (kernel->is_task)
        return larger(align_up(kernel->pressure + TASK_REGISTERS, 8), LIGHT_REGISTERS);
    uint32_t with_context = align_up(kernel->pressure + CONTEXT_REGISTERS, 8);
    if (has_all(kernel, BROOD_WIDE) && !(kernel->traits & (BROOD_BRIEF | BROOD_LAUNCHES)) &&
        with_context > FULL_OCCUPANCY_REGISTERS)
        return larger(with_context, LOOP_REGISTERS);
    bool may_spill = !kernel->waits && !has_all(kernel, BROOD_SUSPENDS);
    if (may_spill && kernel->pressure + BUSY_CONTEXT_REGISTERS <= FULL_OCCUPANCY_REGISTERS)
        return FULL_OCCUPANCY_REGISTERS;
    return with_context;
}

static bool is_heavy(const Kernel *kernel) { return kernel->pressure > LIGHT_REGISTERS; }

// A pipeline of them is a sixth slower with twins (cub_steps).
static bool is_cubs_scan(const Kernel *kernel) {
    return is_cubs(kernel) && (kernel->traits & (BROOD_POLLS | BROOD_LAUNCHES)) == BROOD_POLLS &&
           !may_poll_for_later_work(kernel);
}

static bool may_have_twin(const Program *program, const Kernel *kernel) {
    LowerTwins twins = program->options->twins;
    if (kernel->waits) return true;
    if (kernel->twin_obstacle || twins == TWINS_NEEDED) return false;
    if (is_cubs_scan(kernel)) return false;
    if (twins == TWINS_LIGHT && (is_heavy(kernel) || has_all(kernel, BROOD_COLLECTIVES)))
        return false;
    return kernel->is_child || has_all(kernel, BROOD_LAUNCHES | BROOD_POLLS);
}

// A real parent costs a round trip at every level, so parents set the worker's registers. A heavy
// leaf does not raise them: it would lose occupancy itself, and take it from the others.
static void choose_twins(const Program *program, Graph *graph) {
    uint32_t parents = LIGHT_REGISTERS;

    VEC_EACH (member, &graph->kernels) {
        Kernel *kernel = *member;
        kernel->has_twin = may_have_twin(program, kernel);
        if (kernel->has_twin && has_all(kernel, BROOD_LAUNCHES))
            parents = larger(parents, twin_registers(kernel));
    }
    VEC_EACH (kernel, &graph->kernels)
        if (!(*kernel)->waits && is_heavy(*kernel) && twin_registers(*kernel) > parents)
            (*kernel)->has_twin = false;
}

// Notes one way in which the kernel may be launched as a child.
static void note_launch(Graph *graph, Kernel *kernel, const LaunchSite *site) {
    uint32_t threads = site->block ? packed_threads(site->block) : kernel->max_threads;
    bool is_unknown =
        site->shared_bytes < 0 || site->shared_bytes + kernel->static_shared > BROOD_PLAIN_SHARED;
    kernel->block = !kernel->most_threads || kernel->block == site->block ? site->block : 0;
    kernel->most_threads = larger(kernel->most_threads, threads);
    kernel->shared_varies |= is_unknown && site->targets.count;
    if (!kernel->has_twin) return;
    if (site->blocks != 1) kernel->traits |= BROOD_WIDE;
    kernel->axes = larger(kernel->axes, site->axes);
    uint32_t warps = (threads + 31) / 32;
    uint32_t shared = kernel->emulated_shared + kernel->static_shared +
                      (is_unknown ? 0 : (uint32_t)site->shared_bytes);
    graph->block_warps = larger(graph->block_warps, warps);
    graph->block_shared = larger(graph->block_shared, shared);
    graph->warp_shared =
        larger(graph->warp_shared, site->block ? (shared + warps - 1) / warps : shared);
    graph->has_unknown_shared |= is_unknown;
}

// That a multiprocessor holds in whole blocks, in one worker or two.
static uint32_t resident_warps(const Graph *graph, uint32_t registers) {
    uint32_t all = REGISTERS_PER_BLOCK / (registers * 32) / 4 * 4, most = BROOD_MAX_THREADS / 32;
    uint32_t one = all < most ? all : most, each = all / 2 < most ? all / 2 : most;
    return larger(one - one % graph->block_warps, 2 * (each - each % graph->block_warps));
}

// A lone thread spends little time in its own code, so it may as well spill if that leaves wide
// grids all their warps.
static bool may_spill_for_others(const Graph *graph, const Kernel *kernel) {
    if (kernel->most_threads != 1 || kernel->traits & (BROOD_WIDE | BROOD_SUSPENDS) ||
        kernel->is_task || is_heavy(kernel))
        return false;
    VEC_EACH (other, &graph->kernels)
        if (has_all(*other, BROOD_WIDE)) return true;
    return false;
}

// Few enough for the most warps that a multiprocessor holds, unless the kernels need more and their
// blocks leave space for that.
static uint32_t worker_registers(const Graph *graph) {
    uint32_t wanted = FULL_OCCUPANCY_REGISTERS, warps = align_up(graph->block_warps, 4);
    VEC_EACH (kernel, &graph->kernels)
        if ((*kernel)->has_twin && !may_spill_for_others(graph, *kernel))
            wanted = larger(wanted, twin_registers(*kernel));
    uint32_t allowed = REGISTERS_PER_BLOCK / (warps * 32) / 8 * 8;
    // ptxas orders loops better with registers to spare.
    while (wanted < LIGHT_REGISTERS &&
           resident_warps(graph, wanted + 8) == resident_warps(graph, wanted))
        wanted += 8;
    if (allowed > MAX_REGISTERS) allowed = MAX_REGISTERS;
    return wanted < allowed ? wanted : allowed;
}

// A wide leaf is better off as a real grid where it is heavy, since a twin's context then makes it
// spill, and where the worker is. So is one that polls, unless that means round trips from workers;
// and then too if it may count on the hardware's occupancy.
static uint32_t real_traits(const Graph *graph, const Kernel *kernel) {
    if (!kernel->has_twin) return kernel->is_child ? BROOD_ALWAYS_REAL : 0;
    if (kernel->waits) return 0;
    bool is_slowed = is_heavy(kernel) || graph->registers > HEAVY_WORKER_REGISTERS;
    bool is_hindered = (is_slowed && !graph->twins_keep_teams) || may_poll_for_later_work(kernel) ||
                       (has_all(kernel, BROOD_POLLS) && !graph->twins_launch);
    bool if_wide = is_hindered && has_all(kernel, BROOD_WIDE) && !has_all(kernel, BROOD_LAUNCHES) &&
                   !must_keep_twin(kernel);
    bool if_large = kernel->shared_varies || (may_be_seeded(kernel) && kernel->uses_dynamic_shared);
    return (if_wide ? BROOD_REAL_IF_WIDE : 0) | (if_large ? BROOD_REAL_IF_LARGE : 0);
}

bool is_misaligned(const Kernel *kernel) { return kernel->argument_alignment >= 32; }

// Misaligned arguments need a batch form, which one that recurses cannot have. And one that yields
// while it polls for another grid would keep the workers out as a real grid.
bool must_keep_twin(const Kernel *kernel) {
    return (is_misaligned(kernel) && has_all(kernel, BROOD_RECURSES)) ||
           (has_all(kernel, BROOD_YIELDS) && kernel->awaits == AWAITS_OTHER_GRID);
}

bool loses_by_bounds(const Kernel *kernel) {
    return kernel->shared.count && kernel->max_threads <= BROOD_MAX_THREADS / 2;
}

// Its grids of one block are then too many for any to hold the tree up.
static bool has_forking_child(const Graph *graph) {
    VEC_EACH (kernel, &graph->kernels)
        if ((*kernel)->is_child && (*kernel)->traits & (BROOD_STREAMS | BROOD_UNORDERED))
            return true;
    return false;
}

// Whether the leaf may be made a real grid for speed alone; see suspensions.c.
static bool may_be_timed(const Program *program, const Kernel *kernel) {
    return is_enabled(program, BROOD_OPT_TIMING) && has_all(kernel, BROOD_LEAF) &&
           !is_misaligned(kernel) && !kernel->graph->twins_keep_teams;
}

// A twin keeps up with its kernel if that is a plain one, with all its occupancy and registers to
// spare, and seldom goes back to its leader. Coarsening makes up for much else.
static bool is_worth_timing(const Program *program, const Kernel *kernel) {
    bool has_few_runs = has_all(kernel, BROOD_EVEN) || has_forking_child(kernel->graph);
    bool keeps_up = has_few_runs && !kernel->has_calls &&
                    kernel->graph->registers == FULL_OCCUPANCY_REGISTERS &&
                    kernel->pressure + CONTEXT_REGISTERS <= FULL_OCCUPANCY_REGISTERS;
    bool may_be_long = has_all(kernel, BROOD_BRIEF)
                           ? has_all(kernel, BROOD_WIDE | BROOD_COLLECTIVES)
                           : has_all(kernel, BROOD_WIDE) || !has_forking_child(kernel->graph);
    return may_be_timed(program, kernel) && may_be_long && !kernel->is_task &&
           !(has_all(kernel, BROOD_LOOSE) && keeps_up);
}

// Real grids keep up with NVIDIA's own where one parent queues many, with no return to it between.
static bool is_worth_a_trial(const Program *program, const Kernel *leaf) {
    if (!may_be_timed(program, leaf) || !has_all(leaf, BROOD_WIDE)) return false;
    VEC_EACH (member, &leaf->graph->kernels) {
        const Kernel *parent = *member;
        bool queues_many =
            parent->traits & (BROOD_IMPLICIT | BROOD_STREAMS) &&
            (has_all(parent, BROOD_LAUNCHES_IN_LOOP) || parent->sites.count > FEW_LAUNCHES);
        if (!queues_many || parent->traits & (BROOD_TAILS | BROOD_SUSPENDS)) continue;
        VEC_EACH (site, &parent->sites)
            VEC_EACH (target, &site->targets)
                if (*target == leaf && (!site->blocks || site->blocks > FEW_BLOCKS)) return true;
    }
    return false;
}

// Flattened recursion would need a larger stack than the user's own kernel.
static bool may_batch(const Program *program, const Kernel *kernel) {
    if (kernel->needs_own_grid || has_all(kernel, BROOD_RECURSES) || !kernel->is_child)
        return false;
    if (is_misaligned(kernel)) return kernel->traits & BROOD_MAY_BE_REAL;
    if (has_all(kernel, BROOD_POLLS) && kernel->twin_obstacle) return false; // see likeness.cuh
    bool is_often_real =
        has_all(kernel, BROOD_ALWAYS_REAL) || has_all(kernel, BROOD_POLLS | BROOD_REAL_IF_WIDE);
    return is_often_real && is_enabled(program, BROOD_OPT_BATCH);
}

// The host's launch of these becomes a record. One that polls needs its children to start while it
// runs, and a root takes shared memory for its implicit stream, which there may be no space for.
bool must_be_seeded(const Kernel *kernel) {
    return kernel->waits || has_all(kernel, BROOD_LAUNCHES | BROOD_POLLS) ||
           (has_all(kernel, BROOD_IMPLICIT) &&
            kernel->static_shared + BROOD_STREAM_SHARED > BROOD_PLAIN_SHARED);
}

bool may_be_seeded(const Kernel *kernel) {
    return must_be_seeded(kernel) ||
           (has_all(kernel, BROOD_IMPLICIT) && kernel->uses_dynamic_shared);
}

static void choose_for_graph(const Program *program, Graph *graph) {
    VEC_EACH (kernel, &graph->kernels)
        VEC_EACH (site, &(*kernel)->sites)
            VEC_EACH (target, &site->targets) (*target)->is_child = true;
    choose_twins(program, graph);
    choose_suspensions(graph);
    choose_tasks(program, graph);
    graph->block_warps = 1;
    graph->slice_alignment = 16;
    VEC_EACH (kernel, &graph->kernels) {
        graph->twins_launch |= (*kernel)->has_twin && (*kernel)->sites.count;
        if (has_all(*kernel, BROOD_LAUNCHES | BROOD_SUSPENDS))
            note_launch(graph, *kernel, &(LaunchSite){.shared_bytes = -1, .axes = 3});
        VEC_EACH (site, &(*kernel)->sites)
            VEC_EACH (target, &site->targets) note_launch(graph, *target, site);
    }
    graph->registers = worker_registers(graph);
    VEC_EACH (member, &graph->kernels) {
        Kernel *kernel = *member;
        kernel->traits |= real_traits(graph, kernel);
        if (may_be_seeded(kernel) && !has_all(kernel, BROOD_SUSPENDS))
            kernel->traits |= BROOD_REAL_IF_LARGE;
        // ptxas would hoist what coarsened blocks have in common, and then spill it.
        kernel->is_cramped =
            has_all(kernel, BROOD_EVEN | BROOD_WIDE) && kernel->pressure * 2 > graph->registers;
        if (may_batch(program, kernel)) kernel->traits |= BROOD_BATCHES;
        // A real grid's implicit streams are named ones.
        if (kernel->traits & BROOD_MAY_BE_REAL && has_all(kernel, BROOD_IMPLICIT))
            graph->traits |= BROOD_STREAMS;
        if (kernel->has_twin && !(kernel->traits & (BROOD_CALLS_RUNTIME | BROOD_POLLS)))
            kernel->traits |= BROOD_LEAF | BROOD_DETACHED;
        if (is_worth_timing(program, kernel)) kernel->traits |= BROOD_REAL_IF_SLOW;
        if (is_worth_a_trial(program, kernel)) kernel->traits |= BROOD_REAL_IF_FASTER;
        graph->traits |= kernel->traits;
        graph->argument_alignment = larger(graph->argument_alignment, kernel->argument_alignment);
        // Other entries have no more on their stack than the user's own kernel.
        if (kernel->has_twin || has_all(kernel, BROOD_RECURSES))
            graph->has_deep_calls |= kernel->has_deep_calls;
        if (!kernel->has_twin) continue;
        graph->argument_bytes = larger(graph->argument_bytes, kernel->argument_bytes);
        graph->slice_alignment = larger(graph->slice_alignment, kernel->shared_alignment);
        bool is_always_task =
            kernel->is_task && kernel->most_threads == 1 && !has_all(kernel, BROOD_WIDE);
        kernel->has_twin = !is_always_task;
    }
    // Else the host's grid tells how many workers the tree can use, and none waits for another.
    graph->has_dispatcher = graph->traits & (BROOD_MAY_BE_REAL | BROOD_POLLS) ||
                            graph->twins_launch || graph->needs_brood;
}

void choose_executors(Program *program) {
    VEC_EACH (graph, &program->graphs) choose_for_graph(program, *graph);
    VEC_EACH (kernel, &program->lowered)
        (*kernel)->has_one_caller =
            (*kernel)->sites.count && only_first_thread_calls(program, *kernel);
}
