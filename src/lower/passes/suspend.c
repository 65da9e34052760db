// Works out what a thread must keep at each place where it can be suspended. Values that follow
// from the thread's index and the kernel's parameters are computed again instead.
#include "lower/passes/suspend.h"

#include <string.h>

#include "lower/analysis/allowed.h"

enum { MAX_RECOMPUTED_DEPTH = 12 };

typedef struct Planner {
    Program *program;
    Body *body;
    Uses uses;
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

void plan_suspension(Program *program, Body *body, const Insts *places, Suspension *suspension) {
    Arena *arena = program->arena;
    size_t registers = body->function->registers.count + 1;
    Planner planner = {program, body, find_uses(arena, body->function),
                       ARENA_ARRAY(arena, uint8_t, registers),
                       ARENA_ARRAY(arena, size_t, registers)};
    const PtxLiveness *liveness = ptx_liveness(ptx_flow(arena, body->function));
    uint32_t bytes = 0, alignment = 4;
    VEC_EACH (place, places) {
        Site site = {.inst = *place};
        Inspection inspection = {
            .planner = &planner, .site = &site, .site_number = suspension->sites.count + 1};
        PtxRegisters live = ptx_live_before(liveness, *place);
        VEC_EACH (reg, &live) {
            PtxOperand operand = of_register(*reg);
            if (stable_depth(&planner, *reg, 0) != NOT_STABLE) {
                recompute(&operand, PTX_READ, &inspection);
                continue;
            }
            VEC_PUSH(arena, &site.kept, *reg);
            alignment = larger(alignment, spilled_size(*reg));
        }
        bytes = larger(bytes, move_registers(NULL, &site.kept, NULL, NO_OPERAND, 0));
        VEC_PUSH(arena, &suspension->sites, site);
    }
    suspension->kept_alignment = alignment;
    suspension->kept_offset = reserve_local(body, bytes, alignment);
}

void emit_save(Builder *builder, const Suspension *suspension, size_t index) {
    move_kept(builder, suspension, &suspension->sites.items[index], spill);
    EMIT(builder, "mov.b32", suspension->site, integer((int64_t)(BROOD_FIRST_SITE + index)));
}

void emit_resumption(Builder *builder, const Suspension *suspension, PtxLabel *const *resume_at) {
    for (size_t i = 0; i < suspension->sites.count; i++) {
        const Site *site = &suspension->sites.items[i];
        PtxLabel *other = new_label(builder);
        jump_unless_equal(builder, suspension->site, (int64_t)(BROOD_FIRST_SITE + i), other);
        move_kept(builder, suspension, site, reload);
        VEC_EACH (inst, &site->recomputed) emit_inst(builder, *inst);
        jump_if(builder, NO_OPERAND, resume_at[i]);
        place_label(builder, other);
    }
}
