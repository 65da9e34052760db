// Inlining leaves .param variables that no call names. This pass turns each into registers, or into
// local memory when its address is taken or its accesses overlap.
#include "lower/passes/passes.h"

typedef struct Cell {
    uint32_t stored, loaded; // the size of the stores and of the widest load that start here
    PtxRegister *reg;
} Cell;

typedef struct Parameter {
    Cell *cells; // by offset
    bool is_passed, needs_memory, has_place;
    uint32_t place;
} Parameter;

typedef struct Pass {
    Program *program;
    Body *body;
    Map parameters;
    PtxInst *inst;
} Pass;

// NULL for all but the variables that the body has for its calls.
static Parameter *parameter_for(Pass *pass, const PtxVariable *variable) {
    return variable ? map_get_pointer(&pass->parameters, variable) : NULL;
}

// The registers or constants that an ld or st moves.
static PtxOperand *moved_values(PtxInst *inst, uint32_t *count) {
    PtxOperand *values = &inst->operands[inst->op == PTX_OP_ST];
    *count = values->kind == PTX_VECTOR ? values->count : 1;
    return values->kind == PTX_VECTOR ? values->items : values;
}

static int64_t access_offset(const PtxInst *inst) {
    return inst->operands[inst->op == PTX_OP_LD].value;
}

static void note_access(Parameter *parameter, const PtxVariable *variable, PtxInst *inst) {
    uint32_t count, size = ptx_type_size(inst->types[0]);
    moved_values(inst, &count);
    uint64_t offset = (uint64_t)access_offset(inst);
    if (size > 8 || offset > variable->size || offset + (uint64_t)count * size > variable->size) {
        parameter->needs_memory = true;
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        Cell *cell = &parameter->cells[offset + (uint64_t)i * size];
        if (inst->op == PTX_OP_LD) {
            cell->loaded = larger(cell->loaded, size);
            continue;
        }
        parameter->needs_memory |= cell->stored && cell->stored != size;
        cell->stored = size;
    }
}

static void note_other_use(PtxOperand *leaf, unsigned access, void *context) {
    (void)access;
    Pass *pass = context;
    Parameter *parameter = parameter_for(pass, leaf->kind == PTX_VARIABLE ? leaf->variable : NULL);
    if (!parameter) return;
    if (pass->inst->op == PTX_OP_CALL) parameter->is_passed = true;
    else parameter->needs_memory = true;
}

static bool cells_overlap(const Parameter *parameter, uint64_t size) {
    uint64_t end = 0;
    for (uint64_t offset = 0; offset < size; offset++) {
        const Cell *cell = &parameter->cells[offset];
        if (!cell->stored && !cell->loaded) continue;
        if (offset < end || (cell->stored && cell->loaded > cell->stored)) return true;
        end = offset + larger(cell->stored, cell->loaded);
    }
    return false;
}

// Copies the low `size` bytes, extended as `is_signed` says, between registers of any widths.
static void move_bits(Builder *builder, PtxOperand to, PtxOperand from, uint32_t size,
                      bool is_signed) {
    Arena *arena = builder->program->arena;
    uint32_t to_size = ptx_type_size(to.reg->type);
    if (from.kind != PTX_REGISTER ||
        (to_size == size && ptx_type_size(from.reg->type) == size && size > 1)) {
        const char *kind = from.kind == PTX_FLOAT64 && size == 4 ? "mov.f%u" : "mov.b%u";
        EMIT(builder, sized(builder, kind, to_size), to, from);
        return;
    }
    char sign = is_signed ? 's' : 'u';
    const char *spelling = arena_format(arena, "cvt.%c%u.%c%u", sign, to_size * 8, sign, size * 8);
    if (ptx_type_is_integer(to.reg->type)) EMIT(builder, spelling, to, from);
    else
        EMIT(builder, sized(builder, "mov.b%u", to_size), to,
             COMPUTE(builder, bits_type(to_size), spelling, from));
}

static void use_cells(Builder *builder, Parameter *parameter, PtxInst *inst) {
    uint32_t count, size = ptx_type_size(inst->types[0]);
    PtxOperand *values = moved_values(inst, &count);
    for (uint32_t i = 0; i < count; i++) {
        Cell *cell = &parameter->cells[access_offset(inst) + (int64_t)i * size];
        if (values[i].kind == PTX_SINK) continue;
        if (!cell->reg)
            cell->reg =
                temporary(builder, bits_type(larger(larger(cell->stored, cell->loaded), 2))).reg;
        if (inst->op == PTX_OP_ST)
            move_bits(builder, of_register(cell->reg), values[i], size, false);
        else
            move_bits(builder, values[i], of_register(cell->reg), size,
                      ptx_type_name(inst->types[0])[0] == 's');
    }
    ptx_remove(builder->body->function, inst);
}

static void use_memory(PtxOperand *leaf, unsigned access, void *context) {
    (void)access;
    Pass *pass = context;
    PtxVariable *variable = leaf->kind == PTX_VARIABLE ? leaf->variable : NULL;
    Parameter *parameter = parameter_for(pass, variable);
    if (!parameter || parameter->is_passed) return;
    if (!parameter->has_place)
        parameter->place =
            reserve_local(pass->body, (uint32_t)variable->size, larger(variable->alignment, 8));
    parameter->has_place = true;
    Builder builder = builder_at(pass->program, pass->body, pass->inst);
    rebase_variable(&builder, pass->inst, variable, get_slot(&builder, BROOD_SLOT_LOCALS),
                    parameter->place);
    change_space(pass->program, pass->inst, "local");
}

void dissolve_parameters(Program *program, Body *body) {
    Pass pass = {.program = program, .body = body};
    PtxFunction *function = body->function;
    VEC_EACH (variable, &function->variables) {
        if ((*variable)->space != PTX_PARAM) continue;
        Parameter *parameter = ARENA_NEW(program->arena, Parameter);
        parameter->cells = ARENA_ARRAY(program->arena, Cell, (*variable)->size + 1);
        map_put_pointer(program->arena, &pass.parameters, *variable, parameter);
    }
    PTX_EACH (inst, function) {
        PtxVariable *variable = accessed_parameter(pass.inst = inst);
        Parameter *parameter = parameter_for(&pass, variable);
        if (parameter) note_access(parameter, variable, inst);
        else ptx_visit_operands(inst, note_other_use, &pass);
    }
    size_t kept = 0;
    VEC_EACH (variable, &function->variables) {
        Parameter *parameter = parameter_for(&pass, *variable);
        if (parameter) parameter->needs_memory |= cells_overlap(parameter, (*variable)->size);
        if (!parameter || parameter->is_passed) function->variables.items[kept++] = *variable;
    }
    function->variables.count = kept;
    PTX_EACH (inst, function) {
        Parameter *parameter = parameter_for(&pass, accessed_parameter(pass.inst = inst));
        if (!parameter || parameter->needs_memory) {
            ptx_visit_operands(inst, use_memory, &pass);
        } else if (!parameter->is_passed) {
            Builder builder = builder_at(program, body, inst);
            unguard(&builder, inst);
            use_cells(&builder, parameter, inst);
        }
    }
}
