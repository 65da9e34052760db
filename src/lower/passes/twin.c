// Builds a kernel's twin: the same code, run by a team of a worker. Barriers and warp collectives
// learn about threads that have returned, and where the kernel can suspend, each of them is a place
// to do so, like its waits and polling loops. Needs the executors.
#include "lower/analysis/calls.h"
#include "lower/analysis/loops.h"
#include "lower/opt/opt.h"
#include "lower/passes/suspend.h"

// A warp collective that takes its mask from the one before it.
typedef struct Follower {
    PtxInst *inst;
    const PtxInst *leader;
} Follower;

typedef struct Places {
    Insts all; // the barriers, waits, polls and leading collectives
    VEC(Follower) followers;
    Map varying; // the collectives whose masks may differ from lane to lane
    bool copies_asynchronously;
} Places;

typedef struct Twin {
    Program *program;
    Kernel *kernel;
    Body *body;
    Places *places;
    Suspension suspension;
    Builder cold; // for the code that seldom runs
    PtxLabel *suspend, **resume_at;
    PtxOperand spins;
} Twin;

// ---- Finding the places ----

static bool have_one_mask(const Uses *uses, const PtxInst *leader, const PtxInst *follower) {
    const PtxInst *writer = only_writer(uses, mask_of(leader));
    int64_t mask = constant_mask(uses, leader);
    return mask < 0 ? writer && writer == only_writer(uses, mask_of(follower))
                    : mask == constant_mask(uses, follower);
}

static uint32_t *counter(Arena *arena, Map *counters, const PtxLabel *label) {
    uint32_t *count = map_get_pointer(counters, label);
    if (!count) map_put_pointer(arena, counters, label, count = ARENA_NEW(arena, uint32_t));
    return count;
}

static Map count_branches(Arena *arena, const PtxFunction *function) {
    Map counts = {0};
    PTX_EACH (inst, function) {
        if (inst->op == PTX_OP_BRA) ++*counter(arena, &counts, inst->operands[0].label);
        if (inst->op == PTX_OP_BRX)
            VEC_EACH (target, &inst->operands[1].label->targets)
                ++*counter(arena, &counts, *target);
    }
    return counts;
}

// The lanes that meet at one collective all come to the next, if they all were at that one, and no
// branch enters or leaves the code between the two. Then the second needs no test of its own.
static void find_places(Twin *twin) {
    Arena *arena = twin->program->arena;
    Map polls = {0}, branches = count_branches(arena, twin->body->function), inside = {0};
    Insts found = twin->kernel->traits & (BROOD_SUSPENDS | BROOD_POLLS)
                      ? find_polls(twin->program, twin->body).all
                      : (Insts){0};
    VEC_EACH (poll, &found) map_put_pointer(arena, &polls, *poll, *poll);
    Uses uses = find_uses(arena, twin->body->function);
    Map late = find_late_collectives(twin->program, twin->kernel, twin->body->function);
    const PtxFlow *flow = ptx_flow(arena, twin->body->function);
    const bool *is_mixed = find_mixed_meetings(flow);
    const PtxInst *leader = NULL;
    uint32_t branches_open = 0;
    PTX_EACH (inst, twin->body->function) {
        twin->places->copies_asynchronously |= inst->op == PTX_OP_CP;
        bool is_collective = map_get_pointer(&late, inst);
        if (is_collective && leader && !branches_open && have_one_mask(&uses, leader, inst)) {
            VEC_PUSH(arena, &twin->places->followers, (Follower){inst, leader});
        } else if (is_collective || ptx_source_does(inst, PTX_BLOCK_BARRIER) ||
                   map_get_pointer(&polls, inst) || runtime_call(inst) == CALL_WAIT) {
            VEC_PUSH(arena, &twin->places->all, inst);
            if (is_collective && constant_mask(&uses, inst) < 0)
                map_put_pointer(arena, &twin->places->varying, inst, inst);
            leader = is_collective && !is_mixed[block_of(flow, inst)->index] ? inst : NULL;
            inside = (Map){0};
            branches_open = 0;
        } else if (leader && inst->op == PTX_OP_BRA) {
            ++*counter(arena, &inside, inst->operands[0].label);
            branches_open++;
        } else if (leader && inst->op == PTX_OP_LABEL) {
            uint32_t count = *counter(arena, &inside, inst->label);
            branches_open -= count;
            if (count != *counter(arena, &branches, inst->label)) leader = NULL;
        } else if (inst->op == PTX_OP_BRX) {
            leader = NULL;
        }
    }
}

