// Finds the graphs in which wide grids may come one after another, with little beside them; see
// runtime/device/opt/persistent.cuh. In any other, that code would only take registers from the
// rest of the scheduler. Needs the executors, and changes no code.
#include "lower/opt/opt.h"

// A recursion that forks has many chains side by side.
static bool forks(const Kernel *kernel) {
    VEC_EACH (site, &kernel->sites)
        VEC_EACH (target, &site->targets)
            if (*target == kernel) return kernel->traits & BROOD_UNORDERED;
    return false;
}

static bool launches_wide_leaf(const Kernel *kernel) {
    VEC_EACH (site, &kernel->sites)
        VEC_EACH (target, &site->targets)
            if (!site->has_one_block && (*target)->traits & BROOD_WIDE_LEAF) return true;
    return false;
}

void find_drivers(Program *program) {
    VEC_EACH (kernel, &program->lowered)
        (*kernel)->graph->has_driver |= launches_wide_leaf(*kernel) && !forks(*kernel);
}
