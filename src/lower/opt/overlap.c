// Finds the roots and twins whose children may start while they run. Their launches then take a
// fence, which pays for two kinds: a wide root whose loops can keep a few threads going long after
// the others, and a lone thread that queues many grids, or real ones. Only a lone thread can start
// its implicit stream early. Needs the executors and the relaunches, and changes no code.
#include "lower/opt/opt.h"

static bool queues_real_grids(const Kernel *kernel) {
    uint32_t children = 0;
    VEC_EACH (site, &kernel->sites)
        VEC_EACH (target, &site->targets) children |= (*target)->traits;
    return kernel->traits & BROOD_IMPLICIT && children & (BROOD_ALWAYS_REAL | BROOD_REAL_IF_WIDE);
}

static bool twin_makes_pieces(const Kernel *kernel) {
    return kernel->has_twin && kernel->block == BROOD_PACK_BLOCK(1, 1, 1) &&
           !(kernel->traits & (BROOD_SUSPENDS | BROOD_RELAUNCHES)) && queues_real_grids(kernel);
}

static BroodOverlap overlap_of(Program *program, const Kernel *kernel) {
    uint32_t traits = kernel->traits;
    if (traits & BROOD_STREAMS || must_be_seeded(kernel)) return BROOD_NEVER_OVERLAPS;
    if (queues_real_grids(kernel)) return BROOD_OVERLAPS_IF_LONE;
    if (traits & BROOD_BRIEF) return BROOD_NEVER_OVERLAPS;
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
        (*kernel)->makes_pieces = twin_makes_pieces(*kernel);
        (*kernel)->graph->has_pieces |=
            (*kernel)->overlap == BROOD_OVERLAPS_IF_LONE || (*kernel)->makes_pieces;
    }
}