// ---- Rewriting them. `here` builds just before the instruction ----

static bool can_suspend(const Twin *twin) { return twin->kernel->traits & BROOD_SUSPENDS; }

// Suspends the thread if `condition` holds. With a `stop`, it first waits for its block to stop
// too.
static void suspend_if(Twin *twin, Builder *here, size_t site, PtxOperand condition,
                       PtxOperand stop) {
    PtxLabel *save = new_label(here);
    jump_if(here, condition, save);
    place_label(&twin->cold, save);
    emit_save(&twin->cold, &twin->suspension, site);
    if (stop.kind != PTX_NONE) CALL_SCHEDULER(&twin->cold, "brood_park", stop);
    jump_if(&twin->cold, NO_OPERAND, twin->suspend);
}

static PtxOperand is_zero(Builder *builder, PtxOperand value) {
    return COMPUTE(builder, PTX_PRED, "setp.eq.u32", value, integer(0));
}

static void rewrite_barrier(Twin *twin, Builder *here, size_t site, PtxInst *inst) {
    place_label(here, twin->resume_at[site]);
    bool reduces = ptx_has_modifier(inst, "red"), needs_all = ptx_has_modifier(inst, "and");
    PtxOperand outcome;
    if (reduces) { // `and` counts those who disagree
        PtxOperand vote = inst->operands[2];
        bool counts_false = vote.negated != needs_all;
        vote.negated = false;
        outcome = CALL_SCHEDULER(here, "brood_barrier_count",
                                 COMPUTE(here, PTX_B32, "selp.b32", integer(!counts_false),
                                         integer(counts_false), vote));
    } else {
        outcome = call_scheduler(here, "brood_barrier");
    }
    if (can_suspend(twin))
        suspend_if(twin, here, site,
                   COMPUTE(here, PTX_PRED, "setp.eq.u32", outcome, integer(BROOD_MEETING_SUSPENDS)),
                   NO_OPERAND);
    if (ptx_has_modifier(inst, "popc")) EMIT(here, "mov.b32", inst->operands[0], outcome);
    else if (reduces)
        EMIT(here, needs_all ? "setp.eq.u32" : "setp.ne.u32", inst->operands[0], outcome,
             integer(0));
    ptx_remove(twin->body->function, inst);
}

static void rewrite_collective(Twin *twin, Builder *here, size_t site, PtxInst *inst) {
    PtxLabel *gather = new_label(here), *gathered = new_label(here);
    place_label(here, twin->resume_at[site]);
    PtxOperand mask = COMPUTE(here, PTX_B32, "mov.b32", *mask_of(inst)),
               active = temporary(here, PTX_B32);
    if (map_get_pointer(&twin->places->varying, inst))
        active = CALL_SCHEDULER(here, "brood_lanes_with", mask);
    else EMIT(here, "activemask.b32", active);
    PtxOperand absent =
        COMPUTE(here, PTX_B32, "and.b32", mask, COMPUTE(here, PTX_B32, "not.b32", active));
    jump_if(here, negated(is_zero(here, absent)), gather);
    place_label(here, gathered);
    *mask_of(inst) = mask;

    place_label(&twin->cold, gather);
    EMIT(&twin->cold, "mov.b32", mask, CALL_SCHEDULER(&twin->cold, "brood_gather", mask));
    jump_if(&twin->cold, can_suspend(twin) ? negated(is_zero(&twin->cold, mask)) : NO_OPERAND,
            gathered);
    if (can_suspend(twin)) suspend_if(twin, &twin->cold, site, NO_OPERAND, integer(0));
}

