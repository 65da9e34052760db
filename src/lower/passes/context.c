// Points a body at its virtual block. A twin's special registers, parameters and shared memory all
// come from its team; a batch form's place in its grid and its parameters come from its record, as
// do a task's parameters. Must follow the passes that look at these.
#include <string.h>

#include "lower/passes/passes.h"

enum { ASSERTING_FUNCTION = 3, ASSERTION_ARGUMENTS = 5 }; // of __assertfail

typedef struct Context {
    const Kernel *kernel;
    Builder builder;
    const char *form; // in the names of the scheduler's functions, as in brood_twin_tid_x
    uint32_t *parameter_offsets;
    PtxLabel *assertion; // where all that fail go, with their arguments in these
    PtxOperand failed[ASSERTION_ARGUMENTS];
} Context;

// What the scheduler has no function for is right as it is.
static void replace_special(PtxOperand *leaf, unsigned access, void *data) {
    (void)access;
    Context *context = data;
    Builder *builder = &context->builder;
    if (leaf->kind != PTX_SPECIAL) return;
    char *getter =
        arena_format(builder->program->arena, "brood_%s_%s", context->form, leaf->name + 1);
    char *dot = strchr(getter, '.');
    if (dot) *dot = '_';
    if (!ptx_find_function(builder->program->module, getter)) return;
    const PtxInst *inst = builder->before;
    *leaf = call_scheduler(builder, getter);
    if (inst->op == PTX_OP_MOV && ptx_type_size(inst->types[0]) == 2)
        *leaf = COMPUTE(builder, PTX_B16, "cvt.u16.u32", *leaf);
}

static PtxOperand name_asserting_thread(Context *context, PtxOperand function) {
    static const char *const names[] = {"%ctaid.x", "%ctaid.y", "%ctaid.z",
                                        "%tid.x",   "%tid.y",   "%tid.z"};
    Builder *builder = &context->builder;
    PtxOperand arguments[1 + COUNT_OF(names)] = {function};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        PtxOperand special = {.kind = PTX_SPECIAL, .name = names[i]};
        replace_special(&special, PTX_READ, context);
        arguments[1 + i] = COMPUTE(builder, PTX_B32, "mov.u32", special);
    }
    return call_scheduler_list(builder, "brood_asserting_function", arguments, COUNT_OF(arguments));
}

// Naming the thread takes much code, and a library may have thousands of assertions. So all end at
// the body's first. No other call may stand among the stores of a call's arguments.
static void replace_assertion(Context *context, PtxInst *call) {
    Builder *builder = &context->builder;
    PtxFunction *function = builder->body->function;
    PtxInst *stores[ASSERTION_ARGUMENTS];
    if (call->operands[2].count != ASSERTION_ARGUMENTS) return;
    for (uint32_t i = 0; i < ASSERTION_ARGUMENTS; i++)
        if (!(stores[i] = argument_store(call, i, 0))) return;
    unguard(builder, call);
    for (uint32_t i = 0; i < ASSERTION_ARGUMENTS; i++) {
        uint32_t bytes = ptx_type_size(stores[i]->types[0]);
        if (!context->assertion) context->failed[i] = temporary(builder, bits_type(bytes));
        EMIT(builder, sized(builder, "mov.b%u", bytes), context->failed[i], stores[i]->operands[1]);
        stores[i]->operands[1] = context->failed[i];
        ptx_remove(function, stores[i]);
    }
    if (context->assertion) {
        jump_if(builder, NO_OPERAND, context->assertion);
        ptx_remove(function, call);
        return;
    }
    place_label(builder, context->assertion = new_label(builder));
    stores[ASSERTING_FUNCTION]->operands[1] =
        name_asserting_thread(context, context->failed[ASSERTING_FUNCTION]);
    for (uint32_t i = 0; i < ASSERTION_ARGUMENTS; i++) emit_inst(builder, stores[i]);
    Builder after = builder_at(builder->program, builder->body, call->next);
    emit_list(&after, "trap", NULL, 0);
}

static PtxVariable *named_variable(const PtxInst *inst, PtxSpace space) {
    for (uint32_t i = 0; i < inst->operand_count; i++) {
        const PtxOperand *operand = &inst->operands[i];
        PtxVariable *variable =
            operand->kind == PTX_VARIABLE ? operand->variable : addressed_variable(operand);
        if (variable && variable->space == space) return variable;
    }
    return NULL;
}

