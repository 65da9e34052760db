// Replaces the runtime calls that make records with the scheduler's code, for one kind of caller,
// and gives the thread's own state registers. Needs a flat body. Leaves the waits.
#include "lower/analysis/calls.h"
#include "lower/opt/opt.h"
#include "lower/passes/passes.h"

// Gives each launch that has a known opening the same pair of registers as that.
static Map pair_launches(Program *program, const Kernel *kernel, Body *body) {
    Map pairs = {0};
    Uses uses = find_uses(program->arena, body->function);
    Builder builder = builder_at(program, body, NULL);
    PTX_EACH (inst, body->function) {
        if (runtime_call(inst) != CALL_OPEN) continue;
        PtxOperand pair[] = {temporary(&builder, PTX_B32), temporary(&builder, PTX_B32)};
        map_put_pointer(program->arena, &pairs, inst,
                        arena_copy(program->arena, pair, sizeof pair));
    }
    // The frames of recursive functions have no space for such registers.
    PTX_EACH (inst, body->function) {
        if (kernel->traits & BROOD_RECURSES || runtime_call(inst) != CALL_LAUNCH) continue;
        PtxInst *opening = opening_of(&uses, inst);
        if (opening)
            map_put_pointer(program->arena, &pairs, inst, map_get_pointer(&pairs, opening));
    }
    return pairs;
}

// The children of the launches that test for independence. Other callers have no chains that stand
// still while they grow.
static Map find_tested_launches(Program *program, const Kernel *kernel, Body *body, Caller caller) {
    Map tested = {0};
    bool has_lanes = caller == BY_ROOT || (caller == BY_TEAM && twin_may_test(kernel));
    if (!has_lanes || !kernel->graph->has_reach) return tested;
    Uses uses = find_uses(program->arena, body->function);
    PTX_EACH (inst, body->function)
        if (runtime_call(inst) == CALL_LAUNCH)
            map_put_pointer(program->arena, &tested, inst, child_to_test(program, &uses, inst));
    return tested;
}

// Until the facts are folded in, these slots seem to be in use, and a wait would save them.
static void drop_slots(Program *program, Body *body, BroodSlot first, BroodSlot last) {
    for (BroodSlot slot = first; slot <= last; slot++) answer_with(program, body, "get", slot, 0);
}

void expand_runtime_calls(Program *program, const Kernel *kernel, Body *body, Caller caller,
                          const Map *others) {
    static const char *const prefixes[] = {[BY_ROOT] = "brood_root_",
                                           [BY_REAL_GRID] = "brood_real_",
                                           [BY_TEAM] = "brood_team_",
                                           [BY_TASK] = "brood_task_"};
    const char *prefix = prefixes[caller];
    Map pairs = pair_launches(program, kernel, body);
    Map tested = find_tested_launches(program, kernel, body, caller);
    // Only now, since it gives the registers that hold buffers a second writer.
    if (caller == BY_TEAM && kernel->traits & BROOD_RELAUNCHES) add_relaunches(program, body);
    PTX_EACH (inst, body->function) {
        if (runtime_row(runtime_call(inst))->handling != HANDLING_RECORDS) continue;
        PtxFunction *callee = scheduler_function(program, prefix, runtime_call(inst));
        const PtxOperand *pair = map_get_pointer(&pairs, inst);
        if (pair && runtime_call(inst) == CALL_LAUNCH)
            callee = ptx_find_function(program->module,
                                       arena_format(program->arena, "%slaunch_paired", prefix));
        PtxFunction *other = others ? map_get_pointer(others, inst) : NULL;
        Builder builder = builder_at(program, body, inst);
        PtxInst *before = inst->previous;
        Copy copy = start_copy(&builder, other ? other : callee);
        bind_call(&copy, inst);
        copy_body(&copy);
        if (pair && !other && map_get_pointer(&tested, inst))
            emit_independence_test(&builder, map_get_pointer(&tested, inst));
        for (PtxInst *copied = inst; pair && copied != before; copied = copied->previous)
            assign_slot(program, copied, BROOD_SLOT_OPEN_REF, BROOD_SLOT_COUNT, pair);
        ptx_remove(body->function, inst);
    }
    Builder tail = builder_at(program, body, NULL);
    if (kernel->traits & BROOD_LAUNCHES)
        call_scheduler(&tail, arena_format(program->arena, "%send_thread", prefix));
    dissolve_parameters(program, body);
    if ((caller == BY_TEAM || caller == BY_TASK) && !(kernel->traits & BROOD_STREAMS))
        drop_slots(program, body, BROOD_SLOT_OWNED, BROOD_SLOT_PASSED);
    if (caller == BY_TEAM && !kernel->makes_pieces)
        drop_slots(program, body, BROOD_SLOT_PIECE_FIRST, BROOD_SLOT_CLOSED_COUNT);
    assign_slots(program, body, 0, BROOD_THREAD_SLOTS);

    Builder head = builder_at(program, body, body->function->first);
    for (BroodSlot slot = 0; slot < BROOD_THREAD_SLOTS; slot++) {
        bool has_stack = slot == BROOD_SLOT_STACK_TOP && kernel->traits & BROOD_RECURSES;
        EMIT(&head, BROOD_SLOT_IS_WIDE(slot) ? "mov.b64" : "mov.b32", body->slots[slot],
             has_stack ? get_slot(&head, BROOD_SLOT_STACK_BASE) : integer(0));
    }
}
