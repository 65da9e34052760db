// Walks both ways of a fork in step, from one instruction of the slice to the next, until they
// meet. They must be the same but for the names of values that are their own.
#include <string.h>

#include "lower/analysis/loops.h"
#include "lower/analysis/slice.h"

typedef struct Pair {
    const PtxInst *of[2];
} Pair;

typedef struct Walk {
    const Slice *slice;
    Map partners[2]; // of each way's instructions, registers and variables
    VEC(Pair) work;
    VEC(const PtxRegister *) own[2]; // whose partners have other names
    bool is_lost;
} Walk;

// NULL where the thread ends. Any other fork is judged by itself, so either of its ways will do.
static const PtxInst *first_of_slice(Walk *walk, const PtxInst *inst) {
    const Slice *slice = walk->slice;
    for (size_t jumps = 0; inst && !(walk->is_lost |= jumps > slice->flow->blocks.count);) {
        if (map_get_pointer(&slice->has, inst) || map_get_pointer(&slice->calls, inst)) return inst;
        const PtxBlock *block = block_of(slice->flow, inst);
        uint32_t way = slice->after[block->index];
        jumps += inst == block->last;
        inst = inst != block->last            ? inst->next
               : way == SEVERAL               ? block->successors.items[0]->first
               : way == NO_WAY || way == ENDS ? NULL
                                              : slice->flow->blocks.items[way - 1]->first;
    }
    return NULL;
}

static void follow(Walk *walk, const PtxInst *a, const PtxInst *b) {
    VEC_PUSH(walk->slice->arena, &walk->work,
             (Pair){{first_of_slice(walk, a), first_of_slice(walk, b)}});
}

// False if either has another partner.
static bool pair_up(Walk *walk, const void *a, const void *b) {
    const void *of_a = map_get_pointer(&walk->partners[0], a),
               *of_b = map_get_pointer(&walk->partners[1], b);
    map_put_pointer(walk->slice->arena, &walk->partners[0], a, (void *)b);
    map_put_pointer(walk->slice->arena, &walk->partners[1], b, (void *)a);
    return (!of_a || of_a == b) && (!of_b || of_b == a);
}

static bool is_of_call(const Walk *walk, const PtxVariable *variable) {
    return variable->space == PTX_PARAM && variable->owner == walk->slice->flow->function;
}

static bool match_operands(Walk *walk, const PtxOperand *a, const PtxOperand *b) {
    if (a->kind != b->kind || a->negated != b->negated || a->value != b->value || a->selector ||
        b->selector)
        return false;
    if (ptx_has_items(a)) {
        for (uint32_t i = 0; i < a->count; i++)
            if (a->count != b->count || !match_operands(walk, &a->items[i], &b->items[i]))
                return false;
        return a->count == b->count;
    }
    switch (a->kind) {
    case PTX_REGISTER:
        if (a->reg != b->reg) VEC_PUSH(walk->slice->arena, &walk->own[0], a->reg);
        if (a->reg != b->reg) VEC_PUSH(walk->slice->arena, &walk->own[1], b->reg);
        return pair_up(walk, a->reg, b->reg);
    case PTX_VARIABLE:
        return is_of_call(walk, a->variable) && is_of_call(walk, b->variable)
                   ? pair_up(walk, a->variable, b->variable)
                   : a->variable == b->variable;
    case PTX_LABEL: return follow(walk, a->label->place, b->label->place), a->label->place != NULL;
    case PTX_FUNCTION: return a->function == b->function;
    case PTX_SPECIAL: return !strcmp(a->name, b->name);
    default: return true;
    }
}

// A call that is only counted may have any arguments.
static bool match_instructions(Walk *walk, const PtxInst *a, const PtxInst *b) {
    const Map *has = &walk->slice->has;
    if (!map_get_pointer(has, a) || !map_get_pointer(has, b))
        return !map_get_pointer(has, a) && !map_get_pointer(has, b) &&
               ptx_callee(a) == ptx_callee(b);
    bool is_alike = a->op == b->op && a->modifier_count == b->modifier_count &&
                    a->operand_count == b->operand_count &&
                    match_operands(walk, &a->guard, &b->guard);
    for (uint32_t i = 0; is_alike && i < a->modifier_count; i++)
        is_alike = !strcmp(a->modifiers[i], b->modifiers[i]);
    for (uint32_t i = 0; is_alike && i < a->operand_count; i++)
        is_alike = match_operands(walk, &a->operands[i], &b->operands[i]);
    return is_alike;
}

// Whether it compares integers in this way, only for the branch that follows it.
static bool tests_for_branch(const Walk *walk, const PtxInst *inst, const char *comparison) {
    if (inst->op != PTX_OP_SETP || inst->operand_count != 3 || inst->guard.kind != PTX_NONE ||
        !ptx_has_modifier(inst, comparison) || !ptx_type_is_integer(inst->types[0]) ||
        inst->operands[0].kind != PTX_REGISTER)
        return false;
    const Insts *readers = &walk->slice->uses.readers[inst->operands[0].reg->index];
    return readers->count == 1 && readers->items[0] == inst->next && inst->next->op == PTX_OP_BRA;
}

// The compiler may lay two copies of a loop out differently, so that one branches where the other
// goes on.
static bool are_opposite_branches(const Walk *walk, const PtxInst *a, const PtxInst *b) {
    return ((tests_for_branch(walk, a, "eq") && tests_for_branch(walk, b, "ne")) ||
            (tests_for_branch(walk, a, "ne") && tests_for_branch(walk, b, "eq"))) &&
           a->types[0] == b->types[0] && a->next->guard.negated == b->next->guard.negated;
}

static bool match_opposite_branches(Walk *walk, const PtxInst *a, const PtxInst *b) {
    follow(walk, a->next->operands[0].label->place, b->next->next);
    follow(walk, a->next->next, b->next->operands[0].label->place);
    return match_operands(walk, &a->operands[1], &b->operands[1]) &&
           match_operands(walk, &a->operands[2], &b->operands[2]);
}

static bool match_and_follow(Walk *walk, const PtxInst *a, const PtxInst *b) {
    if (are_opposite_branches(walk, a, b)) return match_opposite_branches(walk, a, b);
    if (a->op != PTX_OP_BRA || a->guard.kind != PTX_NONE) follow(walk, a->next, b->next);
    return match_instructions(walk, a, b);
}

static bool are_all_of_way(const Walk *walk, int way, const Insts *insts) {
    VEC_EACH (inst, insts)
        if (map_get_pointer(&walk->slice->has, *inst) &&
            !map_get_pointer(&walk->partners[way], *inst))
            return false;
    return true;
}

bool has_like_ways(const Slice *slice, const PtxInst *fork) {
    Walk walk = {.slice = slice};
    follow(&walk, fork->operands[0].label->place, fork->next);
    while (walk.work.count) {
        Pair pair = walk.work.items[--walk.work.count];
        const PtxInst *a = pair.of[0], *b = pair.of[1];
        if (a == b || (a && b && map_get_pointer(&walk.partners[0], a) == b)) continue;
        if (!a || !b || !pair_up(&walk, a, b) || !match_and_follow(&walk, a, b)) return false;
    }
    for (int way = 0; way < 2; way++)
        VEC_EACH (reg, &walk.own[way])
            if (!are_all_of_way(&walk, way, &slice->uses.writers[(*reg)->index]) ||
                !are_all_of_way(&walk, way, &slice->uses.readers[(*reg)->index]))
                return false;
    return !walk.is_lost;
}
