// Makes one body of a kernel and every function that it calls and that needs rewriting, so that no
// later pass has to look across a call. Recursive functions become jumps; see recursion.h.
// Needs the summaries. Leaves the calls that make records, and the waits.
#include <string.h>

#include "lower/analysis/calls.h"
#include "lower/analysis/values.h"
#include "lower/passes/passes.h"
#include "lower/passes/recursion.h"

enum { MAX_INSTRUCTIONS = 2000000 };

typedef struct Cycle {
    uint32_t id;
    VEC(Instance *) instances;
} Cycle;

typedef struct Flattener {
    Program *program;
    Kernel *kernel;
    Builder builder;
    PtxLabel *on_exit;
    size_t instructions;
} Flattener;

// A function whose body is being emitted.
typedef struct Activation {
    Flattener *flattener;
    Copy copy;
    Map offsets;        // of its locals
    uint32_t local_end; // its callees' locals begin here
    Cycle *cycle;       // these two only if it is recursive
    Instance *instance;
} Activation;

static void emit_function(Activation *activation);

static void refuse(Flattener *flattener, const PtxInst *inst, const char *reason) {
    Kernel *kernel = flattener->kernel;
    if (!kernel->obstacle) kernel->obstacle = describe(flattener->program, kernel, inst, reason);
}

static uint32_t widest_local(const PtxFunction *function) {
    uint32_t alignment = 1;
    VEC_EACH (variable, &function->variables)
        if ((*variable)->space == PTX_LOCAL) alignment = larger(alignment, (*variable)->alignment);
    return alignment;
}

// Functions that are not active together share their local memory, as on a stack.
static Activation activate(Flattener *flattener, PtxFunction *function, uint32_t local_start) {
    Activation activation = {.flattener = flattener,
                             .copy = start_copy(&flattener->builder, function)};
    activation.local_end = place_variables(flattener->program->arena, &activation.offsets,
                                           &function->variables, PTX_LOCAL, local_start);
    Body *body = flattener->builder.body;
    body->local_bytes = larger(body->local_bytes, activation.local_end);
    body->local_alignment = larger(body->local_alignment, widest_local(function));
    return activation;
}

// ---- Recursion ----

static Instance *instance_for(Activation *caller, Cycle *cycle, PtxFunction *function) {
    VEC_EACH (known, &cycle->instances)
        if ((*known)->function == function) return *known;
    Flattener *flattener = caller->flattener;
    Arena *arena = flattener->program->arena;
    if (widest_local(function) > FRAME_ALIGNMENT)
        refuse(flattener, function->first,
               "has a recursive function with a local aligned to more than 16 bytes");
    Instance *instance = new_instance(&flattener->builder, function);
    VEC_PUSH(arena, &cycle->instances, instance);
    return instance;
}

static void enter_cycle(Activation *caller, PtxFunction *callee, const PtxInst *call) {
    Flattener *flattener = caller->flattener;
    Builder *builder = &flattener->builder;
    Cycle cycle = {.id = summary_of(flattener->program, callee)->cycle};
    PtxLabel *past = new_label(builder);
    flattener->kernel->traits |= BROOD_RECURSES;
    jump_to_instance(builder, instance_for(caller, &cycle, callee), call);
    jump_if(builder, NO_OPERAND, past);
    for (size_t i = 0; i < cycle.instances.count; i++) {
        Instance *instance = cycle.instances.items[i];
        Activation activation = {flattener,
                                 start_instance(builder, instance),
                                 instance->offsets,
                                 caller->local_end,
                                 &cycle,
                                 instance};
        place_label(builder, instance->entry);
        emit_function(&activation);
        jump_if(builder, NO_OPERAND, instance->on_return);
    }
    VEC_EACH (instance, &cycle.instances) emit_returns(builder, *instance);
    place_label(builder, past);
}

// ---- Calls ----

static bool passes_in_memory(const PtxInst *call, const PtxFunction *callee) {
    if (call->operands[0].count != callee->results.count ||
        call->operands[2].count != callee->parameters.count)
        return false;
    for (uint32_t list = 0; list <= 2; list += 2)
        for (uint32_t i = 0; i < call->operands[list].count; i++)
            if (call->operands[list].items[i].kind != PTX_VARIABLE) return false;
    return true;
}

static bool is_variadic(const PtxFunction *function) {
    const PtxVariables *parameters = &function->parameters;
    return parameters->count && !parameters->items[parameters->count - 1]->size;
}

static void inline_call(const Activation *caller, PtxFunction *callee, const PtxInst *call) {
    Builder *builder = &caller->flattener->builder;
    Activation activation = activate(caller->flattener, callee, caller->local_end);
    activation.copy.on_return = new_label(builder);
    bind_call(&activation.copy, call);
    PtxOperand mark = allocates_on_stack(callee) ? save_stack(builder) : NO_OPERAND;
    emit_function(&activation);
    place_label(builder, activation.copy.on_return);
    if (mark.kind != PTX_NONE) EMIT(builder, "stackrestore.u64", mark);
}

