// NVIDIA's runtime can hang when a lane is in a tail launch while others of its warp make another
// call. Where a kernel's tails are its last calls, its own code gets a meeting of the warp before
// each. Any other such kernel may be left to that runtime only in blocks of one thread.
#include "lower/analysis/allowed.h"
#include "lower/analysis/loops.h"
#include "lower/opt/opt.h"

static Insts only(Arena *arena, PtxInst *inst) {
    Insts insts = {0};
    VEC_PUSH(arena, &insts, inst);
    return insts;
}

static int64_t stream_of(const Uses *uses, const PtxInst *launch) {
    return integer_argument(uses, launch, 1, 0);
}

// Whether some other call can come between the same two barriers as the launch.
static bool has_company(Arena *arena, PtxFunction *flat, PtxInst *launch, PtxInst *opening) {
    Insts own = only(arena, launch), again = only(arena, opening), barriers = {0}, others = {0};
    PTX_EACH (inst, flat) {
        if (ptx_source_does(inst, PTX_BLOCK_BARRIER) && is_allowed(inst, false) &&
            inst->guard.kind == PTX_NONE)
            VEC_PUSH(arena, &barriers, inst);
        if (runtime_call(inst) && inst != launch && inst != opening) VEC_PUSH(arena, &others, inst);
    }
    for (size_t i = 0; i <= barriers.count; i++) {
        Insts start = only(arena, i ? barriers.items[i - 1] : flat->first);
        if (leads_to(arena, &start, &own, &barriers) && leads_to(arena, &start, &others, &barriers))
            return true;
    }
    return leads_to(arena, &own, &again, &barriers);
}

// Whether a thread that comes to `later` has passed `inst` once, and will not again.
static bool comes_before(const PtxFlow *flow, PtxInst *inst, PtxInst *later) {
    Arena *arena = flow->arena;
    Insts start = only(arena, flow->function->first), goal = only(arena, later),
          stop = only(arena, inst);
    return inst && inst->guard.kind == PTX_NONE && !block_of(flow, inst)->cycle &&
           (inst == flow->function->first || !leads_to(arena, &start, &goal, &stop));
}

// Whether a lane that waits at `first` holds up none that comes to `inst`, and then has no rival
// there.
static bool allows_meeting(Program *program, const PtxFlow *flow, PtxInst *inst, PtxInst *first) {
    bool may_spin = block_of(flow, inst)->cycle &&
                    (is_synchronising_read(inst) || ptx_effects(inst) & PTX_FENCE);
    if (inst->op == PTX_OP_UNKNOWN || may_spin) return false;
    if (ptx_effects(inst) & (PTX_BLOCK_BARRIER | PTX_WARP_MASKED))
        return comes_before(flow, inst, first);
    if (inst->op != PTX_OP_CALL) return true;
    PtxFunction *callee = ptx_callee(inst);
    RuntimeCall call = runtime_call(inst);
    if (!callee || call == CALL_NONE)
        return callee && (callee->is_defined ? !summary_of(program, callee)->is_bound
                                             : is_harmless_extern(callee));
    Insts start = only(program->arena, first), goal = only(program->arena, inst);
    return call == CALL_GET_ERROR || call == CALL_PEEK_ERROR ||
           !leads_to(program->arena, &start, &goal, &(Insts){0});
}

// Each lane that has not ended then comes to the same meeting. True if it has added them.
static bool add_meetings(Program *program, PtxFunction *function, size_t tail_count) {
    const PtxFlow *flow = ptx_flow(program->arena, function);
    Uses uses = find_uses(program->arena, function);
    Insts launches = {0}, openings = {0};
    PTX_EACH (inst, function) {
        if (runtime_call(inst) != CALL_LAUNCH || stream_of(&uses, inst) != STREAM_TAIL) continue;
        PtxInst *opening = opening_of(&uses, inst);
        if (!comes_before(flow, opening, inst) || block_of(flow, inst)->cycle ||
            (openings.count && !comes_before(flow, openings.items[openings.count - 1], opening)))
            return false;
        VEC_PUSH(program->arena, &launches, inst);
        VEC_PUSH(program->arena, &openings, opening);
    }
    if (!openings.count || openings.count != tail_count) return false;
    for (size_t i = 1; i < openings.count; i++)
        if (!follows_at_once(openings.items[i - 1], launches.items[i - 1])) return false;
    PTX_EACH (inst, function)
        if (!holds(&launches, inst) && !holds(&openings, inst) &&
            !allows_meeting(program, flow, inst, openings.items[0]))
            return false;
    Body body = {.function = function};
    VEC_EACH (opening, &openings) {
        Builder builder = builder_at(program, &body, start_of_call(*opening));
        EMIT(&builder, "bar.warp.sync", integer(-1));
    }
    return true;
}

bool keep_tails_apart(Program *program, const Kernel *kernel) {
    if (!(kernel->traits & BROOD_TAILS)) return true;
    PtxFunction *flat = kernel->flat.function;
    Uses uses = find_uses(program->arena, flat);
    size_t tails = 0;
    bool is_apart = true;
    PTX_EACH (inst, flat) {
        if (runtime_call(inst) != CALL_LAUNCH ||
            map_get_pointer(&program->in_created_streams, inst))
            continue;
        int64_t stream = stream_of(&uses, inst);
        if (stream < 0) return false;
        if (stream != STREAM_TAIL) continue;
        tails++;
        is_apart &= !has_company(program->arena, flat, inst, opening_of(&uses, inst));
    }
    return is_apart || (!kernel->twin_obstacle && add_meetings(program, kernel->function, tails));
}
