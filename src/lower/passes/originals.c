// Sees to it that every kernel is right under its own name, however the host reaches it. Most stay
// as the user wrote them, and launch through NVIDIA's runtime. In a graph that needs brood, those
// that launch become starters; see the scheduler's starter.cuh. Needs all the other entries.
#include <string.h>

#include "abi/arena.h"
#include "lower/passes/entry.h"

// It is never used, but makes CUDA judge a launch and its attributes as for the user's kernel.
static void keep_static_shared(Builder *builder, const Kernel *kernel) {
    if (!kernel->static_shared) return;
    PtxVariable model = {.name = "brood_shared",
                         .space = PTX_SHARED,
                         .type = PTX_B8,
                         .alignment = 1,
                         .size = kernel->static_shared,
                         .is_array = true};
    PtxVariable *shared = ptx_add_variable(builder->program->module, kernel->function, &model);
    EMIT(builder, "st.volatile.shared.b8", address(builder, of_variable(shared), 0), integer(0));
}

// The host leaves a launch with clusters to the starter.
static void refuse_clusters(Builder *builder) {
    PtxOperand blocks = {.kind = PTX_SPECIAL, .name = "%cluster_nctarank"};
    CALL_SCHEDULER(builder, "brood_refuse_clusters", COMPUTE(builder, PTX_B32, "mov.u32", blocks));
}

static void become_starter(Program *program, const Kernel *kernel) {
    PtxFunction *function = kernel->function;
    ptx_clear_body(program->module, function);
    remove_attribute(function, "maxnreg");
    remove_attribute(function, "minnctapersm");
    if (!has_bounds(function)) add_attribute(program, function, "maxntid", BROOD_MAX_THREADS);

    Entry entry = {.body = {.function = function, .local_alignment = 4}};
    Builder *builder = &entry.builder;
    *builder = builder_at(program, &entry.body, NULL);
    PtxLabel *past = new_label(builder);
    if (kernel->assumes_no_clusters) refuse_clusters(builder);
    if (kernel->awaits_earlier_grid) emit_list(builder, "griddepcontrol.wait", NULL, 0);
    PtxOperand buffer = CALL_SCHEDULER(builder, "brood_starter_open", integer(!kernel->root));
    jump_if(builder, COMPUTE(builder, PTX_PRED, "setp.eq.u64", buffer, integer(0)), past);
    keep_static_shared(builder, kernel);
    store_arguments(builder, kernel, function, buffer);
    CALL_SCHEDULER(builder, "brood_starter_launch", buffer);
    place_label(builder, past);
    finish_entry(&entry, kernel->graph, kernel);
}

// Only entries can call it, and they have it inlined. It keeps its address.
static void become_trap(Program *program, PtxFunction *function) {
    ptx_clear_body(program->module, function);
    Body body = {.function = function};
    Builder builder = builder_at(program, &body, NULL);
    emit_list(&builder, "trap", NULL, 0);
    emit_list(&builder, "ret", NULL, 0);
}

// One tree cannot mix the two versions of NVIDIA's runtime, and the dispatcher uses the newer.
static void use_newer_runtime(Program *program, PtxInst *call) {
    PtxFunction *older = ptx_callee(call);
    if (runtime_call_of(older) < CALL_OPEN || !starts_with(older->name, "cuda")) return;
    const char *name = arena_format(program->arena, "__cudaCDP2%s", older->name + strlen("cuda"));
    PtxFunction *newer = ptx_find_function(program->module, name);
    if (!newer) {
        newer = ptx_add_function(program->module, name);
        newer->linkage = PTX_EXTERN;
        VEC_EACH (result, &older->results) add_parameter(program, newer, &newer->results, *result);
        VEC_EACH (parameter, &older->parameters)
            add_parameter(program, newer, &newer->parameters, *parameter);
    }
    call->operands[1].function = newer;
}

// NVIDIA's own call now and then gives a stream that keeps no order.
static void mend_stream_creation(Program *program, PtxInst *call) {
    if (program->lowered.count && runtime_call(call) == CALL_STREAM_CREATE)
        call->operands[1].function = ptx_find_function(program->module, "brood_create_stream");
}

void settle_originals(Program *program) {
    bool has_starters = false;
    VEC_EACH (function, &program->originals) summary_of(program, *function); // while all are whole
    VEC_EACH (member, &program->originals) {
        PtxFunction *function = *member;
        const Kernel *kernel = map_get_pointer(&program->kernel_of, function);
        if (kernel && is_starter(kernel)) {
            become_starter(program, kernel);
            has_starters = true;
        } else if (summary_of(program, function)->needs_brood) {
            become_trap(program, function);
        }
        PTX_EACH (inst, function) {
            mend_stream_creation(program, inst);
            use_newer_runtime(program, inst);
        }
    }
    if (!program->lowered.count) return;
    PtxVariable *arena = ptx_find_variable(program->module, BROOD_ARENA_SYMBOL);
    arena->size = brood_plan_arena((uint32_t)program->lowered.count, has_starters).size;
    map_put_pointer(program->arena, &program->from_scheduler, arena, NULL); // the host uses it too
}