static void rewrite_wait(Twin *twin, Builder *here, size_t site, PtxInst *call) {
    PtxLabel *again = new_label(here), *over = new_label(here);
    jump_if(here, is_zero(here, call_scheduler(here, "brood_has_children")), over);
    place_label(here, again);
    suspend_if(twin, here, site, NO_OPERAND, integer(BROOD_STOP_WAIT));
    place_label(here, twin->resume_at[site]);
    jump_if(here, negated(is_zero(here, call_scheduler(here, "brood_resumed_early"))), again);
    place_label(here, over);
    replace_with_success(twin->program, twin->body, call);
}

static void rewrite_poll(Twin *twin, Builder *here, size_t site) {
    EMIT(here, "add.s32", twin->spins, twin->spins, integer(1));
    if (!can_suspend(twin)) {
        CALL_SCHEDULER(here, "brood_poll_in_place", twin->spins);
        return;
    }
    PtxOperand verdict = CALL_SCHEDULER(here, "brood_poll", twin->spins);
    PtxOperand stop = COMPUTE(here, PTX_B32, "sub.s32", verdict, integer(1));
    suspend_if(twin, here, site, negated(is_zero(here, verdict)), stop);
    place_label(here, twin->resume_at[site]);
}

static void rewrite_places(Twin *twin) {
    twin->resume_at = ARENA_ARRAY(twin->program->arena, PtxLabel *, twin->places->all.count + 1);
    for (size_t site = 0; site < twin->places->all.count; site++) {
        PtxInst *inst = twin->places->all.items[site];
        Builder here = builder_at(twin->program, twin->body, inst);
        twin->cold.location = here.location;
        twin->resume_at[site] = new_label(&here);
        if (ptx_source_does(inst, PTX_BLOCK_BARRIER)) rewrite_barrier(twin, &here, site, inst);
        else if (ptx_source_does(inst, PTX_WARP_MASKED))
            rewrite_collective(twin, &here, site, inst);
        else if (inst->op == PTX_OP_CALL) rewrite_wait(twin, &here, site, inst);
        else rewrite_poll(twin, &here, site);
    }
    VEC_EACH (follower, &twin->places->followers)
        *mask_of(follower->inst) = *mask_of(follower->leader);
}

// ---- The start and the end ----

static void finish_copies(const Twin *twin, Builder *builder) {
    // The slice is about to be saved, or lent to another block.
    if (twin->places->copies_asynchronously) emit_list(builder, "cp.async.wait_all", NULL, 0);
}

static void step_to_next_block(Builder *tail, PtxOperand has_next, PtxOperand site,
                               PtxLabel *begun) {
    PtxLabel *stays = new_label(tail);
    jump_if(tail, is_zero(tail, has_next), stays);
    jump_if(tail, is_zero(tail, call_scheduler(tail, "brood_may_step")), stays);
    EMIT(tail, "mov.b32", site, call_scheduler(tail, "brood_block_again"));
    jump_if(tail, NO_OPERAND, begun);
    place_label(tail, stays);
}

