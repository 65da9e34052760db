// Finds the kernels whose trees the host runtime may leave to NVIDIA's, by launching the user's own
// code. That is right wherever the two do the same. It is faster for a few large grids from one
// thread, and for other trees a trial must tell. Needs the executors, and changes no code.
#include "abi/manifest.h"
#include "lower/analysis/allowed.h"
#include "lower/analysis/loops.h"
#include "lower/opt/opt.h"

enum {
    MOST_LAUNCHES = 6,     // a tree costs 15 us more under brood, and each grid in it 3 us less
    MOST_SMALL_BLOCKS = 8, // that one team or the root itself runs through
};

static Insts only(Arena *arena, PtxInst *inst) {
    Insts insts = {0};
    VEC_PUSH(arena, &insts, inst);
    return insts;
}

// Whether some other call can come between the same two barriers as the launch.
static bool has_company(Arena *arena, PtxFunction *flat, PtxInst *launch, PtxInst *opening) {
    Insts own = only(arena, launch), again = only(arena, opening), barriers = {0}, others = {0};
    PTX_EACH (inst, flat) {
        if (ptx_source_does(inst, PTX_BLOCK_BARRIER) && is_allowed(inst, false) &&
            inst->guard.kind == PTX_NONE)
            VEC_PUSH(arena, &barriers, inst);
        if (runtime_call(inst) && inst != launch && inst != opening) VEC_PUSH(arena, &others, inst);
    }
    for (size_t i = 0; i <= barriers.count; i++) {
        Insts start = only(arena, i ? barriers.items[i - 1] : flat->first);
        if (leads_to(arena, &start, &own, &barriers) && leads_to(arena, &start, &others, &barriers))
            return true;
    }
    return leads_to(arena, &own, &again, &barriers);
}

// NVIDIA's runtime can hang when a lane is in a tail launch while others of its warp make another
// call. That cannot happen in a block of one thread.
static bool must_be_lone(Program *program, const Kernel *kernel) {
    if (!(kernel->traits & BROOD_TAILS)) return false;
    PtxFunction *flat = kernel->flat.function;
    Uses uses = find_uses(program->arena, flat);
    PTX_EACH (inst, flat) {
        if (runtime_call(inst) != CALL_LAUNCH ||
            map_get_pointer(&program->in_created_streams, inst))
            continue;
        Values streams = argument_values(&uses, inst, 1, 0);
        int64_t stream = only_integer(&streams);
        if (stream < 0 || (stream == STREAM_TAIL &&
                           has_company(program->arena, flat, inst, opening_of(&uses, inst))))
            return true;
    }
    return false;
}

// It also corrupts misaligned arguments, and leaves a grid that polls too few blocks on a
// multiprocessor. A recursion may need brood's larger stack. `tree` gets the kernels that it may
// have.
static bool suits_nvidia(Arena *arena, Kernel *kernel, Kernels *tree) {
    VEC_EACH (known, tree)
        if (*known == kernel) return true;
    VEC_PUSH(arena, tree, kernel);
    VEC_EACH (site, &kernel->sites) {
        if (!site->targets.count) return false;
        VEC_EACH (child, &site->targets)
            if (is_misaligned(*child) ||
                ((*child)->must_be_lone && site->block != BROOD_PACK_BLOCK(1, 1, 1)) ||
                !suits_nvidia(arena, *child, tree))
                return false;
    }
    return !(kernel->traits & (BROOD_POLLS | BROOD_RECURSES)) && !kernel->has_deep_calls;
}

// NVIDIA's own library fills memory with zeros only, and does not know the limits that brood keeps.
static bool needs_our_library(const Program *program, const Kernels *tree) {
    VEC_EACH (kernel, tree)
        if (map_get_pointer(&program->from_scheduler, (*kernel)->function) ||
            (*kernel)->asks_about_limits)
            return true;
    return false;
}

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

// Those of one thread that may take a place in NVIDIA's runtime, or 0 if some are in a loop.
static uint32_t count_calls(Program *program, const Kernel *kernel) {
    const PtxFlow *flow = ptx_flow(program->arena, kernel->flat.function);
    uint32_t count = 0;
    PTX_EACH (inst, flow->function) {
        RuntimeCall call = runtime_call(inst);
        if (call != CALL_OPEN && call != CALL_EVENT_RECORD && call != CALL_STREAM_WAIT) continue;
        if (block_of(flow, inst)->cycle) return 0;
        count++;
    }
    return count;
}

static uint32_t count_decisive(const Kernel *kernel) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < kernel->argument_bytes; i++) count += kernel->decisive[i];
    return count;
}

// See the scheduler's direct.cuh. Children are left out, as from lazy roots.
static bool may_be_direct(Program *program, const Kernel *kernel) {
    if (kernel->is_child || has_launching_child(kernel) || !shares_nothing(kernel) ||
        kernel->traits & (BROOD_TAILS | BROOD_OBSERVES) || kernel->graph->task_units)
        return false;
    Uses uses = find_uses(program->arena, kernel->flat.function);
    PTX_EACH (inst, kernel->flat.function)
        if (runtime_call(inst) == CALL_LAUNCH && !follows_at_once(opening_of(&uses, inst), inst))
            return false;
    return true;
}

static void find_in_graph(Program *program, Graph *graph) {
    bool has_trials = is_enabled(program, BROOD_OPT_TIMING);
    Kernels suited = {0}, as_written = {0};
    VEC_EACH (kernel, &graph->kernels) (*kernel)->must_be_lone = must_be_lone(program, *kernel);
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
        if (has_launching_child(kernel) || !(kernel->most_calls = count_calls(program, kernel)))
            continue;
        kernel->is_bounded = has_trials;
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
