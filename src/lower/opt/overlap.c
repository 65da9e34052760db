// Finds the roots and twins whose children may start while they run. Their launches then take a
// fence, which pays for two kinds: a wide root whose loops can keep a few threads going long after
// the others, and a lone thread that queues many grids, or real ones. Only a lone thread can start
// a stream early: its implicit one, or the only one that it creates. Needs the executors and the
// relaunches, and changes no code.
#include "lower/opt/opt.h"

static bool has_real_children(const Kernel *kernel) {
    uint32_t children = 0;
    VEC_EACH (site, &kernel->sites)
        VEC_EACH (target, &site->targets) children |= (*target)->traits;
    return children & (BROOD_ALWAYS_REAL | BROOD_REAL_IF_WIDE);
}

static bool twin_makes_pieces(const Kernel *kernel) {
    return kernel->has_twin && kernel->block == BROOD_PACK_BLOCK(1, 1, 1) &&
           !(kernel->traits & (BROOD_SUSPENDS | BROOD_RELAUNCHES)) &&
           kernel->traits & BROOD_IMPLICIT && has_real_children(kernel);
}

static bool has_one_stream(const Kernel *kernel) {
    uint32_t streams = kernel->traits & (BROOD_IMPLICIT | BROOD_STREAMS | BROOD_EVENTS);
    return streams == BROOD_IMPLICIT ||
           (streams == BROOD_STREAMS && kernel->handles == 1 && !(kernel->traits & BROOD_RECURSES));
}

static BroodOverlap overlap_of(Program *program, const Kernel *kernel) {
    uint32_t traits = kernel->traits;
    if (must_be_seeded(kernel)) return BROOD_NEVER_OVERLAPS;
    if (has_one_stream(kernel) && (traits & BROOD_LAUNCHES_IN_LOOP || has_real_children(kernel)))
        return BROOD_OVERLAPS_IF_LONE;
    if (traits & (BROOD_IMPLICIT | BROOD_STREAMS | BROOD_BRIEF) ||
        kernel->graph->traits & BROOD_NEEDS_DISPATCHER)
        return BROOD_NEVER_OVERLAPS;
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
