// Finds the kernels whose whole tree is a few large grids from one thread. NVIDIA's runtime is done
// with those before workers or a dispatcher have paid for their start, so the host runtime launches
// the user's own kernel. That is right wherever the two runtimes do the same. Needs the executors,
// and changes no code.
#include "lower/opt/opt.h"

enum {
    MOST_LAUNCHES = 6,     // a tree costs 15 us more under brood, and each grid in it 3 us less
    MOST_SMALL_BLOCKS = 8, // that one team or the root itself runs through
};

// NVIDIA's runtime corrupts misaligned arguments, fills memory with zeros only, and leaves a grid
// that has launch bounds or polls too few blocks on a multiprocessor.
static bool suits_nvidia(const Kernel *child) {
    return !(child->traits & (BROOD_LAUNCHES | BROOD_POLLS)) && !is_misaligned(child) &&
           !starts_with(child->function->name, "brood_") && !loses_by_bounds(child);
}

static bool has_few_large_leaves(const Kernel *kernel) {
    bool has_real = false, has_large = false;
    VEC_EACH (site, &kernel->sites) {
        if (!site->targets.count) return false;
        has_large |= !site->blocks || site->blocks > MOST_SMALL_BLOCKS;
        VEC_EACH (target, &site->targets) {
            if (!suits_nvidia(*target)) return false;
            has_real |= ((*target)->traits & BROOD_ALWAYS_REAL) != 0;
        }
    }
    // Workers start unordered grids together.
    bool takes_turns = kernel->sites.count == 1 || !(kernel->traits & BROOD_UNORDERED);
    return kernel->sites.count <= MOST_LAUNCHES && (has_real || (has_large && takes_turns));
}

// Tails and named streams are slow under NVIDIA's runtime.
static BroodBypass bypass_of(Program *program, const Kernel *kernel) {
    const uint32_t obstacles =
        BROOD_LAUNCHES_IN_LOOP | BROOD_TAILS | BROOD_STREAMS | BROOD_POLLS | BROOD_RECURSES;
    if (kernel->graph->needs_brood || kernel->traits & obstacles || !has_few_large_leaves(kernel))
        return BROOD_NEVER_BYPASSES;
    return launches_from_one_thread(program, kernel) ? BROOD_BYPASSES_IF_ONE_ROW
                                                     : BROOD_BYPASSES_IF_LONE;
}

void find_bypasses(Program *program) {
    if (!is_enabled(program, BROOD_OPT_BYPASS) || program->options->traces) return;
    VEC_EACH (kernel, &program->lowered) (*kernel)->bypass = bypass_of(program, *kernel);
}
