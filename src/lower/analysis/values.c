// Where registers are written and read, and the constants that follow from that.
#include "lower/analysis/values.h"

#include <string.h>

#include "lower/analysis/calls.h"
#include "lower/ir/build.h"

enum { MAX_STEPS = 256 };

typedef struct Search {
    Arena *arena;
    Uses uses;
    PtxInst *inst;
} Search;

static void note_use(PtxOperand *leaf, unsigned access, void *context) {
    Search *search = context;
    if (leaf->kind != PTX_REGISTER) return;
    if (access & PTX_WRITTEN)
        VEC_PUSH(search->arena, &search->uses.writers[leaf->reg->index], search->inst);
    if (access & PTX_READ)
        VEC_PUSH(search->arena, &search->uses.readers[leaf->reg->index], search->inst);
}

Uses find_uses(Arena *arena, const PtxFunction *function) {
    size_t count = function->registers.count + 1;
    Search search = {
        arena, {ARENA_ARRAY(arena, Insts, count), ARENA_ARRAY(arena, Insts, count)}, NULL};
    PTX_EACH (inst, function) ptx_visit_operands(search.inst = inst, note_use, &search);
    return search.uses;
}

const PtxInst *only_writer(const Uses *uses, const PtxOperand *operand) {
    if (operand->kind != PTX_REGISTER) return NULL;
    const Insts *writers = &uses->writers[operand->reg->index];
    const PtxInst *inst = writers->count == 1 ? writers->items[0] : NULL;
    bool is_plain = inst && inst->op != PTX_OP_UNKNOWN && inst->guard.kind == PTX_NONE &&
                    inst->operands[0].kind == PTX_REGISTER;
    return is_plain ? inst : NULL;
}

static bool add_value(Values *values, PtxOperand value) {
    for (uint32_t i = 0; i < values->count; i++) {
        const PtxOperand *known = &values->items[i];
        if (known->kind == value.kind &&
            (value.kind == PTX_INTEGER ? known->value == value.value
                                       : known->function == value.function))
            return true;
    }
    if (values->count == MAX_VALUES) return false;
    values->items[values->count++] = value;
    return true;
}

// nvcc keeps a constant temporary of an inline function, such as dim3(16, 16), in a variable that
// it names FUNCTION$NUMBER. No program can name that to change it.
static bool is_constant_temporary(const PtxVariable *variable) {
    const char *number = variable->name ? strrchr(variable->name, '$') : NULL;
    return number && variable->linkage == PTX_WEAK && starts_with(variable->name, "_Z") &&
           !number[1 + strspn(number + 1, "0123456789")] && variable->initial &&
           !variable->relocations.count;
}

// The word that `inst` loads from such a temporary, or no operand.
static PtxOperand loaded_constant(const PtxInst *inst) {
    bool loads_word = inst->op == PTX_OP_LD && inst->operands[0].kind == PTX_REGISTER &&
                      inst->types[0] == PTX_U32;
    const PtxVariable *variable = loads_word ? addressed_variable(&inst->operands[1]) : NULL;
    uint32_t word;
    if (!variable || !is_constant_temporary(variable) || inst->operands[1].value < 0 ||
        (uint64_t)inst->operands[1].value + sizeof word > variable->size)
        return NO_OPERAND;
    memcpy(&word, variable->initial + inst->operands[1].value, sizeof word);
    return integer(word);
}

static bool collect(const Uses *uses, PtxOperand operand, Values *values, uint32_t *steps) {
    if (operand.kind == PTX_INTEGER || operand.kind == PTX_FUNCTION)
        return add_value(values, operand);
    if (operand.kind != PTX_REGISTER || operand.negated || ++*steps > MAX_STEPS) return false;
    const Insts *writers = &uses->writers[operand.reg->index];
    VEC_EACH (writer, writers) {
        const PtxInst *inst = *writer;
        bool copies = inst->op == PTX_OP_MOV || inst->op == PTX_OP_SELP;
        if (inst->operands[0].kind != PTX_REGISTER ||
            !collect(uses, copies ? inst->operands[1] : loaded_constant(inst), values, steps))
            return false;
        if (inst->op == PTX_OP_SELP && !collect(uses, inst->operands[2], values, steps))
            return false;
    }
    return writers->count > 0;
}

Values values_of(const Uses *uses, PtxOperand operand) {
    Values values = {0};
    uint32_t steps = 0;
    values.is_known = collect(uses, operand, &values, &steps);
    return values;
}

PtxInst *argument_store(const PtxInst *call, uint32_t index, uint32_t offset) {
    for (PtxInst *inst = call->previous; inst && inst->op != PTX_OP_CALL; inst = inst->previous)
        if (accessed_parameter(inst) == call->operands[2].items[index].variable &&
            inst->operands[0].value == offset)
            return inst;
    return NULL;
}

PtxInst *start_of_call(PtxInst *call) {
    PtxInst *first = call;
    while (first->previous && first->previous->op == PTX_OP_ST &&
           accessed_parameter(first->previous))
        first = first->previous;
    return first;
}

PtxInst *call_taking(const PtxInst *inst, uint32_t index) {
    const PtxVariable *parameter = inst->op == PTX_OP_ST ? accessed_parameter(inst) : NULL;
    PtxInst *call = inst->next;
    while (parameter && call && call->op != PTX_OP_CALL) call = call->next;
    if (!parameter || !call || index >= call->operands[2].count) return NULL;
    return call->operands[2].items[index].variable == parameter ? call : NULL;
}