static void wrap_body(Twin *twin) {
    uint32_t traits = twin->kernel->traits;
    bool runs_on = traits & BROOD_EVEN && traits & BROOD_WIDE &&
                   is_enabled(twin->program, BROOD_OPT_COARSENING);
    bool steps = runs_on && !(traits & BROOD_LOOSE);
    Builder head = builder_at(twin->program, twin->body, twin->body->function->first);
    Builder *tail = &twin->cold;
    PtxLabel *top = new_label(tail), *end = new_label(tail), *dispatch = new_label(tail),
             *done = new_label(tail), *again = new_label(tail), *begun = new_label(tail);
    PtxOperand site = twin->suspension.site;
    twin->suspend = new_label(tail);
    twin->spins = COMPUTE(&head, PTX_B32, "mov.b32", integer(0));
    call_scheduler(&head, "brood_twin_begin");
    place_label(&head, again);
    EMIT(&head, "mov.b32", site, call_scheduler(&head, "brood_block_begin"));
    place_label(&head, begun);
    if (traits & BROOD_RECURSES)
        set_slot(&head, BROOD_SLOT_STACK_TOP, get_slot(&head, BROOD_SLOT_STACK_BASE));
    jump_if(&head, negated(is_zero(&head, site)), can_suspend(twin) ? dispatch : end);
    place_label(&head, top);

    if (traits & BROOD_COLLECTIVES) call_scheduler(tail, "brood_thread_gone");
    if (runs_on && traits & BROOD_LOOSE)
        jump_if(tail, negated(is_zero(tail, call_scheduler(tail, "brood_next_block"))), top);
    place_label(tail, end);
    finish_copies(twin, tail);
    PtxOperand on_batch =
        traits & BROOD_LEAF ? call_scheduler(tail, "brood_is_on_batch") : NO_OPERAND;
    PtxOperand has_next = steps ? call_scheduler(tail, "brood_next_block") : NO_OPERAND;
    PtxOperand goes_on =
        call_scheduler(tail, traits & BROOD_RELAUNCHES ? "brood_relaunch" : "brood_block_end");
    if (steps) step_to_next_block(tail, has_next, site, begun);
    if (traits & BROOD_REAL_IF_SLOW) call_scheduler(tail, "brood_end_timing");
    if (can_suspend(twin)) {
        jump_if(tail, is_zero(tail, goes_on), done);
        EMIT(tail, "mov.b32", site, integer(BROOD_SITE_END));
        place_label(tail, twin->suspend);
        finish_copies(twin, tail);
        CALL_SCHEDULER(tail, "brood_suspend", site);
    } else if (traits & BROOD_LEAF) {
        jump_if(tail, is_zero(tail, on_batch), done);
        call_scheduler(tail, "brood_step_batch");
        jump_if(tail, NO_OPERAND, again);
    } else if (traits & BROOD_RELAUNCHES) {
        jump_if(tail, negated(is_zero(tail, goes_on)), again);
    }
    jump_if(tail, NO_OPERAND, done);

    rewrite_places(twin);
    place_label(tail, dispatch);
    emit_resumption(tail, &twin->suspension, twin->resume_at);
    if (can_suspend(twin)) jump_if(tail, NO_OPERAND, end);
    place_label(tail, done);
}

static Twin twin_of(Program *program, Kernel *kernel) {
    return (Twin){.program = program,
                  .kernel = kernel,
                  .body = &kernel->twin,
                  .places = kernel->places,
                  .cold = builder_at(program, &kernel->twin, NULL)};
}

void start_twins(Program *program) {
    VEC_EACH (member, &program->lowered) {
        Kernel *kernel = *member;
        if (!kernel->has_twin) continue;
        kernel->twin = duplicate_body(program, &kernel->flat);
        kernel->places = ARENA_NEW(program->arena, Places);
        Twin twin = twin_of(program, kernel);
        if (kernel->defers_launches) defer_launches(program, twin.body);
        find_places(&twin);
        VEC_EACH (place, &kernel->places->all) unguard(&twin.cold, *place);
        expand_runtime_calls(program, kernel, twin.body, BY_TEAM, NULL);
    }
}

void add_suspensions(Program *program) {
    VEC_EACH (member, &program->lowered) {
        Kernel *kernel = *member;
        if (!kernel->has_twin) continue;
        Twin twin = twin_of(program, kernel);
        twin.suspension.site = temporary(&twin.cold, PTX_B32);
        if (can_suspend(&twin)) {
            INVARIANT(kernel->places->all.count + BROOD_FIRST_SITE <= BROOD_MAX_SITES);
            plan_suspension(program, twin.body, &kernel->places->all, true, &twin.suspension);
            open_entrances(program, twin.body, &twin.suspension);
            kernel->frame_words = reserve_local(twin.body, 0, 4) / 4;
        }
        wrap_body(&twin);
    }
}
