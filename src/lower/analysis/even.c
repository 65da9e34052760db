// Finds whether a kernel's blocks take about as long as one another: whether its loops count only
// by indices and arguments. This decides only how blocks are shared out, so it may guess.
#include "lower/analysis/analysis.h"

// ptxas orders the loops of a heavier kernel worse with the registers that a run takes (collide).
// That is worth it only for short blocks, so there the arguments count as data too.
enum { MOST_PRESSURE_WITH_LONG_LOOPS = 24 };

typedef struct Data {
    bool *is_in; // for each register, whether it may depend on memory or on floating-point values
    bool reaches_inst, has_grown;
} Data;

static void read_data(PtxOperand *leaf, unsigned access, void *context) {
    Data *data = context;
    if (leaf->kind == PTX_REGISTER && access & PTX_READ)
        data->reaches_inst |= data->is_in[leaf->reg->index];
}

static void write_data(PtxOperand *leaf, unsigned access, void *context) {
    Data *data = context;
    if (leaf->kind != PTX_REGISTER || !(access & PTX_WRITTEN)) return;
    data->has_grown |= !data->is_in[leaf->reg->index];
    data->is_in[leaf->reg->index] = true;
}

static bool yields_data(const Kernel *kernel, const PtxInst *inst) {
    if (inst->space == PTX_PARAM || inst->space == PTX_CONST)
        return kernel->pressure > MOST_PRESSURE_WITH_LONG_LOOPS;
    bool loads = ptx_effects(inst) & PTX_READS_MEMORY;
    return loads ||
           (inst->op == PTX_OP_SETP && (inst->types[0] == PTX_F32 || inst->types[0] == PTX_F64));
}

static const bool *find_data(Arena *arena, const Kernel *kernel) {
    PtxFunction *function = kernel->flat.function;
    Data data = {ARENA_ARRAY(arena, bool, function->registers.count + 1), false, true};
    while (data.has_grown) {
        data.has_grown = false;
        PTX_EACH (inst, function) {
            data.reaches_inst = yields_data(kernel, inst);
            ptx_visit_operands(inst, read_data, &data);
            if (data.reaches_inst) ptx_visit_operands(inst, write_data, &data);
        }
    }
    return data.is_in;
}

// A loop is taken to be the text from a block to one that branches back to it.
static bool ends_by_data(const PtxFlow *flow, uint32_t head, uint32_t latch, const bool *is_data) {
    for (uint32_t i = head; i <= latch; i++) {
        const PtxBlock *block = flow->blocks.items[i];
        const PtxOperand *guard = &block->last->guard;
        if (guard->kind != PTX_REGISTER || !is_data[guard->reg->index]) continue;
        VEC_EACH (next, &block->successors)
            if ((*next)->index < head || (*next)->index > latch) return true;
    }
    return false;
}

static bool has_even_loops(const Kernel *kernel, const PtxFlow *flow) {
    const bool *is_data = find_data(flow->arena, kernel);
    VEC_EACH (member, &flow->blocks) {
        const PtxBlock *block = *member;
        VEC_EACH (next, &block->successors)
            if (block->cycle && (*next)->index <= block->index &&
                ends_by_data(flow, (*next)->index, block->index, is_data))
                return false;
    }
    return true;
}

bool is_even(const Kernel *kernel, const PtxFlow *flow) {
    if (kernel->has_calls || kernel->waits || kernel->traits & (BROOD_POLLS | BROOD_RECURSES))
        return false;
    return kernel->traits & BROOD_BRIEF || has_even_loops(kernel, flow);
}
