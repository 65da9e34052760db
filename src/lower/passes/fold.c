// Propagates constants through the finished entries, and drops the code that they make dead. Much
// of the scheduler is such code once the facts are answered. ptxas cannot be left to do this: it
// finds only some of the constants, and version 13.0 miscompiles min(c - x, y) for sm_90 when it
// gets c from 64-bit arithmetic.
#include <string.h>

#include "lower/analysis/constants.h"
#include "lower/passes/passes.h"

static void become_move(Program *program, PtxInst *inst, PtxType type, PtxOperand source) {
    ptx_respell(program->module, inst, arena_format(program->arena, "mov.%s", ptx_type_name(type)));
    inst->operands[1] = source;
    inst->operand_count = 2;
}

static bool takes_integers(PtxType type) {
    return type == PTX_PRED || (type != PTX_F32 && type != PTX_F64 && ptx_type_size(type) > 1);
}

// ptxas expands a division before it finds that the divisor is a constant, and even by a power of
// two.
static void divide_by(Program *program, PtxInst *inst, uint32_t divisor) {
    inst->operands[2] = integer(divisor);
    if (divisor & (divisor - 1)) return;
    bool is_remainder = inst->op == PTX_OP_REM;
    inst->operands[2] = integer(is_remainder ? divisor - 1 : (uint32_t)__builtin_ctz(divisor));
    ptx_respell(program->module, inst, is_remainder ? "and.b32" : "shr.u32");
}

static void simplify(Program *program, const Constants *constants, PtxInst *inst) {
    if (guard_of(constants, inst).is_known) inst->guard = NO_OPERAND;
    if (!writes_one_register(inst) || inst->op == PTX_OP_MOV) return;
    Number result = result_of(constants, inst);
    if (result.is_known && takes_integers(inst->operands[0].reg->type)) {
        PtxType type = inst->operands[0].reg->type;
        become_move(program, inst, type == PTX_PRED ? type : bits_type(ptx_type_size(type)),
                    integer((int64_t)result.bits));
    } else if (inst->op == PTX_OP_SELP) {
        Number choice = number_of(constants, &inst->operands[3]);
        if (choice.is_known)
            become_move(program, inst, inst->types[0], inst->operands[choice.bits ? 1 : 2]);
    } else if ((inst->op == PTX_OP_DIV || inst->op == PTX_OP_REM) && inst->types[0] == PTX_U32) {
        Number divisor = number_of(constants, &inst->operands[2]);
        if (divisor.is_known && (uint32_t)divisor.bits)
            divide_by(program, inst, (uint32_t)divisor.bits);
    }
}

// It speaks of the load that follows, which the passes may have removed or moved away from it.
static bool is_load_hint(const PtxInst *inst) {
    return inst->op == PTX_OP_DIRECTIVE && strstr(inst->name, "used_bytes_mask");
}

static void rewrite_blocks(Program *program, PtxFunction *function) {
    const PtxFlow *flow = ptx_flow(program->arena, function);
    Constants constants = find_constants(program->arena, flow, NULL, NULL);
    VEC_EACH (block, &flow->blocks) {
        const PtxInst *end = (*block)->last->next;
        for (PtxInst *inst = (*block)->first, *next; inst != end; inst = next) {
            next = inst->next;
            if (inst->op == PTX_OP_LABEL) continue;
            Number guard = guard_of(&constants, inst);
            if (!constants.is_reached[(*block)->index] || (guard.is_known && !guard.bits) ||
                is_load_hint(inst))
                ptx_remove(function, inst);
            else simplify(program, &constants, inst);
        }
    }
}

static void add_reader(PtxOperand *leaf, unsigned access, void *readers) {
    if (leaf->kind == PTX_REGISTER && access & PTX_READ) ((uint32_t *)readers)[leaf->reg->index]++;
}

static void drop_reader(PtxOperand *leaf, unsigned access, void *readers) {
    if (leaf->kind == PTX_REGISTER && access & PTX_READ) ((uint32_t *)readers)[leaf->reg->index]--;
}

static void drop_dead_code(Program *program, PtxFunction *function) {
    uint32_t *readers = ARENA_ARRAY(program->arena, uint32_t, function->registers.count + 1);
    PTX_EACH (inst, function) ptx_visit_operands(inst, add_reader, readers);
    for (PtxInst *inst = function->last, *previous; inst; inst = previous) {
        previous = inst->previous;
        if (!writes_one_register(inst) || readers[inst->operands[0].reg->index] ||
            (ptx_effects(inst) && !(inst->op == PTX_OP_LD && inst->space == PTX_PARAM)))
            continue;
        ptx_visit_operands(inst, drop_reader, readers);
        ptx_remove(function, inst);
    }
}

void fold_constants(Program *program) {
    VEC_EACH (entry, &program->entries) {
        rewrite_blocks(program, *entry);
        drop_dead_code(program, *entry);
    }
}
