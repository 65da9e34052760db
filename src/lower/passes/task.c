// Builds the form of a kernel that a lane runs as a task; see runtime/device/opt/tasks.cuh. It
// stops at a wait, or before a launch that it may not make yet, and keeps its state in its own
// record. Needs the executors.
#include "lower/analysis/calls.h"
#include "lower/passes/suspend.h"

// Returns the waits, and a mark before each launch if it has to ask. The one thread needs no
// barrier.
static Insts find_stops(Program *program, const Kernel *kernel, Body *body) {
    Insts stops = {0};
    PTX_EACH (inst, body->function) {
        Builder here = builder_at(program, body, inst);
        if (ptx_source_does(inst, PTX_BLOCK_BARRIER)) {
            ptx_remove(body->function, inst);
        } else if (runtime_call(inst) == CALL_WAIT) {
            VEC_PUSH(program->arena, &stops, inst);
        } else if (runtime_call(inst) == CALL_OPEN && kernel->graph->tasks_pause) {
            PtxInst *mark = EMIT(&here, "mov.b32", temporary(&here, PTX_B32), integer(0));
            VEC_PUSH(program->arena, &stops, mark);
        }
    }
    return stops;
}

// Returns where the task resumes.
static PtxLabel *rewrite_stop(Builder *cold, const Suspension *suspension, size_t index,
                              PtxLabel *suspend) {
    PtxInst *inst = suspension->sites.items[index].inst;
    Builder here = builder_at(cold->program, cold->body, inst);
    PtxLabel *save = new_label(cold), *resume = new_label(cold);
    if (inst->op == PTX_OP_CALL) {
        jump_unless_equal(&here, get_slot(&here, BROOD_SLOT_TASK_CHAINS), 0, save);
        place_label(&here, resume);
        replace_with_success(cold->program, cold->body, inst);
    } else {
        place_label(&here, resume);
        jump_if_equal(&here, call_scheduler(&here, "brood_task_may_launch"), 0, save);
    }
    place_label(cold, save);
    emit_save(cold, suspension, index);
    jump_if(cold, NO_OPERAND, suspend);
    return resume;
}

static void move_frame(Builder *builder, bool saves) {
    PtxVariable words = {.alignment = 4, .size = align_up(builder->body->local_bytes, 4)};
    PtxOperand frame = call_scheduler(builder, "brood_task_frame"),
               locals = get_slot(builder, BROOD_SLOT_LOCALS);
    if (saves) copy_bytes(builder, &words, "st.global.b%u", frame, 0, "ld.local.b%u", locals, 0);
    else copy_bytes(builder, &words, "st.local.b%u", locals, 0, "ld.global.b%u", frame, 0);
}

static void add_stops(Builder *head, Builder *tail, const Insts *stops) {
    Suspension suspension = {0};
    plan_suspension(tail->program, tail->body, stops, &suspension);
    PtxLabel *suspend = new_label(tail), *resume = new_label(tail), *done = new_label(tail);
    PtxLabel **resume_at = ARENA_ARRAY(tail->program->arena, PtxLabel *, stops->count);
    suspension.site = get_slot(head, BROOD_SLOT_TASK_SITE);
    jump_unless_equal(head, suspension.site, BROOD_SITE_START, resume);
    EMIT(tail, "mov.b32", suspension.site, integer(BROOD_SITE_START));
    jump_if(tail, NO_OPERAND, done);
    for (size_t i = 0; i < stops->count; i++)
        resume_at[i] = rewrite_stop(tail, &suspension, i, suspend);
    place_label(tail, resume);
    move_frame(tail, false);
    emit_resumption(tail, &suspension, resume_at);
    place_label(tail, suspend);
    move_frame(tail, true);
    place_label(tail, done);
    set_slot(tail, BROOD_SLOT_TASK_SITE, suspension.site);
}

static void build_task(Program *program, Kernel *kernel) {
    Body *body = &kernel->task;
    *body = duplicate_body(program, &kernel->flat);
    Insts stops = find_stops(program, kernel, body);
    expand_runtime_calls(program, kernel, body, BY_TASK, NULL);
    Builder head = builder_at(program, body, body->function->first),
            tail = builder_at(program, body, NULL);
    call_scheduler(&head, "brood_task_begin");
    if (stops.count) add_stops(&head, &tail, &stops);
    if (kernel->traits & BROOD_OBSERVES) call_scheduler(&tail, "brood_task_acquire");
    uint32_t frame = stops.count ? align_up(body->local_bytes, 4) : 0;
    kernel->task_bytes = larger(align_up(kernel->argument_bytes, 4) + frame, 1);
    kernel->graph->task_units = larger(kernel->graph->task_units, record_units(kernel));
}

void build_tasks(Program *program) {
    VEC_EACH (kernel, &program->lowered)
        if ((*kernel)->is_task) build_task(program, *kernel);
    // A team uses one task's record again for any other.
    VEC_EACH (member, &program->lowered) {
        Kernel *kernel = *member;
        if (kernel->is_task)
            kernel->task_bytes +=
                (kernel->graph->task_units - record_units(kernel)) * BROOD_RECORD_UNIT;
    }
}