Values argument_values(const Uses *uses, const PtxInst *call, uint32_t index, uint32_t offset) {
    const PtxOperand *arguments = &call->operands[2];
    if (index >= arguments->count) return (Values){0};
    if (arguments->items[index].kind != PTX_VARIABLE)
        return values_of(uses, arguments->items[index]);
    const PtxInst *store = argument_store(call, index, offset);
    return store && ptx_type_size(store->types[0]) >= 4 ? values_of(uses, store->operands[1])
                                                        : (Values){0};
}

static int64_t only_integer(const Values *values) {
    bool is_one = values->is_known && values->count == 1 && values->items[0].kind == PTX_INTEGER;
    return is_one && values->items[0].value >= 0 ? values->items[0].value : -1;
}

int64_t integer_of(const Uses *uses, PtxOperand operand) {
    Values values = values_of(uses, operand);
    return only_integer(&values);
}

int64_t integer_argument(const Uses *uses, const PtxInst *call, uint32_t index, uint32_t offset) {
    Values values = argument_values(uses, call, index, offset);
    return only_integer(&values);
}

PtxInst *call_giving(const PtxInst *inst) {
    const PtxVariable *result = inst->op == PTX_OP_LD ? accessed_parameter(inst) : NULL;
    PtxInst *call = result ? inst->previous : NULL;
    while (call && call->op != PTX_OP_CALL) call = call->previous;
    const PtxOperand *results = call ? &call->operands[0] : NULL;
    return results && results->count && results->items[0].variable == result ? call : NULL;
}

PtxInst *opening_of(const Uses *uses, const PtxInst *launch) {
    const PtxInst *inst = argument_store(launch, 0, 0);
    for (int steps = 0; inst && inst->op != PTX_OP_LD; steps++) {
        const PtxOperand *source = &inst->operands[1];
        if (source->kind != PTX_REGISTER || uses->writers[source->reg->index].count != 1 ||
            (steps && inst->op != PTX_OP_MOV) || steps > MAX_VALUES)
            return NULL;
        inst = uses->writers[source->reg->index].items[0];
    }
    PtxInst *call = inst ? call_giving(inst) : NULL;
    return is_call_of(call, CALL_OPEN) ? call : NULL;
}

bool takes_parameter_address(const PtxInst *inst) {
    return inst->op != PTX_OP_CALL && inst->operand_count > 1 &&
           inst->operands[1].kind == PTX_VARIABLE && inst->operands[1].variable->space == PTX_PARAM;
}

bool tests_for_null(const PtxInst *inst, const PtxRegister *buffer) {
    return inst->op == PTX_OP_SETP && inst->operand_count == 3 && ptx_has_modifier(inst, "eq") &&
           is_register(&inst->operands[1], buffer) && inst->operands[2].kind == PTX_INTEGER &&
           !inst->operands[2].value;
}

bool follows_at_once(const PtxInst *opening, const PtxInst *launch) {
    const PtxInst *inst = opening ? opening->next : NULL;
    const PtxRegister *buffer = NULL, *is_null = NULL;
    for (; inst && inst != launch; inst = inst->next) {
        if (call_giving(inst) == opening) buffer = inst->operands[0].reg;
        if (tests_for_null(inst, buffer)) is_null = inst->operands[0].reg;
        if (inst->op == PTX_OP_BRA && is_register(&inst->guard, is_null) && !inst->guard.negated)
            continue;
        if (inst->op == PTX_OP_UNKNOWN || inst->op == PTX_OP_LABEL || is_synchronising_read(inst) ||
            ptx_effects(inst) & ~(uint32_t)(PTX_READS_MEMORY | PTX_WRITES_MEMORY))
            return false;
    }
    return inst != NULL;
}

bool all_launches_follow_at_once(Arena *arena, PtxFunction *function) {
    Uses uses = find_uses(arena, function);
    PTX_EACH (inst, function)
        if (runtime_call(inst) == CALL_LAUNCH && !follows_at_once(opening_of(&uses, inst), inst))
            return false;
    return true;
}

bool holds(const Insts *insts, const PtxInst *inst) {
    VEC_EACH (member, insts)
        if (*member == inst) return true;
    return false;
}

bool leads_to(Arena *arena, const Insts *starts, const Insts *goals, const Insts *stops) {
    Map seen = {0};
    Insts work = {0};
    VEC_EACH (start, starts) VEC_PUSH(arena, &work, (*start)->next);
    while (work.count)
        for (PtxInst *inst = work.items[--work.count]; inst && !holds(stops, inst);
             inst = inst->next) {
            if (holds(goals, inst)) return true;
            if (inst->op == PTX_OP_LABEL && map_get_pointer(&seen, inst)) break;
            if (inst->op == PTX_OP_LABEL) map_put_pointer(arena, &seen, inst, inst);
            if (inst->op == PTX_OP_BRA) VEC_PUSH(arena, &work, inst->operands[0].label->place);
            if (inst->op == PTX_OP_BRX)
                VEC_EACH (target, &inst->operands[1].label->targets)
                    VEC_PUSH(arena, &work, (*target)->place);
            bool leaves = inst->op == PTX_OP_BRA || inst->op == PTX_OP_RET;
            if (leaves && inst->guard.kind == PTX_NONE) break;
        }
    return false;
}