// `call` is the copy of `original`, and is left out of the body.
static void expand_call(Activation *caller, PtxFunction *callee, const PtxInst *call,
                        const PtxInst *original) {
    Flattener *flattener = caller->flattener;
    uint32_t cycle = summary_of(flattener->program, callee)->cycle;
    if (!passes_in_memory(call, callee)) {
        refuse(flattener, original, "calls a function with arguments in registers");
    } else if (flattener->instructions > MAX_INSTRUCTIONS) {
        refuse(flattener, original, "is too large with its calls inlined");
    } else if (cycle && is_variadic(callee)) {
        refuse(flattener, original, "calls a variadic function that is recursive");
    } else if (caller->cycle && cycle == caller->cycle->id) {
        Instance *instance = instance_for(caller, caller->cycle, callee);
        move_live_registers(&caller->copy, caller->instance, original, spill);
        jump_to_instance(&flattener->builder, instance, call);
        move_live_registers(&caller->copy, caller->instance, original, reload);
    } else if (cycle) {
        enter_cycle(caller, callee, call);
    } else {
        inline_call(caller, callee, call);
    }
}

// Gives one list of a call variables of its own, and returns the old ones.
static PtxOperand *renew_variables(Builder *builder, PtxOperand *list) {
    PtxOperand *old = arena_copy(builder->program->arena, list->items, list->count * sizeof *old);
    for (uint32_t i = 0; i < list->count; i++)
        list->items[i].variable =
            ptx_add_variable(builder->program->module, builder->body->function, old[i].variable);
    return old;
}

static void copy_variables(Builder *builder, const PtxOperand *to, const PtxOperand *from,
                           uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        copy_bytes(builder, to[i].variable, "st.param.b%u", to[i], 0, "ld.param.b%u", from[i], 0);
}

// Tests the pointer against each function that has to be inlined, and calls it if it is none.
static void expand_indirect_call(Activation *caller, PtxInst *call, const PtxInst *original) {
    Builder *builder = &caller->flattener->builder;
    PtxLabel *past = NULL;
    Functions callees = possible_callees(builder->program, original);
    VEC_EACH (addressed, &callees) {
        PtxFunction *callee = (*addressed)->alias ? (*addressed)->alias : *addressed;
        if (!callee->is_defined || !summary_of(builder->program, callee)->is_bound) continue;
        PtxLabel *other = new_label(builder);
        PtxOperand target = COMPUTE(builder, PTX_B64, "mov.u64",
                                    (PtxOperand){.kind = PTX_FUNCTION, .function = *addressed});
        jump_if(builder, COMPUTE(builder, PTX_PRED, "setp.ne.b64", call->operands[1], target),
                other);
        expand_call(caller, callee, call, original);
        if (!past) past = new_label(builder);
        jump_if(builder, NO_OPERAND, past);
        place_label(builder, other);
    }
    if (!past) {
        emit_inst(builder, call);
        return;
    }
    ptx_remove_modifier(builder->program->module, call, "uni");
    PtxOperand *results = renew_variables(builder, &call->operands[0]);
    PtxOperand *arguments = renew_variables(builder, &call->operands[2]);
    copy_variables(builder, call->operands[2].items, arguments, call->operands[2].count);
    emit_inst(builder, call);
    copy_variables(builder, results, call->operands[0].items, call->operands[0].count);
    place_label(builder, past);
}

// In a _ptsz call, stream 0 is the thread's own.
static void use_per_thread_stream(Builder *builder, const PtxInst *call) {
    const PtxOperand *arguments = &call->operands[2];
    uint32_t index = runtime_row(runtime_call(call))->stream - 1;
    PtxInst *store = builder->body->function->last;
    while (accessed_parameter(store) != arguments->items[index].variable) store = store->previous;
    Builder before = builder_at(builder->program, builder->body, store);
    PtxOperand *stream = &store->operands[1];

    if (stream->kind == PTX_INTEGER)
        stream->value = stream->value ? stream->value : STREAM_PER_THREAD;
    else
        *stream = COMPUTE(&before, PTX_B64, "selp.b64", integer(STREAM_PER_THREAD), *stream,
                          COMPUTE(&before, PTX_PRED, "setp.eq.b64", *stream, integer(0)));
}

// The host reads only these from the driver, which takes a millisecond over some of the others.
static void note_attributes(Program *program, const PtxFunction *function, const PtxInst *call) {
    Uses uses = find_uses(program->arena, function);
    Values asked = argument_values(&uses, call, 1, 0);
    if (!asked.is_known) memset(program->asked_attributes, true, sizeof program->asked_attributes);
    for (uint32_t i = 0; asked.is_known && i < asked.count; i++)
        if ((uint32_t)asked.items[i].value < BROOD_ATTRIBUTES)
            program->asked_attributes[(uint32_t)asked.items[i].value] = true;
}

