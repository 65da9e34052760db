// Works out what a thread must keep at each place where it can be suspended. Values that follow
// from the thread's index and the kernel's parameters are computed again instead.
#include "lower/passes/suspend.h"

#include <string.h>

#include "lower/analysis/allowed.h"
#include "lower/analysis/loops.h"

enum { MAX_RECOMPUTED_DEPTH = 12 };

typedef struct Planner {
    Program *program;
    Body *body;
    Uses uses;
    const PtxLiveness *liveness;
    Loops loops;
    size_t sites;      // so far, with the entrances
    uint8_t *verdicts; // by register: 0 unknown, else its depth plus one, or NOT_STABLE
    size_t *emitted;   // by register: the site that has it already, plus one
} Planner;

enum { NOT_STABLE = 255 };

typedef struct Inspection {
    Planner *planner;
    uint32_t level, depth, written;
    Site *site;
    size_t site_number;
} Inspection;

static uint32_t stable_depth(Planner *planner, const PtxRegister *reg, uint32_t level);

static void inspect_operand(PtxOperand *leaf, unsigned access, void *context) {
    Inspection *inspection = context;
    Planner *planner = inspection->planner;
    uint32_t depth = 0;
    if (access & PTX_WRITTEN) inspection->written++;
    else if (leaf->kind == PTX_REGISTER)
        depth = stable_depth(planner, leaf->reg, inspection->level + 1);
    else if (leaf->kind == PTX_SPECIAL && special_rule(leaf->name) != SPECIAL_VIRTUAL &&
             !strstr(leaf->name, "lane"))
        depth = NOT_STABLE;
    inspection->depth = larger(inspection->depth, depth);
}

static bool is_repeatable(const Planner *planner, const PtxInst *inst) {
    if (inst->guard.kind != PTX_NONE) return false;
    const PtxVariable *parameter = accessed_parameter(inst);
    return parameter ? parameter->owner != planner->body->function : !ptx_effects(inst);
}

// How long a chain of instructions gives the register the same value at any time, or NOT_STABLE.
static uint32_t stable_depth(Planner *planner, const PtxRegister *reg, uint32_t level) {
    uint8_t *verdict = &planner->verdicts[reg->index];
    if (*verdict) return *verdict;
    if (level > MAX_RECOMPUTED_DEPTH) return NOT_STABLE;
    *verdict = NOT_STABLE;
    const Insts *writers = &planner->uses.writers[reg->index];
    if (writers->count != 1) return NOT_STABLE;
    PtxInst *inst = writers->items[0];
    if (!is_repeatable(planner, inst)) return NOT_STABLE;
    Inspection inspection = {.planner = planner, .level = level};
    ptx_visit_operands(inst, inspect_operand, &inspection);
    if (inspection.written == 1 && inspection.depth < MAX_RECOMPUTED_DEPTH)
        *verdict = (uint8_t)(inspection.depth + 1);
    return *verdict;
}

static void recompute(PtxOperand *leaf, unsigned access, void *context) {
    Inspection *inspection = context;
    Planner *planner = inspection->planner;
    if (leaf->kind != PTX_REGISTER || access & PTX_WRITTEN ||
        planner->emitted[leaf->reg->index] == inspection->site_number)
        return;
    planner->emitted[leaf->reg->index] = inspection->site_number;
    PtxInst *inst = planner->uses.writers[leaf->reg->index].items[0];
    ptx_visit_operands(inst, recompute, inspection);
    VEC_PUSH(planner->program->arena, &inspection->site->recomputed,
             ptx_copy_inst(planner->program->module, inst));
}

static void move_kept(Builder *builder, const Suspension *suspension, const Site *site,
                      RegisterMove *move) {
    move_registers(builder, &site->kept, move, get_slot(builder, BROOD_SLOT_LOCALS),
                   suspension->kept_offset);
}

static void plan_site(Planner *planner, Site *site) {
    Inspection inspection = {.planner = planner, .site = site, .site_number = ++planner->sites};
    if (site->entrance) { // which has computed its own
        PtxRegisters known = ptx_live_before(planner->liveness, site->entrance->start.inst);
        VEC_EACH (reg, &known) planner->emitted[(*reg)->index] = inspection.site_number;
    }
    PtxRegisters live = ptx_live_before(planner->liveness, site->inst);
    VEC_EACH (reg, &live) {
        if (stable_depth(planner, *reg, 0) == NOT_STABLE)
            VEC_PUSH(planner->program->arena, &site->kept, *reg);
        else recompute((PtxOperand[]){of_register(*reg)}, PTX_READ, &inspection);
    }
}

// Of the innermost loop around `block` that is larger than `inner`, which may be NULL.
static const Entrance *find_entrance(Planner *planner, Suspension *suspension,
                                     const PtxBlock *block, const Loop *inner) {
    const Loop *loop = loop_around(&planner->loops, block, inner);
    if (!loop) return NULL;
    VEC_EACH (known, &suspension->entrances)
        if ((*known)->start.inst == loop->header->first) return *known;
    Entrance *entrance = ARENA_NEW(planner->program->arena, Entrance);
    entrance->start = (Site){.inst = loop->header->first,
                             .entrance = find_entrance(planner, suspension, loop->header, loop)};
    plan_site(planner, &entrance->start);
    VEC_PUSH(planner->program->arena, &suspension->entrances, entrance);
    return entrance;
}

