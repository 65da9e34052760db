// Finds the kernels whose trees the host runtime may leave to NVIDIA's, by launching the user's own
// code. That is right wherever the two do the same. It is faster for a few large grids from one
// thread, and for other trees a trial must tell. Needs the executors, and changes no code.
#include "abi/manifest.h"
#include "lower/opt/opt.h"

enum {
    MOST_LAUNCHES = 6,     // a tree costs 15 us more under brood, and each grid in it 3 us less
    MOST_SMALL_BLOCKS = 8, // that one team or the root itself runs through
};

// NVIDIA's runtime corrupts misaligned arguments, fills memory with zeros only, and leaves a grid
// that polls too few blocks on a multiprocessor. A recursion may need brood's larger stack.
static bool suits_nvidia(Arena *arena, const Kernel *kernel, Map *seen) {
    if (map_get_pointer(seen, kernel)) return true;
    map_put_pointer(arena, seen, kernel, seen);
    VEC_EACH (site, &kernel->sites) {
        if (!site->targets.count) return false;
        VEC_EACH (child, &site->targets)
            if (is_misaligned(*child) || !suits_nvidia(arena, *child, seen)) return false;
    }
    return !(kernel->traits & (BROOD_POLLS | BROOD_RECURSES)) && !kernel->has_deep_calls &&
           !starts_with(kernel->function->name, "brood_");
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

// Tails are slow under NVIDIA's runtime.
static BroodBypass bypass_of(Program *program, const Kernel *kernel) {
    if (kernel->traits & BROOD_TAILS || !has_few_large_grids(kernel)) return BROOD_NEVER_BYPASSES;
    return launches_from_one_thread(program, kernel) ? BROOD_BYPASSES_IF_ONE_ROW
                                                     : BROOD_BYPASSES_IF_LONE;
}

static uint32_t count_decisive(const Kernel *kernel) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < kernel->argument_bytes; i++) count += kernel->decisive[i];
    return count;
}

static void find_in_graph(Program *program, Graph *graph) {
    bool has_trials = is_enabled(program, BROOD_OPT_TIMING);
    Kernels suited = {0};
    VEC_EACH (kernel, &graph->kernels)
        if ((*kernel)->traits & BROOD_LAUNCHES && suits_nvidia(program->arena, *kernel, &(Map){0}))
            VEC_PUSH(program->arena, &suited, *kernel);
    if (has_trials) find_steady_kernels(program, &suited);
    VEC_EACH (member, &suited) {
        Kernel *kernel = *member;
        kernel->is_steady = kernel->is_steady && count_decisive(kernel) <= BROOD_MOST_DECISIVE;
        graph->has_steady |= kernel->is_steady;
        if (kernel->traits & (BROOD_LAUNCHES_IN_LOOP | BROOD_STREAMS) ||
            has_launching_child(kernel))
            continue;
        kernel->is_bounded = has_trials;
        kernel->bypass = bypass_of(program, kernel);
    }
}

void find_bypasses(Program *program) {
    if (!is_enabled(program, BROOD_OPT_BYPASS) || program->options->traces) return;
    VEC_EACH (graph, &program->graphs)
        if (!(*graph)->needs_brood) find_in_graph(program, *graph);
}
