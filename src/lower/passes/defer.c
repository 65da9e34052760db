// Many programs have one block launch for the whole grid, as in `if (blockIdx.x == 0 && threadIdx.x
// == 0)`, and count on the other blocks having finished by then. That is a race, but NVIDIA's
// runtime is slow enough to win it. So a twin puts such launches in the tail stream.
//
// That is right in any graph where nothing polls, and for a kernel whose only ordered stream is the
// implicit one: a child may start as late as its parent's end, and nothing can then tell one
// serial order from another. An unordered child that reads a flag may poll by launching itself.
// Which kernels are chosen decides only the time. A wide twin that is left with nothing but tails
// is detached. Needs the executors.
#include "lower/passes/passes.h"

// Tails go straight to their grid's record, so its blocks can be shared out as a leaf's are.
static bool launches_only_tails(const Kernel *kernel) {
    const uint32_t needed = BROOD_WIDE | BROOD_TAILS;
    uint32_t obstacles = BROOD_STREAMS | BROOD_UNORDERED | BROOD_SUSPENDS | BROOD_POLLS |
                         (kernel->defers_launches ? 0 : BROOD_IMPLICIT);
    return (kernel->traits & (needed | obstacles)) == needed;
}

void find_deferrals(Program *program) {
    const uint32_t relevant =
        BROOD_WIDE | BROOD_IMPLICIT | BROOD_TAILS | BROOD_STREAMS | BROOD_SUSPENDS;
    VEC_EACH (member, &program->lowered) {
        Kernel *kernel = *member;
        uint32_t waiting = BROOD_POLLS | (kernel->traits & BROOD_UNORDERED ? BROOD_OBSERVES : 0);
        kernel->defers_launches = !(kernel->graph->traits & waiting) &&
                                  (kernel->traits & relevant) == (BROOD_WIDE | BROOD_IMPLICIT) &&
                                  launches_from_one_block(program, kernel);
        if (kernel->defers_launches) kernel->traits |= BROOD_TAILS;
        if (launches_only_tails(kernel))
            kernel->traits |= BROOD_DETACHED | (shares_nothing(kernel) ? BROOD_LOOSE : 0);
        kernel->graph->traits |= kernel->traits;
    }
}

void defer_launches(Program *program, Body *body) {
    PTX_EACH (call, body->function) {
        if (runtime_call(call) != CALL_LAUNCH) continue;
        PtxInst *store = argument_store(call, 1, 0);
        Builder builder = builder_at(program, body, store);
        PtxOperand *stream = &store->operands[1];
        PtxOperand is_unordered = COMPUTE(&builder, PTX_PRED, "setp.eq.b64",
                                          COMPUTE(&builder, PTX_B64, "mov.b64", *stream),
                                          integer(STREAM_FIRE_AND_FORGET));
        *stream = COMPUTE(&builder, PTX_B64, "selp.b64", integer(STREAM_FIRE_AND_FORGET),
                          integer(STREAM_TAIL), is_unordered);
    }
}
