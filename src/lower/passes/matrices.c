// A matrix instruction waits for its whole warp, and is no place to suspend. So where some lane may
// stop on its way to one, the warp first meets at a collective, which is. Needs the executors.
#include "lower/analysis/loops.h"
#include "lower/passes/passes.h"

typedef struct Search {
    Uses uses;
    const PtxFlow *flow;
    Map seen;
    Insts work, exposed; // the second are the matrix instructions that it has come to
} Search;

// No lane gets past it while another of its warp is still to come.
static bool holds_warp_together(const Uses *uses, const PtxInst *inst) {
    if (inst->guard.kind != PTX_NONE) return false;
    return ptx_source_does(inst, PTX_BLOCK_BARRIER | PTX_WHOLE_WARP) ||
           (ptx_source_does(inst, PTX_WARP_MASKED) && constant_mask(uses, inst) == UINT32_MAX);
}

static void come_to(Search *search, PtxInst *inst) {
    Arena *arena = search->flow->arena;
    if (map_get_pointer(&search->seen, inst)) return;
    map_put_pointer(arena, &search->seen, inst, inst);
    if (ptx_source_does(inst, PTX_WHOLE_WARP)) VEC_PUSH(arena, &search->exposed, inst);
    if (!holds_warp_together(&search->uses, inst)) VEC_PUSH(arena, &search->work, inst);
}

// Those that a lane can come to from a wait or a poll without meeting its warp.
static Insts find_exposed_matrices(Program *program, Body *body) {
    Search search = {.uses = find_uses(program->arena, body->function),
                     .flow = ptx_flow(program->arena, body->function),
                     .work = find_polls(program, body).all};
    PTX_EACH (inst, body->function)
        if (runtime_call(inst) == CALL_WAIT) come_to(&search, inst);
    while (search.work.count) {
        const PtxInst *inst = search.work.items[--search.work.count];
        const PtxBlock *block = block_of(search.flow, inst);
        if (inst != block->last) come_to(&search, inst->next);
        else
            VEC_EACH (next, &block->successors) come_to(&search, (*next)->first);
    }
    return search.exposed;
}

static bool has_matrices(const Kernel *kernel) {
    PTX_EACH (inst, kernel->flat.function)
        if (ptx_source_does(inst, PTX_WHOLE_WARP)) return true;
    return false;
}

static void meet_before(Program *program, Kernel *kernel, PtxInst *matrix) {
    Builder builder = builder_at(program, &kernel->flat, matrix);
    unguard(&builder, matrix);
    // With a line, it counts as the user's own.
    EMIT(&builder, "bar.warp.sync", integer(-1))->ptx_line = matrix->ptx_line;
    kernel->traits = (kernel->traits & ~BROOD_LOOSE) | BROOD_COLLECTIVES;
    kernel->graph->traits |= BROOD_COLLECTIVES;
}

void meet_before_matrices(Program *program) {
    VEC_EACH (kernel, &program->lowered) {
        if (!has_all(*kernel, BROOD_SUSPENDS) || !has_matrices(*kernel)) continue;
        Insts exposed = find_exposed_matrices(program, &(*kernel)->flat);
        VEC_EACH (matrix, &exposed) meet_before(program, *kernel, *matrix);
    }
}
