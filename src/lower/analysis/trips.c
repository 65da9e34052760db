// Finds the loops whose number of trips is settled when they begin, so that nothing which they read
// can keep them going. Changes nothing.
#include "lower/analysis/trips.h"
#include "lower/ir/build.h"

// The instructions of a loop that its exits depend on.
typedef struct Slice {
    const PtxFlow *flow;
    const Uses *uses;
    const Loop *loop;
    bool *is_seen; // by register
    Insts work;
} Slice;

static void add_writers(PtxOperand *leaf, unsigned access, void *context) {
    Slice *slice = context;
    if (leaf->kind != PTX_REGISTER || !(access & PTX_READ) || slice->is_seen[leaf->reg->index])
        return;
    slice->is_seen[leaf->reg->index] = true;
    VEC_EACH (writer, &slice->uses->writers[leaf->reg->index])
        if (slice->loop->has[block_of(slice->flow, *writer)->index])
            VEC_PUSH(slice->flow->arena, &slice->work, *writer);
}

// Whether a thread can come back to `start` within the loop, and not by way of `avoided`.
static bool comes_round(const Slice *slice, const PtxBlock *start, const PtxBlock *avoided) {
    PtxDetour detour = {.within = slice->loop->has, .avoided = avoided};
    return ptx_blocks_after(slice->flow, start, detour)[start->index];
}

static bool runs_once_a_trip(const Slice *slice, const PtxBlock *block) {
    const PtxBlock *header = slice->loop->header;
    return block == header ||
           (!comes_round(slice, header, block) && !comes_round(slice, block, header));
}

static bool reads_what_may_change(const PtxFunction *function, const PtxInst *inst) {
    VEC_EACH (parameter, &function->parameters)
        if (*parameter == accessed_parameter(inst)) return false;
    return inst->space != PTX_CONST && ptx_effects(inst);
}

static bool is_exit(const Loop *loop, const PtxBlock *block) {
    PtxOp op = block->last->op;
    return op == PTX_OP_RET || op == PTX_OP_EXIT || op == PTX_OP_TRAP || leaves(loop, block);
}

bool has_settled_trips(const PtxFlow *flow, const Uses *uses, const Loop *loop) {
    Slice slice = {
        flow, uses, loop, ARENA_ARRAY(flow->arena, bool, flow->function->registers.count + 1), {0}};
    bool ends = false;
    VEC_EACH (block, &flow->blocks) {
        if (!loop->has[(*block)->index] || !is_exit(loop, *block)) continue;
        if (!runs_once_a_trip(&slice, *block)) return false;
        ptx_visit_operands((*block)->last, add_writers, &slice);
        ends = true;
    }
    while (slice.work.count) {
        PtxInst *inst = slice.work.items[--slice.work.count];
        if (reads_what_may_change(flow->function, inst) ||
            !runs_once_a_trip(&slice, block_of(flow, inst)))
            return false;
        ptx_visit_operands(inst, add_writers, &slice);
    }
    return ends;
}
