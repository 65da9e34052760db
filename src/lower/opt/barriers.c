// Finds whether a twin's barriers and warp collectives may be plain ones. They may if no thread can
// have returned while others come to one. Needs the executors, and changes no code.
#include "lower/opt/opt.h"
#include "ptx/analysis/flow.h"

// A flat body has one way out, past its last block.
static bool can_end_without(const PtxFlow *flow, const PtxBlock *avoided) {
    const PtxBlock *entry = flow->blocks.items[0];
    return avoided != entry &&
           ptx_blocks_after(flow, entry, (PtxDetour){.avoided = avoided})[flow->blocks.count - 1];
}

bool all_threads_pass(Program *program, const Kernel *kernel, uint32_t effects) {
    const PtxFlow *flow = ptx_flow(program->arena, kernel->flat.function);
    PTX_EACH (inst, flow->function) {
        if (inst->op == PTX_OP_UNKNOWN || !(ptx_effects(inst) & effects)) continue;
        const PtxBlock *block = map_get_pointer(&flow->block_of, inst);
        if (inst->guard.kind != PTX_NONE || block->cycle || can_end_without(flow, block))
            return false;
    }
    return true;
}

// No thread can end before all have come to a plain barrier, the last one included.
Map find_late_collectives(Program *program, const Kernel *kernel, PtxFunction *function) {
    Map late = {0};
    if (!(kernel->traits & BROOD_COLLECTIVES)) return late;
    const PtxInst *barrier = NULL;
    PTX_EACH (inst, function)
        if (kernel->traits & BROOD_UNANIMOUS && ptx_source_does(inst, PTX_BLOCK_BARRIER))
            barrier = inst;
    const PtxFlow *flow = ptx_flow(program->arena, function);
    const PtxBlock *own = barrier ? map_get_pointer(&flow->block_of, barrier) : NULL;
    const bool *is_after = own ? ptx_blocks_after(flow, own, (PtxDetour){0}) : NULL;
    bool is_past = false;
    PTX_EACH (inst, function) {
        is_past |= inst == barrier;
        if (!ptx_source_does(inst, PTX_WARP_MASKED)) continue;
        const PtxBlock *block = map_get_pointer(&flow->block_of, inst);
        if (!own || is_after[block->index] || (block == own && is_past))
            map_put_pointer(program->arena, &late, inst, inst);
    }
    return late;
}

// Else a lane may pass a collective in a smaller group, and return while others wait for it there.
static bool has_constant_masks(Program *program, const Kernel *kernel) {
    Uses uses = find_uses(program->arena, kernel->flat.function);
    PTX_EACH (inst, kernel->flat.function)
        if (ptx_source_does(inst, PTX_WARP_MASKED) && constant_mask(&uses, inst) < 0) return false;
    return true;
}

// The padding of a last warp has returned from the start.
static bool is_unanimous(Program *program, const Kernel *kernel, uint32_t trait, uint32_t effect) {
    return kernel->has_twin && (kernel->traits & (trait | BROOD_SUSPENDS)) == trait &&
           kernel->block && packed_threads(kernel->block) % 32 == 0 &&
           all_threads_pass(program, kernel, effect);
}

void find_plain_barriers(Program *program) {
    if (!is_enabled(program, BROOD_OPT_SPECIALISATION)) return;
    VEC_EACH (member, &program->lowered) {
        Kernel *kernel = *member;
        if (is_unanimous(program, kernel, BROOD_BARRIERS, PTX_BLOCK_BARRIER))
            kernel->traits |= BROOD_UNANIMOUS;
        if ((is_unanimous(program, kernel, BROOD_COLLECTIVES, PTX_WARP_MASKED) &&
             has_constant_masks(program, kernel)) ||
            (kernel->traits & BROOD_UNANIMOUS &&
             !find_late_collectives(program, kernel, kernel->flat.function).count))
            kernel->traits &= ~BROOD_COLLECTIVES;
    }
}
