// A kernel that waits can only run in a worker. This pass rewrites what the allow list would refuse
// it, where software can do the same: mbarriers, the copies that signal them, the shared memory
// that cooperative groups reserve, the cluster that a lone block is, and dependent launches. See
// the scheduler's emulation.cuh. Needs a flat body.
#include <string.h>

#include "lower/passes/passes.h"

static PtxOperand place_of(Builder *builder, const PtxOperand *address, uint32_t bytes) {
    PtxOperand base = address->items[0];
    uint32_t own = base.kind == PTX_REGISTER ? ptx_type_size(base.reg->type) : bytes;
    base = COMPUTE(builder, bits_type(own), sized(builder, "mov.u%u", own), base);
    if (own != bytes) base = COMPUTE(builder, PTX_B32, "cvt.u32.u64", base);
    return COMPUTE(builder, bits_type(bytes), sized(builder, "add.s%u", bytes), base,
                   integer(address->value));
}

static PtxOperand shared_place(Builder *builder, const PtxInst *inst, uint32_t operand) {
    const PtxOperand *address = &inst->operands[operand];
    if (inst->space != PTX_GENERIC || addressed_variable(address))
        return place_of(builder, address, 4);
    return COMPUTE(builder, PTX_B32, "cvt.u32.u64",
                   COMPUTE(builder, PTX_B64, "cvta.to.shared.u64", place_of(builder, address, 8)));
}

static PtxOperand update(Builder *builder, PtxOperand barrier, PtxOperand arrivals,
                         PtxOperand drops, PtxOperand bytes) {
    return CALL_SCHEDULER(builder, "brood_mbarrier_update", barrier, arrivals, drops, bytes);
}

static void complete_bytes(Builder *builder, PtxOperand barrier, PtxOperand bytes) {
    update(builder, barrier, integer(0), integer(0),
           COMPUTE(builder, PTX_B32, "sub.s32", integer(0), bytes));
}

static void emulate_arrival(Builder *builder, const PtxInst *inst) {
    bool expects = ptx_has_modifier(inst, "expect_tx");
    PtxOperand count = inst->operand_count > 2 && !expects ? inst->operands[2] : integer(1);
    PtxOperand state = update(builder, shared_place(builder, inst, 1), count,
                              ptx_has_modifier(inst, "arrive_drop") ? count : integer(0),
                              expects ? inst->operands[2] : integer(0));
    if (inst->operands[0].kind == PTX_REGISTER) EMIT(builder, "mov.b64", inst->operands[0], state);
}

static void emulate_test(Builder *builder, const PtxInst *inst) {
    PtxOperand parity = inst->operands[2];
    if (!ptx_has_modifier(inst, "parity"))
        parity = CALL_SCHEDULER(builder, "brood_mbarrier_phase", parity);
    EMIT(builder, "setp.ne.u32", inst->operands[0],
         CALL_SCHEDULER(builder, "brood_mbarrier_test", shared_place(builder, inst, 1), parity),
         integer(0));
}

// These are false for a form that they do not know, and then emit nothing.
static bool emulate_mbarrier(Builder *builder, const PtxInst *inst) {
    const char *form = inst->modifiers[0];
    const PtxOperand *operands = inst->operands;
    if (starts_with(form, "arrive")) emulate_arrival(builder, inst);
    else if (ends_with(form, "_wait")) emulate_test(builder, inst);
    else if (!strcmp(form, "init"))
        CALL_SCHEDULER(builder, "brood_mbarrier_init", shared_place(builder, inst, 0), operands[1]);
    else if (!strcmp(form, "expect_tx"))
        update(builder, shared_place(builder, inst, 0), integer(0), integer(0), operands[1]);
    else if (!strcmp(form, "complete_tx"))
        complete_bytes(builder, shared_place(builder, inst, 0), operands[1]);
    else if (!strcmp(form, "pending_count"))
        EMIT(builder, "mov.b32", operands[0],
             CALL_SCHEDULER(builder, "brood_mbarrier_pending", operands[1]));
    else return !strcmp(form, "inval");
    return true;
}

static bool emulate_copy(Builder *builder, const PtxInst *inst) {
    const PtxOperand *operands = inst->operands;
    if (ptx_has_modifier(inst, "mbarrier")) { // an arrival once the thread's copies are complete
        emit_list(builder, "cp.async.wait_all", NULL, 0);
        PtxOperand arrivals = integer(ptx_has_modifier(inst, "noinc"));
        update(builder, shared_place(builder, inst, 0), arrivals, integer(0), integer(0));
        return true;
    }
    if (!ptx_has_modifier(inst, "bulk") || ptx_has_modifier(inst, "tensor") ||
        ptx_has_modifier(inst, "reduce") || ptx_has_modifier(inst, "cp_mask"))
        return false;
    if (!ptx_has_modifier(inst, "global"))
        return inst->space != PTX_SHARED; // only the groups' calls
    if (ptx_has_modifier(inst, "prefetch")) return true;
    bool loads = inst->space == PTX_SHARED;
    CALL_SCHEDULER(builder, loads ? "brood_bulk_load" : "brood_bulk_store",
                   place_of(builder, &operands[!loads], 4), place_of(builder, &operands[loads], 8),
                   operands[2]);
    if (loads) complete_bytes(builder, place_of(builder, &operands[3], 4), operands[2]);
    return true;
}

static bool reads_reserved_shared(const PtxInst *inst) {
    return inst->op == PTX_OP_MOV && inst->operands[1].kind == PTX_SPECIAL &&
           !strcmp(inst->operands[1].name, "%reserved_smem_offset_1");
}

