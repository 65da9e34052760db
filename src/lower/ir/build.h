// Writing instructions.
#pragma once

#include "lower/ir/program.h"
#include "ptx/analysis/flow.h"

typedef struct Builder {
    Program *program;
    Body *body;
    PtxInst *before; // NULL appends
    const PtxLocation *location;
} Builder;

Body new_body(Program *program);
Builder builder_at(Program *program, Body *body, PtxInst *before);

static inline PtxOperand integer(int64_t value) {
    return (PtxOperand){.kind = PTX_INTEGER, .value = value};
}
static inline PtxOperand of_register(PtxRegister *reg) {
    return (PtxOperand){.kind = PTX_REGISTER, .reg = reg};
}
static inline PtxOperand of_variable(PtxVariable *variable) {
    return (PtxOperand){.kind = PTX_VARIABLE, .variable = variable};
}
static inline PtxOperand of_label(PtxLabel *label) {
    return (PtxOperand){.kind = PTX_LABEL, .label = label};
}
static inline PtxOperand negated(PtxOperand predicate) {
    predicate.negated = !predicate.negated;
    return predicate;
}
static inline bool have_one_address(const PtxOperand *one, const PtxOperand *other) {
    return one->kind == PTX_ADDRESS && other->kind == PTX_ADDRESS && one->value == other->value &&
           one->items[0].kind == other->items[0].kind && one->items[0].reg == other->items[0].reg;
}

static inline bool is_register(const PtxOperand *operand, const PtxRegister *reg) {
    return operand->kind == PTX_REGISTER && operand->reg == reg;
}
#define NO_OPERAND ((PtxOperand){.kind = PTX_NONE})

PtxOperand address(Builder *builder, PtxOperand base, int64_t offset);
PtxOperand temporary(Builder *builder, PtxType type);
PtxType bits_type(uint32_t bytes);
// The variable in an operand of the form [variable + offset], or NULL.
PtxVariable *addressed_variable(const PtxOperand *operand);
uint32_t accessed_bytes(const PtxInst *inst); // by one thread
// The variable that ld.param or st.param names, or NULL.
PtxVariable *accessed_parameter(const PtxInst *inst);

PtxInst *emit_list(Builder *builder, const char *spelling, const PtxOperand *operands,
                   uint32_t count);
#define OPERANDS(...)                                                                              \
    (PtxOperand[]){__VA_ARGS__}, sizeof((PtxOperand[]){__VA_ARGS__}) / sizeof(PtxOperand)
#define EMIT(builder, spelling, ...) emit_list(builder, spelling, OPERANDS(__VA_ARGS__))

// An instruction whose first operand is a new register, which is returned.
PtxOperand compute_list(Builder *builder, PtxType type, const char *spelling,
                        const PtxOperand *sources, uint32_t count);
#define COMPUTE(builder, type, spelling, ...)                                                      \
    compute_list(builder, type, spelling, OPERANDS(__VA_ARGS__))

// `format` has one %u, for the number of bits in `bytes`.
const char *sized(Builder *builder, const char *format, uint32_t bytes);

void emit_inst(Builder *builder, PtxInst *inst);
PtxLabel *new_label(Builder *builder);
void place_label(Builder *builder, PtxLabel *label);
// Unconditional when `guard` is NO_OPERAND.
void jump_if(Builder *builder, PtxOperand guard, PtxLabel *label);
void jump_if_equal(Builder *builder, PtxOperand value, int64_t constant, PtxLabel *label);
void jump_unless_equal(Builder *builder, PtxOperand value, int64_t constant, PtxLabel *label);

// Moves an instruction's guard to a branch around it, so that others can be put before it.
void unguard(Builder *builder, PtxInst *inst);

PtxOperand get_slot(Builder *builder, BroodSlot slot);
void set_slot(Builder *builder, BroodSlot slot, PtxOperand value);

// Reserves local memory in the body, and returns its offset.
uint32_t reserve_local(Body *body, uint32_t bytes, uint32_t alignment);
// Makes space for the locals of another body, which runs at another time.
void share_locals(Body *body, const Body *other);
// Replaces `variable` in `inst` with `base + offset`, an address in the variable's own space.
void rebase_variable(Builder *builder, PtxInst *inst, PtxVariable *variable, PtxOperand base,
                     int64_t offset);
// Changes an access to a parameter or a local, or a generic store.
void change_space(Program *program, PtxInst *inst, const char *space);

// The bytes that a register takes in memory, and its way there and back.
uint32_t spilled_size(const PtxRegister *reg);
void spill(Builder *builder, PtxRegister *reg, PtxOperand base, int64_t offset);
void reload(Builder *builder, PtxRegister *reg, PtxOperand base, int64_t offset);
// Does one of those for each register, or nothing if `move` is NULL. Returns the bytes for them
// all.
typedef void RegisterMove(Builder *, PtxRegister *, PtxOperand, int64_t);
uint32_t move_registers(Builder *builder, const PtxRegisters *registers, RegisterMove *move,
                        PtxOperand base, int64_t offset);

// Sets the result of a runtime call to success.
void emit_success(Builder *builder, const PtxInst *call);
// Removes a runtime call, which then seems to have succeeded.
void replace_with_success(Program *program, Body *body, PtxInst *call);
