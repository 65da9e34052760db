// Finds the kernels whose trees the host runtime may leave to NVIDIA's, by launching the user's own
// code. That is right wherever the two do the same. It is faster for a few large grids from one
// thread, and for other trees a trial must tell. Needs the executors.
#include "abi/manifest.h"
#include "lower/analysis/loops.h"
#include "lower/opt/opt.h"

enum {
    MOST_LAUNCHES = 6,     // a tree costs 15 us more under brood, and each grid in it 3 us less
    MOST_SMALL_BLOCKS = 8, // that one team or the root itself runs through
    DEEPEST_BOUNDED = 4,   // levels of parents; a recursion has more
    MOST_BOUNDED_CALLS = 1 << 20, // more than NVIDIA's runtime can hold
};

static bool has_few_large_grids(const Kernel *kernel) {
    bool has_real = false, has_large = false;
    VEC_EACH (site, &kernel->sites) {
        has_large |= !site->blocks || site->blocks > MOST_SMALL_BLOCKS;
        VEC_EACH (target, &site->targets) {
            if (loses_by_bounds(*target)) return false;
            has_real |= ((*target)->traits & BROOD_ALWAYS_REAL) != 0;
        }
    }
    // Workers start unordered grids together.
    bool takes_turns = kernel->sites.count == 1 || !(kernel->traits & BROOD_UNORDERED);
    return kernel->sites.count <= MOST_LAUNCHES && (has_real || (has_large && takes_turns));
}

// Tails and named streams are slow under NVIDIA's runtime.
static BroodBypass bypass_of(Program *program, const Kernel *kernel) {
    if (kernel->traits & (BROOD_TAILS | BROOD_STREAMS) || !has_few_large_grids(kernel))
        return BROOD_NEVER_BYPASSES;
    return launches_from_one_thread(program, kernel) ? BROOD_BYPASSES_IF_ONE_ROW
                                                     : BROOD_BYPASSES_IF_LONE;
}

// Blocks that lie in a loop must count for nothing.
static uint32_t longest_way(const PtxFlow *flow, const uint32_t *counts) {
    uint32_t *from = ARENA_ARRAY(flow->arena, uint32_t, flow->blocks.count);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = flow->blocks.count; i-- > 0;) {
            uint32_t after = 0;
            VEC_EACH (next, &flow->blocks.items[i]->successors)
                after = larger(after, from[(*next)->index]);
            has_grown |= from[i] != counts[i] + after;
            from[i] = counts[i] + after;
        }
    }
    return from[0];
}

// The most of one thread that may take a place in NVIDIA's runtime, or 0 if some are in a loop.
static uint32_t count_calls(Program *program, const Kernel *kernel) {
    const PtxFlow *flow = ptx_flow(program->arena, kernel->flat.function);
    uint32_t *counts = ARENA_ARRAY(program->arena, uint32_t, flow->blocks.count);
    PTX_EACH (inst, flow->function) {
        RuntimeCall call = runtime_call(inst);
        if (call != CALL_OPEN && call != CALL_EVENT_RECORD && call != CALL_STREAM_WAIT) continue;
        if (block_of(flow, inst)->cycle) return 0;
        counts[block_of(flow, inst)->index]++;
    }
    return longest_way(flow, counts);
}

static uint64_t count_callers(const Kernel *child, const LaunchSite *site) {
    uint32_t threads = packed_threads(site->block);
    return (uint64_t)site->blocks *
           (child->has_one_caller && threads ? threads / (site->block % 2048) : threads);
}

// The same with those of all its descendants, or 0 if there is no such bound.
static uint32_t count_calls_in_tree(Program *program, Kernel *kernel, uint32_t depth) {
    if (kernel->most_calls) return kernel->most_calls;
    uint64_t calls = depth < DEEPEST_BOUNDED ? count_calls(program, kernel) : 0;
    VEC_EACH (site, &kernel->sites)
        VEC_EACH (child, &site->targets) {
            if (!calls || !has_all(*child, BROOD_LAUNCHES)) continue;
            uint64_t callers = count_callers(*child, site);
            if (!callers || callers > MOST_BOUNDED_CALLS) return 0;
            uint32_t each = count_calls_in_tree(program, *child, depth + 1);
            calls += callers * each;
            if (!each || calls > MOST_BOUNDED_CALLS) return 0;
        }
    return kernel->most_calls = (uint32_t)calls;
}

static uint32_t count_decisive(const Kernel *kernel) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < kernel->argument_bytes; i++) count += kernel->decisive[i];
    return count;
}

// Whether no other call makes a record between the taking of a buffer and its launch.
static bool launches_each_buffer_next(Arena *arena, PtxFunction *function) {
    Uses uses = find_uses(arena, function);
    PTX_EACH (launch, function) {
        if (runtime_call(launch) != CALL_LAUNCH) continue;
        PtxInst *opening = opening_of(&uses, launch);
        Insts others = {0};
        PTX_EACH (inst, function)
            if (inst != opening && runtime_row(runtime_call(inst))->handling == HANDLING_RECORDS)
                VEC_PUSH(arena, &others, inst);
        if (!opening || leads_to(arena, &others, &(Insts){.items = &launch, .count = 1},
                                 &(Insts){.items = &opening, .count = 1}))
            return false;
    }
    return true;
}

// See the scheduler's direct.cuh. Children are left out, as from lazy roots.
static bool may_be_direct(Program *program, const Kernel *kernel) {
    if (kernel->is_child || has_launching_child(kernel) || !shares_nothing(kernel) ||
        kernel->traits & (BROOD_TAILS | BROOD_OBSERVES) || kernel->graph->task_units)
        return false;
    return launches_each_buffer_next(program->arena, kernel->flat.function);
}

static void find_in_graph(Program *program, Graph *graph) {
    bool has_trials = is_enabled(program, BROOD_OPT_TIMING);
    Kernels suited = {0}, as_written = {0};
    VEC_EACH (kernel, &graph->kernels)
        (*kernel)->must_be_lone = !keep_tails_apart(program, *kernel);
    VEC_EACH (kernel, &graph->kernels) {
        Kernels tree = {0};
        if (!has_all(*kernel, BROOD_LAUNCHES) || !suits_nvidia(program->arena, *kernel, &tree))
            continue;
        VEC_PUSH(program->arena, &suited, *kernel);
        if (!needs_our_library(program, &tree)) VEC_PUSH(program->arena, &as_written, *kernel);
    }
    if (has_trials) find_steady_kernels(program, &as_written);
    VEC_EACH (member, &as_written) {
        Kernel *kernel = *member;
        kernel->is_steady = kernel->is_steady && count_decisive(kernel) <= BROOD_MOST_DECISIVE;
        if (!count_calls_in_tree(program, kernel, 0)) continue;
        kernel->is_bounded = has_trials;
        if (has_launching_child(kernel)) continue;
        kernel->bypass = bypass_of(program, kernel);
        // Where every thread may launch, a count would tell little more than the bound.
        if (!launches_from_one_thread(program, kernel) && !launches_from_one_block(program, kernel))
            kernel->is_steady = false;
    }
    VEC_EACH (member, &suited) {
        Kernel *kernel = *member;
        kernel->may_be_direct = has_trials && !kernel->is_steady && !kernel->is_bounded &&
                                may_be_direct(program, kernel);
        graph->counts_launches |= kernel->is_steady || kernel->may_be_direct;
    }
}

void find_bypasses(Program *program) {
    if (!is_enabled(program, BROOD_OPT_BYPASS) || program->options->traces) return;
    VEC_EACH (graph, &program->graphs)
        if (!(*graph)->needs_brood) find_in_graph(program, *graph);
}
