// Finds the roots whose children may start while they run. Their launches then take a fence, which
// pays for two kinds: a wide root whose loops can keep a few threads going long after the others,
// and a lone thread that queues many grids. Only a lone thread can start its implicit stream early.
// Needs the executors, and changes no code.
#include "lower/opt/opt.h"

static BroodOverlap overlap_of(Program *program, const Kernel *kernel) {
    uint32_t traits = kernel->traits;
    if (traits & (BROOD_STREAMS | BROOD_BRIEF) || must_be_seeded(kernel))
        return BROOD_NEVER_OVERLAPS;
    if (traits & BROOD_IMPLICIT)
        return traits & BROOD_LAUNCHES_IN_LOOP ? BROOD_OVERLAPS_IF_LONE : BROOD_NEVER_OVERLAPS;
    if (kernel->graph->traits & BROOD_NEEDS_DISPATCHER) return BROOD_NEVER_OVERLAPS;
    return traits & BROOD_UNORDERED && !launches_from_one_block(program, kernel)
               ? BROOD_OVERLAPS_IF_WIDE
               : BROOD_NEVER_OVERLAPS;
}

void find_overlaps(Program *program) {
    if (!is_enabled(program, BROOD_OPT_OVERLAP) || program->options->traces) return;
    VEC_EACH (kernel, &program->lowered) {
        (*kernel)->overlap = overlap_of(program, *kernel);
        (*kernel)->graph->may_overlap |= (*kernel)->overlap != BROOD_NEVER_OVERLAPS;
        (*kernel)->graph->has_pieces |= (*kernel)->overlap == BROOD_OVERLAPS_IF_LONE;
    }
}
