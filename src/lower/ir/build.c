// Writing instructions.
#include "lower/ir/build.h"

#include <string.h>

Body new_body(Program *program) {
    PtxFunction *function = ARENA_NEW(program->arena, PtxFunction);
    function->name = "brood_body";
    return (Body){.function = function, .local_alignment = 4};
}

Builder builder_at(Program *program, Body *body, PtxInst *before) {
    return (Builder){program, body, before, before ? before->location : NULL};
}

PtxOperand address(Builder *builder, PtxOperand base, int64_t offset) {
    PtxOperand *items = arena_copy(builder->program->arena, &base, sizeof base);
    return (PtxOperand){.kind = PTX_ADDRESS, .items = items, .count = 1, .value = offset};
}

PtxOperand temporary(Builder *builder, PtxType type) {
    return of_register(ptx_add_register(builder->program->module, builder->body->function, type));
}

PtxType bits_type(uint32_t bytes) {
    return bytes == 1   ? PTX_B8
           : bytes == 2 ? PTX_B16
           : bytes == 4 ? PTX_B32
           : bytes == 8 ? PTX_B64
                        : PTX_B128;
}

PtxVariable *addressed_variable(const PtxOperand *operand) {
    bool named = operand->kind == PTX_ADDRESS && operand->items[0].kind == PTX_VARIABLE;
    return named ? operand->items[0].variable : NULL;
}

PtxVariable *accessed_parameter(const PtxInst *inst) {
    if (inst->space != PTX_PARAM || (inst->op != PTX_OP_LD && inst->op != PTX_OP_ST)) return NULL;
    return addressed_variable(&inst->operands[inst->op == PTX_OP_LD]);
}

uint32_t accessed_bytes(const PtxInst *inst) {
    uint32_t count = ptx_has_modifier(inst, "v8")   ? 8
                     : ptx_has_modifier(inst, "v4") ? 4
                     : ptx_has_modifier(inst, "v2") ? 2
                                                    : 1;
    return count * ptx_type_size(inst->types[0]);
}

void emit_inst(Builder *builder, PtxInst *inst) {
    ptx_insert(builder->body->function, builder->before, inst);
}

PtxInst *emit_list(Builder *builder, const char *spelling, const PtxOperand *operands,
                   uint32_t count) {
    PtxInst *inst = ptx_new_inst(builder->program->module, spelling, operands, count);
    inst->location = builder->location;
    emit_inst(builder, inst);
    return inst;
}

PtxOperand compute_list(Builder *builder, PtxType type, const char *spelling,
                        const PtxOperand *sources, uint32_t count) {
    PtxOperand operands[4] = {temporary(builder, type)};
    INVARIANT(count < COUNT_OF(operands));
    memcpy(operands + 1, sources, count * sizeof *sources);
    emit_list(builder, spelling, operands, count + 1);
    return operands[0];
}

const char *sized(Builder *builder, const char *format, uint32_t bytes) {
    return arena_format(builder->program->arena, format, bytes * 8);
}

PtxLabel *new_label(Builder *builder) { return ptx_new_label(builder->program->module); }

void place_label(Builder *builder, PtxLabel *label) { emit_inst(builder, label->place); }

void jump_if(Builder *builder, PtxOperand guard, PtxLabel *label) {
    EMIT(builder, "bra", of_label(label))->guard = guard;
}

void jump_if_equal(Builder *builder, PtxOperand value, int64_t constant, PtxLabel *label) {
    jump_if(builder, COMPUTE(builder, PTX_PRED, "setp.eq.s32", value, integer(constant)), label);
}

void jump_unless_equal(Builder *builder, PtxOperand value, int64_t constant, PtxLabel *label) {
    jump_if(builder, COMPUTE(builder, PTX_PRED, "setp.ne.s32", value, integer(constant)), label);
}

void unguard(Builder *builder, PtxInst *inst) {
    if (inst->guard.kind == PTX_NONE) return;
    PtxLabel *past = new_label(builder);
    Builder around = builder_at(builder->program, builder->body, inst);
    jump_if(&around, negated(inst->guard), past);
    ptx_insert(builder->body->function, inst->next, past->place);
    inst->guard = NO_OPERAND;
}

PtxOperand get_slot(Builder *builder, BroodSlot slot) {
    return COMPUTE(builder, BROOD_SLOT_IS_WIDE(slot) ? PTX_B64 : PTX_B32, "brood_ask.get",
                   integer(slot));
}

void set_slot(Builder *builder, BroodSlot slot, PtxOperand value) {
    EMIT(builder, "brood_tell.set", value, integer(slot));
}