void plan_suspension(Program *program, Body *body, const Insts *places, bool has_entrances,
                     Suspension *suspension) {
    Arena *arena = program->arena;
    size_t registers = body->function->registers.count + 1;
    const PtxFlow *flow = ptx_flow(arena, body->function);
    Planner planner = {.program = program,
                       .body = body,
                       .uses = find_uses(arena, body->function),
                       .liveness = ptx_liveness(flow),
                       .loops = has_entrances ? find_loops(flow) : (Loops){0},
                       .verdicts = ARENA_ARRAY(arena, uint8_t, registers),
                       .emitted = ARENA_ARRAY(arena, size_t, registers)};
    uint32_t bytes = 0, alignment = 4;
    VEC_EACH (place, places) {
        Site site = {.inst = *place,
                     .entrance = find_entrance(&planner, suspension, block_of(flow, *place), NULL)};
        plan_site(&planner, &site);
        VEC_EACH (reg, &site.kept) alignment = larger(alignment, spilled_size(*reg));
        bytes = larger(bytes, move_registers(NULL, &site.kept, NULL, NO_OPERAND, 0));
        VEC_PUSH(arena, &suspension->sites, site);
    }
    suspension->kept_alignment = alignment;
    suspension->kept_offset = reserve_local(body, bytes, alignment);
}

void open_entrances(Program *program, Body *body, const Suspension *suspension) {
    VEC_EACH (each, &suspension->entrances) {
        Entrance *entrance = *each;
        PtxInst *first = entrance->start.inst;
        bool is_named = first->op == PTX_OP_LABEL;
        PtxInst *next = is_named ? first->next : first;
        while (next->op == PTX_OP_DIRECTIVE) next = next->next; // a loop's pragma must come first
        Builder here = builder_at(program, body, next);
        entrance->header = is_named ? first->label : new_label(&here);
        entrance->onward = new_label(&here);
        if (!is_named) place_label(&here, entrance->header);
        jump_unless_equal(&here, suspension->site, BROOD_SITE_START, entrance->onward);
    }
}

void emit_save(Builder *builder, const Suspension *suspension, size_t index) {
    move_kept(builder, suspension, &suspension->sites.items[index], spill);
    EMIT(builder, "mov.b32", suspension->site, integer((int64_t)(BROOD_FIRST_SITE + index)));
}

// Without a value, it would seem to be live all through the worker.
static void clear_register(Builder *builder, PtxRegister *reg) {
    uint32_t size = ptx_type_size(reg->type);
    if (reg->type == PTX_PRED) EMIT(builder, "mov.pred", of_register(reg), integer(0));
    else if (size >= 2 && size <= 8)
        EMIT(builder, sized(builder, "mov.b%u", size), of_register(reg), integer(0));
}

static bool lies_in(const Site *site, const Entrance *loop) {
    const Entrance *entrance = site->entrance;
    while (entrance && entrance != loop) entrance = entrance->start.entrance;
    return entrance;
}

static void enter_loop(Builder *builder, const Suspension *suspension, const Entrance *entrance) {
    PtxLabel *inside = new_label(builder), *other = new_label(builder);
    for (size_t i = 0; i < suspension->sites.count; i++)
        if (lies_in(&suspension->sites.items[i], entrance))
            jump_if_equal(builder, suspension->site, (int64_t)(BROOD_FIRST_SITE + i), inside);
    jump_if(builder, NO_OPERAND, other);
    place_label(builder, inside);
    VEC_EACH (reg, &entrance->start.kept) clear_register(builder, *reg);
    VEC_EACH (inst, &entrance->start.recomputed) emit_inst(builder, *inst);
    jump_if(builder, NO_OPERAND, entrance->header);
    place_label(builder, other);
}

// Leads to the sites and the loops that lie directly within `loop`, or within none.
static void resume_within(Builder *builder, const Suspension *suspension, const Entrance *loop,
                          PtxLabel *const *resume_at) {
    for (size_t i = 0; i < suspension->sites.count; i++) {
        const Site *site = &suspension->sites.items[i];
        if (site->entrance != loop) continue;
        PtxLabel *other = new_label(builder);
        jump_unless_equal(builder, suspension->site, (int64_t)(BROOD_FIRST_SITE + i), other);
        move_kept(builder, suspension, site, reload);
        VEC_EACH (inst, &site->recomputed) emit_inst(builder, *inst);
        if (suspension->entrances.count)
            EMIT(builder, "mov.b32", suspension->site, integer(BROOD_SITE_START));
        jump_if(builder, NO_OPERAND, resume_at[i]);
        place_label(builder, other);
    }
    VEC_EACH (inner, &suspension->entrances)
        if ((*inner)->start.entrance == loop) enter_loop(builder, suspension, *inner);
}

void emit_resumption(Builder *builder, const Suspension *suspension, PtxLabel *const *resume_at) {
    resume_within(builder, suspension, NULL, resume_at);
    if (!suspension->entrances.count) return;
    PtxLabel *none = new_label(builder);
    jump_if(builder, NO_OPERAND, none);
    VEC_EACH (entrance, &suspension->entrances) {
        place_label(builder, (*entrance)->onward);
        resume_within(builder, suspension, *entrance, resume_at);
        emit_list(builder, "trap", NULL, 0);
    }
    place_label(builder, none);
}
