// Follows the streams whose handles stay in a local variable that nothing else reaches. One that is
// created for one launch becomes the fire-and-forget stream, which means the same and costs
// nothing. A call with any other needs no code for the special streams. Needs a flat body, and
// must precede the facts.

#include "lower/opt/opt.h"

// Something that touches a local at a known offset.
typedef struct Touch {
    PtxInst *inst; // an ld, an st or a call
    int64_t offset, bytes;
} Touch;

typedef struct Search {
    Program *program;
    Uses uses;
    VEC(Touch) touches;
} Search;

// What is done with one variable that holds streams. Each launch's load stands at the same index.
typedef struct Variable {
    Insts creations, loads, destructions, launches, launch_loads;
    Insts other_calls; // those with events, and launches whose stream is a copy
} Variable;

// Notes what is done with `reg`, the address of a local. False if it goes where we cannot follow.
static bool follow_address(Search *search, const PtxRegister *reg, int64_t offset) {
    if (search->uses.writers[reg->index].count != 1) return false;
    VEC_EACH (reader, &search->uses.readers[reg->index]) {
        PtxInst *inst = *reader, *call = call_taking(inst, 0), *print = call_taking(inst, 1);
        if (inst->op == PTX_OP_SETP) continue; // a test for NULL keeps no address
        const PtxOperand *operands = inst->operands;
        bool adds = inst->op == PTX_OP_ADD && operands[2].kind == PTX_INTEGER;
        if ((adds || inst->op == PTX_OP_MOV || inst->op == PTX_OP_CVTA) &&
            operands[0].kind == PTX_REGISTER) {
            if (!follow_address(search, operands[0].reg, offset + (adds ? operands[2].value : 0)))
                return false;
        } else if (is_call_of(call, CALL_STREAM_CREATE) || is_call_of(call, CALL_EVENT_CREATE)) {
            VEC_PUSH(search->program->arena, &search->touches, (Touch){call, offset, 8});
        } else if (inst->op == PTX_OP_LD ||
                   (inst->op == PTX_OP_ST && operands[1].kind != PTX_VECTOR &&
                    !is_register(&operands[1], reg))) {
            const PtxOperand *value = &operands[inst->op == PTX_OP_ST];
            int64_t count = value->kind == PTX_VECTOR ? value->count : 1;
            VEC_PUSH(search->program->arena, &search->touches,
                     (Touch){inst, offset + operands[inst->op == PTX_OP_LD].value,
                             count * ptx_type_size(inst->types[0])});
        } else if (!print ||
                   ptx_callee(print) != ptx_find_function(search->program->module, "vprintf") ||
                   !ptx_callee(print)) {
            return false;
        }
    }
    return true;
}

// A loop may load the variable in two places.
static bool comes_only_from(const Search *search, const PtxRegister *reg, int64_t offset) {
    size_t loads = 0;
    VEC_EACH (touch, &search->touches)
        loads += touch->offset == offset && touch->inst->op == PTX_OP_LD &&
                 is_register(&touch->inst->operands[0], reg);
    return loads == search->uses.writers[reg->index].count;
}

// `load` wrote the handle, or is NULL if that is a copy, such as an inlined function's parameter.
static bool sort_readers(const Search *search, Variable *variable, const PtxRegister *handle,
                         PtxInst *load) {
    Arena *arena = search->program->arena;
    VEC_EACH (reader, &search->uses.readers[handle->index]) {
        PtxInst *first = call_taking(*reader, 0), *second = call_taking(*reader, 1);
        const PtxOperand *copy = &(*reader)->operands[0];
        if (is_call_of(first, CALL_STREAM_DESTROY)) {
            if (!holds(&variable->destructions, first))
                VEC_PUSH(arena, &variable->destructions, first);
        } else if (is_call_of(second, CALL_LAUNCH) && load) {
            VEC_PUSH(arena, &variable->launches, second);
            VEC_PUSH(arena, &variable->launch_loads, load);
        } else if (is_call_of(first, CALL_STREAM_WAIT) || is_call_of(second, CALL_EVENT_RECORD) ||
                   is_call_of(second, CALL_LAUNCH)) {
            VEC_PUSH(arena, &variable->other_calls, first ? first : second);
        } else if ((*reader)->op != PTX_OP_MOV || copy->kind != PTX_REGISTER ||
                   search->uses.writers[copy->reg->index].count != 1 ||
                   !sort_readers(search, variable, copy->reg, NULL)) {
            return false;
        }
    }
    return true;
}

static bool sort_load(const Search *search, Variable *variable, PtxInst *load, int64_t offset) {
    const PtxOperand *handle = &load->operands[0];
    if (handle->kind != PTX_REGISTER || !comes_only_from(search, handle->reg, offset)) return false;
    VEC_PUSH(search->program->arena, &variable->loads, load);
    return sort_readers(search, variable, handle->reg, load);
}

