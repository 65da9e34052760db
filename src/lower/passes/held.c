// Lets a root run its small children itself; see runtime/device/opt/held.cuh. Its threads then
// meet at its end instead of exiting, which is right if no barrier or collective can be missing
// one. Needs the executors.
#include "lower/opt/opt.h"
#include "lower/passes/passes.h"
#include "ptx/analysis/flow.h"

enum { MOST_HELD_BYTES = 256, MOST_HELD_KERNELS = 4, MOST_HELD_PRESSURE = 32 };

static bool may_hold(Program *program, const Kernel *kernel) {
    // A trace shows every launch as a record, and a passed array belongs to one.
    return is_enabled(program, BROOD_OPT_INLINING) && !program->options->traces &&
           !kernel->passes && !kernel->twin_obstacle && !(kernel->traits & BROOD_RECURSES) &&
           all_threads_pass(program, kernel, PTX_BLOCK_BARRIER | PTX_WARP_MASKED) &&
           !launches_from_one_block(program, kernel);
}

static bool may_be_held(const Kernel *child) {
    const uint32_t needed = BROOD_BRIEF | BROOD_LOOSE;
    if ((child->traits & (needed | BROOD_MEASURES_SHARED | BROOD_LAUNCHES)) != needed ||
        child->twin_obstacle || child->argument_bytes > MOST_HELD_BYTES ||
        child->argument_alignment > 16 || child->pressure > MOST_HELD_PRESSURE)
        return false;
    PTX_EACH (inst, child->flat.function)
        if (takes_parameter_address(inst) || inst->op == PTX_OP_CP ||
            (accessed_parameter(inst) && ptx_type_size(inst->types[0]) > 8))
            return false;
    return true;
}

static bool add_held(Program *program, Kernels *held, Kernel *child) {
    VEC_EACH (known, held)
        if (*known == child) return true;
    if (held->count == MOST_HELD_KERNELS || !may_be_held(child)) return false;
    VEC_PUSH(program->arena, held, child);
    return true;
}

// Finds the launches that may be held, and the function that takes the buffer for each.
static Kernels choose_launches(Program *program, const Body *body, Map *openers) {
    Kernels held = {0};
    Uses uses = find_uses(program->arena, body->function);
    PTX_EACH (launch, body->function) {
        PtxInst *opening = runtime_call(launch) == CALL_LAUNCH ? opening_of(&uses, launch) : NULL;
        if (!follows_at_once(opening, launch)) continue;
        Values targets = argument_values(&uses, opening, 0, 0);
        int64_t stream = integer_argument(&uses, launch, 1, 0);
        bool is_ordered = stream == 0 || stream == STREAM_LEGACY;
        if ((!is_ordered && stream != STREAM_FIRE_AND_FORGET) || !targets.is_known ||
            targets.count != 1 || targets.items[0].kind != PTX_FUNCTION ||
            !targets.items[0].function->is_kernel ||
            !add_held(program, &held, kernel_for(program, targets.items[0].function)))
            continue;
        map_put_pointer(program->arena, openers, opening,
                        ptx_find_function(program->module, is_ordered ? "brood_open_ordered"
                                                                      : "brood_open_unordered"));
    }
    return held;
}

// The whole warp takes the holder's arguments before the child's threads can part. They go to
// variables in the pieces in which the child loads them, and so end up in registers.
static void pass_arguments(Builder *builder, const Kernel *child, Copy *copy) {
    Program *program = builder->program;
    const PtxVariables *parameters = &child->function->parameters;
    uint32_t *offsets = ARENA_ARRAY(program->arena, uint32_t, parameters->count + 1);
    uint8_t passed[MOST_HELD_BYTES] = {0}; // the sizes, by offset
    ptx_parameter_layout(child->function, offsets);
    for (size_t i = 0; i < parameters->count; i++) {
        PtxVariable *own =
            ptx_add_variable(program->module, builder->body->function, parameters->items[i]);
        own->attributes = NULL;
        bind_variable(copy, parameters->items[i], own);
        PTX_EACH (load, copy->source) {
            if (accessed_parameter(load) != parameters->items[i]) continue;
            uint32_t size = ptx_type_size(load->types[0]),
                     first = (uint32_t)load->operands[1].value;
            uint32_t count = load->operands[0].kind == PTX_VECTOR ? load->operands[0].count : 1;
            for (uint32_t at = first; at < first + count * size && at < own->size; at += size) {
                if (passed[offsets[i] + at] & size) continue;
                passed[offsets[i] + at] |= (uint8_t)size;
                PtxOperand piece =
                    CALL_SCHEDULER(builder, size == 8 ? "brood_held_pair" : "brood_held_word",
                                   integer(offsets[i] + at));
                EMIT(builder, sized(builder, "st.param.b%u", size),
                     address(builder, of_variable(own), at), piece);
            }
        }
    }
}

static void add_child(Builder *builder, const Kernel *child) {
    Body body = duplicate_body(builder->program, &child->flat);
    virtualise(builder->program, child, &body, AS_HELD);
    Copy copy = start_copy(builder, body.function);
    PtxLabel *warp = new_label(builder), *past = new_label(builder);
    CALL_SCHEDULER(builder, "brood_begin_held", integer(child->block));
    pass_arguments(builder, child, &copy);
    place_label(builder, warp);
    jump_if_equal(builder, call_scheduler(builder, "brood_begin_held_thread"), 0, past);
    copy_body(&copy);
    place_label(builder, past);
    jump_unless_equal(builder, call_scheduler(builder, "brood_next_held_warp"), 0, warp);
    share_locals(builder->body, &body);
}

static void add_children(Program *program, Kernel *kernel, Body *body, const Kernels *held) {
    Builder tail = builder_at(program, body, NULL);
    PtxLabel *next = new_label(&tail), *done = new_label(&tail);
    uint32_t bytes = 0;
    jump_if_equal(&tail, call_scheduler(&tail, "brood_root_end"), 0, done);
    place_label(&tail, next);
    PtxOperand index = call_scheduler(&tail, "brood_next_held");
    VEC_EACH (child, held) {
        PtxLabel *other = new_label(&tail);
        jump_unless_equal(&tail, index, (*child)->index, other);
        add_child(&tail, *child);
        jump_if(&tail, NO_OPERAND, next);
        place_label(&tail, other);
        bytes = larger(bytes, align_up((*child)->argument_bytes, 8));
    }
    place_label(&tail, done);
    kernel->held_offset = reserve_local(body, larger(bytes, 8), 16);
    assign_slots(program, body, 0, BROOD_THREAD_SLOTS);
}

void expand_root(Program *program, Kernel *kernel, Body *body) {
    Map openers = {0};
    Kernels held =
        may_hold(program, kernel) ? choose_launches(program, body, &openers) : (Kernels){0};
    expand_runtime_calls(program, kernel, body, BY_ROOT, &openers);
    if (held.count) add_children(program, kernel, body, &held);
}
