// Branches, traps, sleeps, and the instructions that are only hints.
#include "sim/vm/decode/decode.h"
#include "sim/vm/run/weak.h"

// go to the a-th of `immediate` targets
static void run_indexed_branch(Run *run, const Op *op, VmLanes lanes) {
    const uint32_t *indices = row(run, op->a);
    const int32_t *targets = op->detail;
    while (lanes) {
        uint32_t index = indices[__builtin_ctz(lanes)];
        VmLanes same = 0;
        EACH_LANE (lane, lanes) same |= (VmLanes)(indices[lane] == index) << lane;
        if (index >= op->immediate)
            run_fault(run, op, same, VM_INVALID_PC, "brx.idx has no target number %u", index);
        warp_jump(run, op, same, op + targets[index]);
        lanes &= ~same;
    }
}

void decode_branch(Decoder *decoder) {
    bool indexed = decoder->inst->op == PTX_OP_BRX && decode_take(decoder, "idx");
    const PtxOperand *target = decode_operand(decoder, indexed);
    decode_take(decoder, "uni");
    if (target->kind != PTX_LABEL || !target->label->place != indexed) {
        decode_refuse(decoder);
    } else if (indexed) {
        Op op = {.handler = run_indexed_branch, .flow = FLOW_STEER, .detail = target->label};
        op.a = decode_source(decoder, 0, PTX_U32);
        decode_emit(decoder, op);
    } else {
        decode_emit(decoder, (Op){.flow = FLOW_BRANCH, .detail = target->label->place});
    }
}

static int32_t distance_to(Decoder *decoder, Op *op, const PtxInst *first) {
    uintptr_t start = (uintptr_t)map_get_pointer(&decoder->block_starts, first);
    INVARIANT(start);
    int32_t distance = (int32_t)(start - 1) - (int32_t)(op - decoder->ops.items);
    op->converges |= distance <= 0;
    return distance;
}

void decode_link_branches(Decoder *decoder) {
    VEC_EACH (op, &decoder->ops) {
        if (op->flow == FLOW_BRANCH) op->target = distance_to(decoder, op, op->detail);
        if (op->handler != run_indexed_branch) continue;
        const PtxLabel *table = op->detail;
        int32_t *targets = ARENA_ARRAY(decoder->arena, int32_t, table->targets.count + 1);
        for (size_t i = 0; i < table->targets.count; i++)
            targets[i] = distance_to(decoder, op, table->targets.items[i]->place);
        op->immediate = table->targets.count;
        op->detail = targets;
    }
}

static void run_trap(Run *run, const Op *op, VmLanes lanes) {
    run_fault(run, op, lanes, VM_LAUNCH_FAILURE, "the program executed a trap");
}

void decode_trap(Decoder *decoder) { decode_emit(decoder, (Op){.handler = run_trap}); }

// Lets everybody else run first.
static void run_nanosleep(Run *run, const Op *op, VmLanes lanes) {
    (void)op, (void)lanes;
    run->path->yielded = true;
}

void decode_nanosleep(Decoder *decoder) {
    decode_emit(decoder, (Op){.handler = run_nanosleep, .flow = FLOW_STEER});
}

// Grids overlap only on a device with weak memory, which is serial.
static void run_let_overlap(Run *run, const Op *op, VmLanes lanes) {
    (void)op, (void)lanes;
    if (run->weak) work_let_overlap(run->device, run->block);
}

// Polls until the grid before is complete.
static void run_await_overlapped(Run *run, const Op *op, VmLanes lanes) {
    if (run->block->grid->is_overlapping) {
        warp_poll(run, op, lanes);
    } else if (run->weak) {
        weak_fence(run, run->warp, VM_ACQUIRE, VM_SCOPE_DEVICE);
        VmSite site = run_site(run, op, lanes);
        NOTIFY(run->device, overlap_end, &site);
    }
}

void decode_overlap(Decoder *decoder) {
    int waits = decode_choice(decoder, "launch_dependents wait");
    if (waits < 0) decode_refuse(decoder);
    decode_emit(decoder, waits ? (Op){.handler = run_await_overlapped, .flow = FLOW_STEER}
                               : (Op){.handler = run_let_overlap});
}

// No modifier of these changes any result. A cache policy is opaque, and zero serves.
void decode_hint(Decoder *decoder) {
    decoder->taken = (UINT64_C(1) << decoder->inst->modifier_count) - 1;
    if (decoder->inst->op != PTX_OP_CREATEPOLICY) return;
    Slot zero = decode_constant(decoder, 0, PTX_B64);
    decode_emit(decoder, rows_resize(decode_result(decoder, PTX_B64), PTX_B64, zero, PTX_B64));
}