// False if the variable at `offset` is used for anything but runtime calls.
static bool sort_touches(const Search *search, Variable *variable, int64_t offset) {
    VEC_EACH (touch, &search->touches) {
        if (touch->offset + touch->bytes <= offset || touch->offset >= offset + 8) continue;
        if (touch->offset != offset || touch->bytes != 8) return false;
        if (touch->inst->op == PTX_OP_LD && sort_load(search, variable, touch->inst, offset))
            continue;
        if (!is_call_of(touch->inst, CALL_STREAM_CREATE)) return false;
        int64_t flags = integer_argument(&search->uses, touch->inst, 1, 0);
        if (flags != 0 && flags != 1) return false;
        VEC_PUSH(search->program->arena, &variable->creations, touch->inst);
    }
    return true;
}

// A creation comes between any two launches, and none between a launch and the load of its stream.
static bool is_used_once(Arena *arena, const Variable *variable) {
    for (size_t i = 0; i < variable->launches.count; i++) {
        Insts launch = {0}, load = {0};
        VEC_PUSH(arena, &launch, variable->launches.items[i]);
        VEC_PUSH(arena, &load, variable->launch_loads.items[i]);
        if (leads_to(arena, &variable->creations, &launch, &load)) return false;
    }
    return !variable->other_calls.count &&
           !leads_to(arena, &variable->launches, &variable->launches, &variable->creations);
}

static void rewrite(Program *program, Body *body, const Variable *variable) {
    VEC_EACH (load, &variable->loads) {
        ptx_respell(program->module, *load, "mov.b64");
        (*load)->operands[1] = integer(STREAM_FIRE_AND_FORGET);
    }
    VEC_EACH (call, &variable->creations) replace_with_success(program, body, *call);
    VEC_EACH (call, &variable->destructions) replace_with_success(program, body, *call);
}

static void note_calls(Program *program, const Variable *variable) {
    VEC_EACH (launch, &variable->launches)
        map_put_pointer(program->arena, &program->in_created_streams, *launch, *launch);
    VEC_EACH (call, &variable->other_calls)
        map_put_pointer(program->arena, &program->in_created_streams, *call, *call);
}

static void follow_created_streams(Program *program, Body *body) {
    Search search = {.program = program, .uses = find_uses(program->arena, body->function)};
    PTX_EACH (inst, body->function)
        if (inst->op == PTX_OP_BROOD_ASK && ptx_has_modifier(inst, "get") &&
            inst->operands[1].value == BROOD_SLOT_LOCALS &&
            !follow_address(&search, inst->operands[0].reg, 0))
            return;
    VEC(Variable) found = {0};
    VEC_EACH (touch, &search.touches) {
        Variable variable = {0};
        if (!is_call_of(touch->inst, CALL_STREAM_CREATE) ||
            !sort_touches(&search, &variable, touch->offset) || !variable.creations.count ||
            variable.creations.items[0] != touch->inst)
            continue;
        if (is_used_once(program->arena, &variable)) VEC_PUSH(program->arena, &found, variable);
        else note_calls(program, &variable);
    }
    size_t touches = search.touches.count;
    VEC_EACH (variable, &found) {
        rewrite(program, body, variable);
        touches -= variable->loads.count + variable->creations.count;
    }
    if (found.count && !touches) body->local_bytes = 0; // or a wait would save them
}

// The same for the thread's own stream, if one launch is all that can ever go there.
static void drop_per_thread_stream(Program *program, Body *body) {
    Uses uses = find_uses(program->arena, body->function);
    Insts launches = {0}, none = {0};
    PTX_EACH (inst, body->function) {
        uint32_t argument = runtime_row(runtime_call(inst))->stream;
        if (!argument) continue;
        int64_t stream = integer_argument(&uses, inst, argument - 1, 0);
        if (stream < 0 || (stream == STREAM_PER_THREAD && runtime_call(inst) != CALL_LAUNCH))
            return;
        if (stream == STREAM_PER_THREAD) VEC_PUSH(program->arena, &launches, inst);
    }
    if (leads_to(program->arena, &launches, &launches, &none)) return;
    VEC_EACH (launch, &launches)
        argument_store(*launch, 1, 0)->operands[1] = integer(STREAM_FIRE_AND_FORGET);
}

void simplify_streams(Program *program) {
    // A trace shows the streams that the program names.
    if (!is_enabled(program, BROOD_OPT_SPECIALISATION) || program->options->traces) return;
    VEC_EACH (kernel, &program->kernels) {
        follow_created_streams(program, &(*kernel)->flat);
        drop_per_thread_stream(program, &(*kernel)->flat);
    }
}
