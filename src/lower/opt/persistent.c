// Finds the graphs in which wide grids may come one after another, with little beside them; see
// runtime/device/opt/persistent.cuh. In any other, that code would only take registers from the
// rest of the scheduler. Needs the executors, and changes no code.
#include "lower/opt/opt.h"

// A recursion that forks has many chains side by side.
static bool forks(Program *program, const Kernel *kernel) {
    VEC_EACH (site, &kernel->sites)
        VEC_EACH (target, &site->targets)
            if (*target == kernel && (kernel->traits & BROOD_UNORDERED || !site->has_one_block))
                return !launches_from_one_block(program, kernel);
    return false;
}

static bool launches_wide_leaf(const Kernel *kernel) {
    VEC_EACH (site, &kernel->sites)
        VEC_EACH (target, &site->targets)
            if (!site->has_one_block && (*target)->traits & BROOD_WIDE_LEAF) return true;
    return false;
}

void find_persistent_grids(Program *program) {
    const uint32_t ordering = BROOD_IMPLICIT | BROOD_TAILS | BROOD_STREAMS | BROOD_SUSPENDS;
    if (!is_enabled(program, BROOD_OPT_PERSISTENT)) return;
    VEC_EACH (member, &program->lowered) {
        const Kernel *kernel = *member;
        if (kernel->graph->traits & ordering && launches_wide_leaf(kernel) &&
            !forks(program, kernel))
            kernel->graph->has_persistent_grids = true;
    }
}
