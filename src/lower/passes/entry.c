#include "lower/passes/entry.h"

#include <stddef.h>
#include <string.h>

PtxVariable *add_parameter(Program *program, PtxFunction *function, PtxVariables *list,
                           const PtxVariable *model) {
    PtxVariable *parameter = arena_copy(program->arena, model, sizeof *model);
    parameter->owner = function;
    VEC_PUSH(program->arena, list, parameter);
    return parameter;
}

PtxFunction *start_entry(Entry *entry, Program *program, const char *name, const char *suffix,
                         const PtxFunction *like) {
    PtxFunction *function =
        ptx_add_function(program->module, arena_format(program->arena, "%s$%s", name, suffix));
    function->is_kernel = true;
    function->linkage = PTX_VISIBLE;
    for (size_t i = 0; like && i < like->parameters.count; i++)
        add_parameter(program, function, &function->parameters, like->parameters.items[i]);
    PtxVariable settings = {.name = "brood_settings",
                            .space = PTX_PARAM,
                            .type = PTX_B8,
                            .alignment = 8,
                            .size = sizeof(BroodSettings),
                            .is_array = true};
    *entry =
        (Entry){.body = {.function = function, .local_alignment = 4},
                .settings = add_parameter(program, function, &function->parameters, &settings)};
    entry->builder = builder_at(program, &entry->body, NULL);
    return function;
}

void add_kernel_body(Entry *entry, const Kernel *kernel, const Body *body) {
    Program *program = entry->builder.program;
    PtxFunction *function = entry->body.function;
    VEC_EACH (attribute, &kernel->function->attributes)
        VEC_PUSH(program->arena, &function->attributes, *attribute);
    Copy copy = start_copy(&entry->builder, body->function);
    for (size_t i = 0; i + 1 < function->parameters.count; i++)
        bind_variable(&copy, kernel->function->parameters.items[i], function->parameters.items[i]);
    VEC_EACH (shared, &kernel->shared)
        if (shared->variable->owner)
            bind_variable(&copy, shared->variable,
                          ptx_add_variable(program->module, function, shared->variable));
    copy_body(&copy);
    share_locals(&entry->body, body);
    entry->has_stack = kernel->traits & BROOD_RECURSES;
}

// The driver makes space for a kernel's own frame by itself, but for alloca only up to the limit.
// So a small stack is part of the frame, and the default limit need not be raised.
static void set_up_stack(Builder *head, PtxOperand locals, uint32_t offset) {
    PtxLabel *fits = new_label(head);
    PtxOperand base = COMPUTE(head, PTX_B64, "add.s64", locals, integer(offset));
    PtxOperand bytes =
        COMPUTE(head, PTX_B32, "brood_ask.setting", integer(offsetof(BroodSettings, stack_bytes)));
    jump_if(head, COMPUTE(head, PTX_PRED, "setp.le.u32", bytes, integer(BROOD_STATIC_STACK)), fits);
    EMIT(head, "alloca.u64", base, COMPUTE(head, PTX_B64, "cvt.u64.u32", bytes), integer(16));
    place_label(head, fits);
    set_slot(head, BROOD_SLOT_STACK_BASE, base);
}

void finish_entry(Entry *entry, Graph *graph, const Kernel *kernel) {
    Program *program = entry->builder.program;
    Body *body = &entry->body;
    emit_list(&entry->builder, "ret", NULL, 0);
    dissolve_parameters(program, body);
    uint32_t stack = entry->has_stack ? reserve_local(body, BROOD_STATIC_STACK, 16) : 0;
    if (graph) graph->local_bytes = larger(graph->local_bytes, body->local_bytes);
    Builder head = builder_at(program, body, body->function->first);
    PtxVariable locals = {.name = "brood_locals",
                          .space = PTX_LOCAL,
                          .type = PTX_B8,
                          .alignment = body->local_alignment,
                          .size = body->local_bytes,
                          .is_array = true};
    PtxOperand place = COMPUTE(
        &head, PTX_B64, "mov.u64",
        locals.size ? of_variable(ptx_add_variable(program->module, body->function, &locals))
                    : integer(0));
    set_slot(&head, BROOD_SLOT_LOCALS, place);
    if (entry->has_stack) set_up_stack(&head, place, stack);
    else set_slot(&head, BROOD_SLOT_STACK_BASE, place);
    assign_slots(program, body, 0, BROOD_SLOT_COUNT);
    answer_facts(program, graph, kernel, body);
    answer_settings(program, body, entry->settings);
    VEC_PUSH(program->arena, &program->entries, body->function);
    if (graph && entry->settings) VEC_PUSH(program->arena, &graph->entries, body->function);
}

void store_arguments(Builder *builder, const Kernel *kernel, const PtxFunction *from,
                     PtxOperand buffer) {
    size_t count = kernel->function->parameters.count;
    uint32_t *offsets = ARENA_ARRAY(builder->program->arena, uint32_t, count + 1);
    ptx_parameter_layout(kernel->function, offsets);
    for (size_t i = 0; i < count; i++) {
        PtxVariable *parameter = from->parameters.items[i];
        copy_bytes(builder, parameter, "st.b%u", buffer, offsets[i], "ld.param.b%u",
                   of_variable(parameter), 0);
    }
}

void add_attribute(Program *program, PtxFunction *function, const char *name, uint32_t value) {
    VEC_PUSH(program->arena, &function->attributes,
             (PtxAttribute){.name = name, .values = {value}, .value_count = 1});
}

void remove_attribute(PtxFunction *function, const char *name) {
    size_t kept = 0;
    VEC_EACH (attribute, &function->attributes)
        if (strcmp(attribute->name, name) != 0) function->attributes.items[kept++] = *attribute;
    function->attributes.count = kept;
}

bool has_bounds(const PtxFunction *kernel) {
    return ptx_find_attribute(kernel, "reqntid") || ptx_find_attribute(kernel, "maxntid") ||
           ptx_find_attribute(kernel, "maxnreg");
}

// An entry's own limit would override -maxrregcount, which is to hold for brood's entries too.
void limit_registers(Program *program) {
    uint32_t limit = program->options->register_limit;
    VEC_EACH (function, &program->entries)
        VEC_EACH (attribute, &(*function)->attributes)
            if (limit && !strcmp(attribute->name, "maxnreg") && attribute->values[0] > limit)
                attribute->values[0] = limit;
}
