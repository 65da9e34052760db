#include "lower/passes/recursion.h"

#include "lower/analysis/values.h"

uint32_t place_variables(Arena *arena, Map *offsets, const PtxVariables *variables, PtxSpace space,
                         uint32_t end) {
    VEC_EACH (variable, variables) {
        if ((*variable)->space != space) continue;
        uint32_t *offset = ARENA_NEW(arena, uint32_t);
        *offset = align_up(end, space == PTX_PARAM ? larger((*variable)->alignment, 8)
                                                   : (*variable)->alignment);
        map_put_pointer(arena, offsets, *variable, offset);
        end = *offset + (uint32_t)(*variable)->size;
    }
    return end;
}

uint32_t move_live_registers(Copy *copy, const Instance *instance, const PtxInst *call,
                             RegisterMove *move) {
    PtxOperand top = copy ? get_slot(copy->builder, BROOD_SLOT_STACK_TOP) : NO_OPERAND;
    PtxRegisters live =
        call->next ? ptx_live_before(instance->liveness, call->next) : (PtxRegisters){0};
    uint32_t end = instance->saved_offset;
    VEC_EACH (reg, &live) {
        end = align_up(end, spilled_size(*reg));
        if (copy)
            move(copy->builder, copied_register(copy, *reg), top,
                 (int64_t)end - instance->frame_bytes);
        end += spilled_size(*reg);
    }
    return end;
}

typedef struct Mention {
    const PtxVariable *variable;
    bool is_found;
} Mention;

static void find_mention(PtxOperand *leaf, unsigned access, void *context) {
    (void)access;
    Mention *mention = context;
    mention->is_found |= leaf->kind == PTX_VARIABLE && leaf->variable == mention->variable;
}

// Whether a parameter or a result must keep its value across a call, or has its address taken.
static bool needs_frame(Arena *arena, PtxFunction *function, const PtxVariable *variable,
                        bool is_result) {
    Insts calls = {0}, accesses = {0};
    Mention otherwise = {variable, false};
    PTX_EACH (inst, function) {
        if (inst->op == PTX_OP_CALL) VEC_PUSH(arena, &calls, inst);
        if (accessed_parameter(inst) == variable) VEC_PUSH(arena, &accesses, inst);
        else ptx_visit_operands(inst, find_mention, &otherwise);
    }
    return otherwise.is_found || (is_result ? leads_to(arena, &accesses, &calls, &(Insts){0})
                                            : leads_to(arena, &calls, &accesses, &(Insts){0}));
}

// The others are passed as ptxas would, in registers, so that a frame is not much larger than its.
static uint32_t place_passed(Builder *builder, Instance *instance, bool are_results, uint32_t end) {
    Program *program = builder->program;
    PtxFunction *function = instance->function;
    PtxVariables framed = {0};
    VEC_EACH (variable, are_results ? &function->results : &function->parameters) {
        if (needs_frame(program->arena, function, *variable, are_results))
            VEC_PUSH(program->arena, &framed, *variable);
        else
            map_put_pointer(program->arena, &instance->passed, *variable,
                            ptx_add_variable(program->module, builder->body->function, *variable));
    }
    return place_variables(program->arena, &instance->offsets, &framed, PTX_PARAM, end);
}

PtxOperand save_stack(Builder *builder) {
    PtxOperand mark = temporary(builder, PTX_B64);
    EMIT(builder, "stacksave.u64", mark);
    return mark;
}

Instance *new_instance(Builder *builder, PtxFunction *function) {
    Arena *arena = builder->program->arena;
    Instance *instance = ARENA_NEW(arena, Instance);
    instance->function = function;
    instance->entry = new_label(builder);
    instance->on_return = new_label(builder);
    instance->liveness = ptx_liveness(ptx_flow(arena, function));
    uint32_t end = sizeof(uint32_t);
    if (allocates_on_stack(function)) {
        instance->mark_offset = align_up(end, sizeof(uint64_t));
        end = instance->mark_offset + sizeof(uint64_t);
    }
    end = place_passed(builder, instance, false, end);
    end = place_passed(builder, instance, true, end);
    end = instance->saved_offset =
        place_variables(arena, &instance->offsets, &function->variables, PTX_LOCAL, end);
    PTX_EACH (inst, function)
        if (inst->op == PTX_OP_CALL)
            end = larger(end, move_live_registers(NULL, instance, inst, NULL));
    instance->frame_bytes = align_up(end, FRAME_ALIGNMENT);
    return instance;
}

