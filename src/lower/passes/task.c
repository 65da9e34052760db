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

static PtxOperand task_word(Builder *builder, int64_t offset) {
    return get_slot(builder, (BroodSlot)(BROOD_SLOT_TASK_WORD + offset / 4));
}

// False unless the load is of whole words that the task has in registers.
static bool load_from_words(Builder *builder, const Kernel *kernel, PtxInst *load, int64_t offset) {
    const PtxOperand *to = load->operands;
    uint32_t size = ptx_type_size(load->types[0]), count = to->kind == PTX_VECTOR ? to->count : 1;
    if (to->kind == PTX_VECTOR) to = to->items;
    if (kernel->argument_alignment > BROOD_RECORD_ALIGNMENT || (size != 4 && size != 8) ||
        offset < 0 || offset % 4 || offset + (int64_t)count * size > (int64_t)BROOD_TASK_WORDS * 4)
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (to[i].kind != PTX_REGISTER || ptx_type_size(to[i].reg->type) != size) return false;
    unguard(builder, load);
    for (uint32_t i = 0; i < count; i++, offset += size) {
        PtxOperand value = task_word(builder, offset);
        if (size == 8) {
            PtxOperand halves[] = {value, task_word(builder, offset + 4)};
            value =
                (PtxOperand){.kind = PTX_VECTOR,
                             .count = 2,
                             .items = arena_copy(builder->program->arena, halves, sizeof halves)};
        }
        EMIT(builder, sized(builder, "mov.b%u", size), to[i], value);
    }
    ptx_remove(builder->body->function, load);
    return true;
}

void access_task_record(Builder *builder, const Kernel *kernel, PtxInst *inst, int64_t offset) {
    if (inst->op == PTX_OP_LD && load_from_words(builder, kernel, inst, offset)) return;
    inst->operands[inst->op == PTX_OP_LD] =
        address(builder, call_scheduler(builder, "brood_batch_arguments"), offset);
    change_space(builder->program, inst, "global");
}

// A frame follows the arguments. It has the registers that are kept, and then the locals.
typedef struct Frame {
    uint32_t kept, locals, local_bytes;
} Frame;

static void move_locals(Builder *builder, const Frame *frame, bool saves) {
    PtxVariable words = {.alignment = 4, .size = frame->local_bytes};
    PtxOperand record = call_scheduler(builder, "brood_batch_arguments"),
               locals = get_slot(builder, BROOD_SLOT_LOCALS);
    if (saves)
        copy_bytes(builder, &words, "st.global.b%u", record, frame->locals, "ld.local.b%u", locals,
                   0);
    else
        copy_bytes(builder, &words, "st.local.b%u", locals, 0, "ld.global.b%u", record,
                   frame->locals);
}

// What saves and restores registers after `last` uses the frame instead of the locals.
static void keep_in_record(Kernel *kernel, Builder *tail, const PtxInst *last, int64_t shift) {
    for (PtxInst *inst = last->next, *next; inst; inst = next) {
        next = inst->next;
        if (inst->space != PTX_LOCAL || (inst->op != PTX_OP_LD && inst->op != PTX_OP_ST)) continue;
        Builder here = builder_at(tail->program, tail->body, inst);
        access_task_record(&here, kernel, inst,
                           inst->operands[inst->op == PTX_OP_LD].value + shift);
    }
}

// Returns where the frame ends.
static uint32_t add_stops(Kernel *kernel, Builder *head, Builder *tail, const Insts *stops) {
    Body *body = tail->body;
    Suspension suspension = {0};
    Frame frame = {.local_bytes = align_up(body->local_bytes, 4)};
    plan_suspension(tail->program, body, stops, false, &suspension);
    frame.kept = align_up(kernel->argument_bytes, suspension.kept_alignment);
    frame.locals = frame.kept + body->local_bytes - suspension.kept_offset;
    body->local_bytes = frame.local_bytes;
    int64_t shift = (int64_t)frame.kept - suspension.kept_offset;

    PtxLabel *suspend = new_label(tail), *resume = new_label(tail), *done = new_label(tail);
    PtxLabel **resume_at = ARENA_ARRAY(tail->program->arena, PtxLabel *, stops->count);
    suspension.site = get_slot(head, BROOD_SLOT_TASK_SITE);
    jump_unless_equal(head, suspension.site, BROOD_SITE_START, resume);
    EMIT(tail, "mov.b32", suspension.site, integer(BROOD_SITE_START));
    jump_if(tail, NO_OPERAND, done);
    PtxInst *last = body->function->last;
    for (size_t i = 0; i < stops->count; i++)
        resume_at[i] = rewrite_stop(tail, &suspension, i, suspend);
    keep_in_record(kernel, tail, last, shift);
    place_label(tail, resume);
    move_locals(tail, &frame, false);
    last = body->function->last;
    emit_resumption(tail, &suspension, resume_at);
    keep_in_record(kernel, tail, last, shift);
    place_label(tail, suspend);
    move_locals(tail, &frame, true);
    place_label(tail, done);
    set_slot(tail, BROOD_SLOT_TASK_SITE, suspension.site);
    return frame.locals + frame.local_bytes;
}

static void build_task(Program *program, Kernel *kernel) {
    Body *body = &kernel->task;
    *body = duplicate_body(program, &kernel->flat);
    Insts stops = find_stops(program, kernel, body);
    expand_runtime_calls(program, kernel, body, BY_TASK, NULL);
    Builder head = builder_at(program, body, body->function->first),
            tail = builder_at(program, body, NULL);
    call_scheduler(&head, "brood_task_begin");
    uint32_t bytes = stops.count ? add_stops(kernel, &head, &tail, &stops) : kernel->argument_bytes;
    if (kernel->traits & BROOD_OBSERVES) call_scheduler(&tail, "brood_task_acquire");
    kernel->task_bytes = larger(bytes, 1);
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