// Most of a twin's come from the team's copy. Whatever goes by address uses the record itself.
static void replace_parameter(Context *context, PtxInst *inst, Virtual form) {
    bool is_twin = form == AS_TWIN;
    Builder *builder = &context->builder;
    const Kernel *kernel = context->kernel;
    PtxVariable *variable = named_variable(inst, PTX_PARAM);
    if (!variable) {
        if (inst->space == PTX_PARAM) change_space(builder->program, inst, "global");
        return;
    }
    for (size_t i = 0; i < kernel->function->parameters.count; i++) {
        if (kernel->function->parameters.items[i] != variable) continue;
        uint32_t offset = context->parameter_offsets[i];
        if (form == AS_TASK && inst->op == PTX_OP_LD) {
            access_task_record(builder, kernel, inst, offset + inst->operands[1].value);
            return;
        }
        bool is_copied = is_twin && inst->op == PTX_OP_LD &&
                         offset + variable->size <= BROOD_COPIED_ARGUMENTS &&
                         kernel->argument_alignment <= 16;
        rebase_variable(builder, inst, variable,
                        call_scheduler(builder, is_copied ? "brood_copied_arguments"
                                                : is_twin ? "brood_twin_arguments"
                                                          : "brood_batch_arguments"),
                        offset);
        change_space(builder->program, inst,
                     is_copied ? (kernel->is_cramped ? "volatile.shared" : "shared")
                     : form == AS_BATCH && inst->op == PTX_OP_LD ? "global.nc"
                                                                 : "global");
    }
}

static void replace_shared(Context *context, PtxInst *inst) {
    Builder *builder = &context->builder;
    bool by_offset = context->kernel->uses_shared_offsets;
    PtxVariable *variable = named_variable(inst, PTX_SHARED);
    VEC_EACH (shared, &context->kernel->shared)
        if (shared->variable == variable)
            rebase_variable(builder, inst, variable,
                            by_offset ? integer(0) : call_scheduler(builder, "brood_shared_base"),
                            shared->offset);
    if (!by_offset || !inst->ptx_line || inst->space != PTX_SHARED) return;

    // The block may resume in another slice, so it holds offsets, and each access adds the base.
    PtxOperand *place = &inst->operands[inst->operands[0].kind != PTX_ADDRESS].items[0];
    if (place->kind == PTX_REGISTER && ptx_type_size(place->reg->type) == 8)
        *place = COMPUTE(builder, PTX_B32, "cvt.u32.u64", *place);
    *place =
        COMPUTE(builder, PTX_B32, "add.s32", call_scheduler(builder, "brood_shared_base"), *place);
}

// Data may change between the grids that one worker runs.
static void drop_read_only_promise(Program *program, PtxInst *inst) {
    if (inst->op == PTX_OP_LD) ptx_remove_modifier(program->module, inst, "nc");
    if (inst->op != PTX_OP_LDU) return;
    Text spelling = {.arena = program->arena};
    text_append(&spelling, "ld");
    for (uint32_t i = 0; i < inst->modifier_count; i++)
        text_format(&spelling, ".%s", inst->modifiers[i]);
    ptx_respell(program->module, inst, spelling.bytes);
}

static const char *const FORMS[] = {[AS_TWIN] = "twin",
                                    [AS_BATCH] = "batch",
                                    [AS_GRID] = "grid",
                                    [AS_TASK] = "lane",
                                    [AS_HELD] = "lane"};

void virtualise(Program *program, const Kernel *kernel, Body *body, Virtual form) {
    Context context = {.kernel = kernel,
                       .form = FORMS[form],
                       .parameter_offsets = ARENA_ARRAY(program->arena, uint32_t,
                                                        kernel->function->parameters.count + 1)};
    ptx_parameter_layout(kernel->function, context.parameter_offsets);
    PTX_EACH (inst, body->function) {
        context.builder = builder_at(program, body, inst);
        if (inst->ptx_line) ptx_visit_operands(inst, replace_special, &context);
        if (form == AS_GRID) continue;
        if (inst->ptx_line && is_assertion(ptx_callee(inst))) {
            replace_assertion(&context, inst);
            continue;
        }
        if (form == AS_TWIN) replace_shared(&context, inst);
        if (form != AS_BATCH) drop_read_only_promise(program, inst);
        if (form != AS_HELD) replace_parameter(&context, inst, form);
    }
    dissolve_parameters(program, body);
}

static void finish_body(Program *program, const Kernel *kernel, Body *body, Virtual form) {
    virtualise(program, kernel, body, form);
    assign_slots(program, body, 0, BROOD_THREAD_SLOTS);
    answer_facts(program, kernel->graph, kernel, body);
}

void virtualise_twins(Program *program) {
    VEC_EACH (member, &program->lowered) {
        Kernel *kernel = *member;
        if (kernel->has_twin) finish_body(program, kernel, &kernel->twin, AS_TWIN);
        if (kernel->is_task) finish_body(program, kernel, &kernel->task, AS_TASK);
    }
}