uint32_t reserve_local(Body *body, uint32_t bytes, uint32_t alignment) {
    uint32_t offset = align_up(body->local_bytes, alignment);
    body->local_bytes = offset + bytes;
    body->local_alignment = larger(body->local_alignment, alignment);
    return offset;
}

void share_locals(Body *body, const Body *other) {
    body->local_bytes = larger(body->local_bytes, other->local_bytes);
    body->local_alignment = larger(body->local_alignment, other->local_alignment);
}

static PtxOperand displaced(Builder *builder, PtxOperand base, int64_t offset, uint32_t bytes) {
    if (base.kind == PTX_INTEGER)
        return COMPUTE(builder, bits_type(bytes), sized(builder, "mov.u%u", bytes),
                       integer(base.value + offset));
    if (ptx_type_size(base.reg->type) != bytes)
        base = COMPUTE(builder, bits_type(bytes), bytes == 8 ? "cvt.u64.u32" : "cvt.u32.u64", base);
    return offset ? COMPUTE(builder, bits_type(bytes), sized(builder, "add.s%u", bytes), base,
                            integer(offset))
                  : base;
}

void rebase_variable(Builder *builder, PtxInst *inst, PtxVariable *variable, PtxOperand base,
                     int64_t offset) {
    bool is_shared = variable->space == PTX_SHARED;
    for (uint32_t i = 0; i < inst->operand_count; i++) {
        PtxOperand *operand = &inst->operands[i];
        if (operand->kind == PTX_VARIABLE && operand->variable == variable) {
            *operand =
                displaced(builder, base, offset + operand->value, ptx_type_size(inst->types[0]));
        } else if (addressed_variable(operand) == variable) {
            bool is_narrow = inst->space != PTX_GENERIC && is_shared;
            PtxOperand place = displaced(builder, base, 0, is_narrow ? 4 : 8);
            if (inst->space == PTX_GENERIC)
                place = COMPUTE(builder, PTX_B64, is_shared ? "cvta.shared.u64" : "cvta.local.u64",
                                place);
            operand->value += offset + operand->items[0].value;
            operand->items[0] = place;
        }
    }
}

void change_space(Program *program, PtxInst *inst, const char *space) {
    Text spelling = {.arena = program->arena};
    text_append(&spelling, inst->name);
    if (inst->op == PTX_OP_ST && inst->space == PTX_GENERIC) text_format(&spelling, ".%s", space);
    for (uint32_t i = 0; i < inst->modifier_count; i++) {
        const char *modifier = inst->modifiers[i];
        text_format(&spelling, ".%s",
                    starts_with(modifier, "param") || starts_with(modifier, "local") ? space
                                                                                     : modifier);
    }
    ptx_respell(program->module, inst, spelling.bytes);
}

uint32_t spilled_size(const PtxRegister *reg) { return larger(ptx_type_size(reg->type), 4); }

void spill(Builder *builder, PtxRegister *reg, PtxOperand base, int64_t offset) {
    PtxOperand value = of_register(reg);
    if (reg->type == PTX_PRED)
        value = COMPUTE(builder, PTX_B32, "selp.b32", integer(1), integer(0), value);
    EMIT(builder, sized(builder, "st.local.b%u", ptx_type_size(value.reg->type)),
         address(builder, base, offset), value);
}

void reload(Builder *builder, PtxRegister *reg, PtxOperand base, int64_t offset) {
    PtxOperand value = reg->type == PTX_PRED ? temporary(builder, PTX_B32) : of_register(reg);
    EMIT(builder, sized(builder, "ld.local.b%u", ptx_type_size(value.reg->type)), value,
         address(builder, base, offset));
    if (reg->type == PTX_PRED) EMIT(builder, "setp.ne.b32", of_register(reg), value, integer(0));
}

// Wide registers go first, so that none needs padding.
uint32_t move_registers(Builder *builder, const PtxRegisters *registers, RegisterMove *move,
                        PtxOperand base, int64_t offset) {
    uint32_t bytes = 0;
    for (uint32_t size = 16; size >= 4; size /= 2)
        VEC_EACH (reg, registers) {
            if (spilled_size(*reg) != size) continue;
            if (move) move(builder, *reg, base, offset + bytes);
            bytes += size;
        }
    return bytes;
}

void emit_success(Builder *builder, const PtxInst *call) {
    if (call->operands[0].count)
        EMIT(builder, "st.param.b32", address(builder, call->operands[0].items[0], 0), integer(0));
}

void replace_with_success(Program *program, Body *body, PtxInst *call) {
    Builder builder = builder_at(program, body, call);
    emit_success(&builder, call);
    ptx_remove(body->function, call);
}