int64_t frame_offset(const Instance *instance, const PtxVariable *variable) {
    return (int64_t) * (const uint32_t *)map_get_pointer(&instance->offsets, variable) -
           instance->frame_bytes;
}

static PtxOperand move_stack_top(Builder *builder, int64_t bytes) {
    PtxOperand top = COMPUTE(builder, PTX_B64, "add.s64", get_slot(builder, BROOD_SLOT_STACK_TOP),
                             integer(bytes));
    set_slot(builder, BROOD_SLOT_STACK_TOP, top);
    return top;
}

static void pass_argument(Builder *builder, const Instance *callee, const PtxVariable *parameter,
                          PtxOperand argument, PtxOperand top) {
    PtxVariable *passed = map_get_pointer(&callee->passed, parameter);
    copy_bytes(builder, argument.variable, passed ? "st.param.b%u" : "st.local.b%u",
               passed ? of_variable(passed) : top, passed ? 0 : frame_offset(callee, parameter),
               "ld.param.b%u", argument, 0);
}

static void take_result(Builder *builder, const Instance *callee, const PtxVariable *result,
                        PtxOperand to, PtxOperand top) {
    PtxVariable *passed = map_get_pointer(&callee->passed, result);
    copy_bytes(builder, to.variable, "st.param.b%u", to, 0,
               passed ? "ld.param.b%u" : "ld.local.b%u", passed ? of_variable(passed) : top,
               passed ? 0 : frame_offset(callee, result));
}

static PtxOperand place_of_mark(Builder *builder, const Instance *instance, PtxOperand top) {
    return address(builder, top, (int64_t)instance->mark_offset - instance->frame_bytes);
}

void jump_to_instance(Builder *builder, Instance *callee, const PtxInst *call) {
    const PtxOperand *results = &call->operands[0], *arguments = &call->operands[2];
    PtxOperand top = move_stack_top(builder, callee->frame_bytes);
    call_scheduler(builder, "brood_check_stack");
    for (uint32_t i = 0; i < arguments->count; i++)
        pass_argument(builder, callee, callee->function->parameters.items[i], arguments->items[i],
                      top);
    EMIT(builder, "st.local.b32", address(builder, top, -(int64_t)callee->frame_bytes),
         integer((int64_t)callee->return_sites.count));
    if (callee->mark_offset)
        EMIT(builder, "st.local.b64", place_of_mark(builder, callee, top), save_stack(builder));
    jump_if(builder, NO_OPERAND, callee->entry);

    PtxLabel *site = new_label(builder);
    VEC_PUSH(builder->program->arena, &callee->return_sites, site);
    place_label(builder, site);
    top = get_slot(builder, BROOD_SLOT_STACK_TOP);
    for (uint32_t i = 0; i < results->count; i++)
        take_result(builder, callee, callee->function->results.items[i], results->items[i], top);
    if (callee->mark_offset)
        EMIT(builder, "stackrestore.u64",
             COMPUTE(builder, PTX_B64, "ld.local.b64", place_of_mark(builder, callee, top)));
    move_stack_top(builder, -(int64_t)callee->frame_bytes);
}

void emit_returns(Builder *builder, const Instance *instance) {
    place_label(builder, instance->on_return);
    PtxOperand index = COMPUTE(
        builder, PTX_B32, "ld.local.b32",
        address(builder, get_slot(builder, BROOD_SLOT_STACK_TOP), -(int64_t)instance->frame_bytes));
    for (size_t i = 1; i < instance->return_sites.count; i++)
        jump_if_equal(builder, index, (int64_t)i, instance->return_sites.items[i]);
    jump_if(builder, NO_OPERAND, instance->return_sites.items[0]);
}

static void bind_passed(Copy *copy, const Instance *instance, const PtxVariables *variables) {
    VEC_EACH (variable, variables) {
        PtxVariable *passed = map_get_pointer(&instance->passed, *variable);
        if (passed) bind_variable(copy, *variable, passed);
    }
}

Copy start_instance(Builder *builder, const Instance *instance) {
    Copy copy = start_copy(builder, instance->function);
    copy.on_return = instance->on_return;
    bind_passed(&copy, instance, &instance->function->parameters);
    bind_passed(&copy, instance, &instance->function->results);
    return copy;
}