static bool emulate(Builder *builder, const PtxInst *inst) {
    if (inst->op == PTX_OP_MBARRIER) return emulate_mbarrier(builder, inst);
    if (inst->op == PTX_OP_CP) return emulate_copy(builder, inst);
    EMIT(builder, "mov.b32", inst->operands[0], call_scheduler(builder, "brood_reserved_shared"));
    return true;
}

// Later passes rewrite only the user's instructions, which they tell by their having a line.
static void attribute(const Body *body, PtxInst *after, const PtxInst *end, uint32_t line) {
    for (PtxInst *inst = after ? after->next : body->function->first; inst != end;
         inst = inst->next)
        inst->ptx_line = line;
}

static void emulate_in_body(Program *program, Body *body) {
    uint32_t reserving_line = 0;
    PTX_EACH (inst, body->function) {
        if (reads_reserved_shared(inst)) reserving_line = inst->ptx_line;
        else if (inst->op != PTX_OP_MBARRIER && inst->op != PTX_OP_CP) continue;
        Builder builder = builder_at(program, body, inst);
        unguard(&builder, inst);
        PtxInst *before = inst->previous;
        if (!emulate(&builder, inst)) continue;
        attribute(body, before, inst, inst->ptx_line);
        ptx_remove(body->function, inst);
    }
    if (reserving_line) {
        Builder head = builder_at(program, body, body->function->first);
        call_scheduler(&head, "brood_clear_reserved_shared");
        attribute(body, NULL, head.before, reserving_line);
    }
    dissolve_parameters(program, body);
}

// ---- A grid without clusters, each of whose blocks counts as one ----

static const struct {
    const char *prefix;
    const char *equal; // the special register that has its value; or NULL, and it is `value`
    int value;
} CLUSTER_SPECIALS[] = {
    {"%is_explicit_cluster", NULL, false}, {"%cluster_ctarank", NULL, 0},
    {"%cluster_nctarank", NULL, 1},        {"%cluster_ctaid.", NULL, 0},
    {"%cluster_nctaid.", NULL, 1},         {"%clusterid.", "%ctaid.", 0},
    {"%nclusterid.", "%nctaid.", 0},
};

// These two are false if they have changed nothing.
static bool emulate_cluster_special(Arena *arena, PtxInst *inst) {
    if (inst->op != PTX_OP_MOV || inst->operands[1].kind != PTX_SPECIAL) return false;
    PtxOperand *special = &inst->operands[1];
    for (size_t i = 0; i < COUNT_OF(CLUSTER_SPECIALS); i++) {
        const char *prefix = CLUSTER_SPECIALS[i].prefix, *equal = CLUSTER_SPECIALS[i].equal;
        if (!starts_with(special->name, prefix)) continue;
        if (equal)
            special->name = arena_format(arena, "%s%s", equal, special->name + strlen(prefix));
        else *special = integer(CLUSTER_SPECIALS[i].value);
        return true;
    }
    return false;
}

static bool is_cluster_barrier(const PtxInst *inst, const char *half) {
    return inst && inst->op == PTX_OP_BARRIER && inst->guard.kind == PTX_NONE &&
           ptx_has_modifier(inst, "cluster") && ptx_has_modifier(inst, half);
}

// The return of an inlined function leaves one.
static bool jumps_to_next(const PtxInst *inst) {
    if (inst->op != PTX_OP_BRA) return false;
    for (const PtxInst *next = inst->next; next && next->op == PTX_OP_LABEL; next = next->next)
        if (next->label == inst->operands[0].label) return true;
    return false;
}

// A block's barrier cannot be split, so nothing may happen between the two halves.
static bool emulate_cluster_barrier(Program *program, Body *body, PtxInst *arrival) {
    PtxInst *wait = arrival->next;
    while (wait && (!ptx_effects(wait) || jumps_to_next(wait))) wait = wait->next;
    if (!is_cluster_barrier(wait, "wait")) return false;
    Builder builder = builder_at(program, body, wait);
    EMIT(&builder, "barrier.sync", integer(0))->ptx_line = wait->ptx_line;
    ptx_remove(body->function, wait);
    ptx_remove(body->function, arrival);
    return true;
}

// Every cooperative_groups::thread_group has a case for clusters.
static void emulate_lone_blocks(Program *program, Kernel *kernel) {
    Insts barriers = {0};
    PTX_EACH (inst, kernel->flat.function) {
        kernel->assumes_no_clusters |= emulate_cluster_special(program->arena, inst);
        if (is_cluster_barrier(inst, "arrive")) VEC_PUSH(program->arena, &barriers, inst);
    }
    VEC_EACH (arrival, &barriers)
        kernel->assumes_no_clusters |= emulate_cluster_barrier(program, &kernel->flat, *arrival);
}

// ---- Dependent launches ----

// The host runtime starts a tree only once the grid before it is complete, and a starter waits for
// that. The next grid may as well start at the tree's end.
static void drop_grid_dependencies(Kernel *kernel) {
    PTX_EACH (inst, kernel->flat.function) {
        if (inst->op != PTX_OP_GRIDDEPCONTROL) continue;
        kernel->awaits_earlier_grid |= ptx_has_modifier(inst, "wait");
        ptx_remove(kernel->flat.function, inst);
    }
}

void emulate_hardware(Program *program) {
    VEC_EACH (kernel, &program->kernels) {
        bool waits = false;
        PTX_EACH (inst, (*kernel)->flat.function) waits |= runtime_call(inst) == CALL_WAIT;
        if (!waits) continue;
        emulate_in_body(program, &(*kernel)->flat);
        emulate_lone_blocks(program, *kernel);
        drop_grid_dependencies(*kernel);
    }
}
