// Finds the roots whose children may start while they run. Their launches then take a fence, which
// pays where loops can keep a few threads going long after the others. A stream's chain must be
// closed before it starts, so they may have no ordered stream but that of their tails. Needs the
// executors, and changes no code.
#include "lower/opt/opt.h"

void find_overlaps(Program *program) {
    const uint32_t relevant = BROOD_UNORDERED | BROOD_IMPLICIT | BROOD_STREAMS | BROOD_BRIEF;
    if (!is_enabled(program, BROOD_OPT_OVERLAP) || program->options->traces) return;
    VEC_EACH (member, &program->lowered) {
        Kernel *kernel = *member;
        kernel->may_overlap = (kernel->traits & relevant) == BROOD_UNORDERED &&
                              !(kernel->graph->traits & BROOD_NEEDS_DISPATCHER) &&
                              !must_be_seeded(kernel) && !launches_from_one_block(program, kernel);
        kernel->graph->may_overlap |= kernel->may_overlap;
    }
}