static void emit_call(Activation *caller, PtxInst *call, const PtxInst *original) {
    Builder *builder = &caller->flattener->builder;
    Program *program = builder->program;
    PtxFunction *callee = ptx_callee(call);
    PtxLabel *past = call->guard.kind == PTX_NONE ? NULL : new_label(builder);
    if (past) jump_if(builder, negated(call->guard), past);
    call->guard = NO_OPERAND;
    const RuntimeRow *row = runtime_row(runtime_call(call));
    if (callee && row->stream && ends_with(callee->name, "_ptsz"))
        use_per_thread_stream(builder, call);
    caller->flattener->kernel->asks_about_device |= row->handling == HANDLING_QUERY;
    caller->flattener->kernel->asks_about_limits |= runtime_call(call) == CALL_LIMIT;
    if (runtime_call(call) == CALL_ATTRIBUTE)
        note_attributes(program, caller->copy.source, original);
    if (runtime_body(program, callee)) callee = runtime_body(program, callee);

    if (!callee) expand_indirect_call(caller, call, original);
    else if (callee->is_defined && summary_of(program, callee)->is_bound)
        expand_call(caller, callee, call, original);
    else emit_inst(builder, call);
    if (past) place_label(builder, past);
}

// ---- Bodies ----

// The variable that the instruction names and that has a place in local memory, or NULL.
static PtxVariable *placed_variable(const Activation *activation, const PtxInst *inst) {
    for (uint32_t i = 0; i < inst->operand_count; i++) {
        const PtxOperand *operand = &inst->operands[i];
        PtxVariable *variable =
            operand->kind == PTX_VARIABLE ? operand->variable : addressed_variable(operand);
        if (variable && map_get_pointer(&activation->offsets, variable)) return variable;
    }
    return NULL;
}

static void emit_plain(Activation *activation, const PtxInst *original) {
    Builder *builder = &activation->flattener->builder;
    PtxVariable *variable = placed_variable(activation, original);
    if (variable) bind_variable(&activation->copy, variable, variable);
    PtxInst *inst = copied_inst(&activation->copy, original);
    if (variable && activation->instance) {
        rebase_variable(builder, inst, variable, get_slot(builder, BROOD_SLOT_STACK_TOP),
                        frame_offset(activation->instance, variable));
    } else if (variable) {
        const uint32_t *offset = map_get_pointer(&activation->offsets, variable);
        rebase_variable(builder, inst, variable, get_slot(builder, BROOD_SLOT_LOCALS), *offset);
    }
    // A function's parameter lies in local memory once its address is taken.
    bool is_through_register =
        (inst->op == PTX_OP_LD || inst->op == PTX_OP_ST) && !accessed_parameter(inst);
    if (inst->space == PTX_PARAM && is_through_register && !activation->copy.source->is_kernel)
        change_space(builder->program, inst, "local");
    emit_inst(builder, inst);
}

static void emit_function(Activation *activation) {
    Flattener *flattener = activation->flattener;
    Builder *builder = &flattener->builder;
    const PtxLocation *caller_location = builder->location;
    PTX_EACH (inst, activation->copy.source) {
        flattener->instructions++;
        if (inst->location) builder->location = inst->location;
        if (inst->op == PTX_OP_CALL)
            emit_call(activation, copied_inst(&activation->copy, inst), inst);
        else if (inst->op == PTX_OP_EXIT)
            jump_if(builder, copied_inst(&activation->copy, inst)->guard, flattener->on_exit);
        else emit_plain(activation, inst);
    }
    builder->location = caller_location;
}

static void flatten_kernel(Program *program, Kernel *kernel) {
    kernel->flat = new_body(program);
    Flattener flattener = {program, kernel, builder_at(program, &kernel->flat, NULL), NULL, 0};
    flattener.on_exit = new_label(&flattener.builder);
    Activation activation = activate(&flattener, kernel->function, 0);
    activation.copy.on_return = flattener.on_exit;
    VEC_EACH (parameter, &kernel->function->parameters)
        bind_variable(&activation.copy, *parameter, *parameter);
    emit_function(&activation);
    place_label(&flattener.builder, flattener.on_exit);
    dissolve_parameters(program, &kernel->flat);
}

static void note_kernel(PtxOperand *leaf, unsigned access, void *program) {
    (void)access;
    if (leaf->kind == PTX_FUNCTION && leaf->function->is_kernel)
        kernel_for(program, leaf->function);
}

void flatten_kernels(Program *program) {
    find_addressed_functions(program);
    VEC_EACH (function, &program->originals)
        if ((*function)->is_kernel && summary_of(program, *function)->starts_graph)
            kernel_for(program, *function);
    VEC_EACH (function, &program->addressed)
        if ((*function)->is_kernel) kernel_for(program, *function);
    // The list grows by the scheduler's own kernel for copies.
    for (size_t i = 0; i < program->kernels.count; i++) {
        Kernel *kernel = program->kernels.items[i];
        flatten_kernel(program, kernel);
        PTX_EACH (inst, kernel->flat.function) ptx_visit_operands(inst, note_kernel, program);
    }
}
