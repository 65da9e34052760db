// cvta and isspacep.
#include "sim/vm/decode/decode.h"
#include "sim/vm/run/lanes.h"
#include "sim/vm/run/windows.h"

// d = the generic address of offset `a`
VECTORISED static void run_to_generic(Run *run, const Op *op, VmLanes lanes) {
    const uint64_t *offsets = row(run, op->a);
    Window window = window_for(op->space);
    uint64_t base = window_base(window, own_tag(run, window, 0)), results[WARP_SIZE];
    uint64_t step =
        window == WINDOW_LOCAL && run->device->observer.wants_owners ? UINT64_C(1) << 32 : 0;
    EVERY_LANE (lane) results[lane] = base + lane * step + (int32_t)offsets[lane];
    if (window == WINDOW_SHARED &&
        run->block->cluster) // so that it means the same to its neighbours
        EVERY_LANE (lane)
            results[lane] |= results[lane] & RANK_MASK ? 0 : (run->block->rank + 1) << RANK_SHIFT;
    commit(row(run, op->d), results, true, lanes);
}

// The offset of a device function's parameter is one in local memory.
static void run_parameter_to_generic(Run *run, const Op *op, VmLanes lanes) {
    EACH_LANE (lane, lanes) {
        uint64_t address = lane_value(row(run, op->a), true, lane);
        Window window = window_of(address) == WINDOW_GLOBAL ? WINDOW_LOCAL : WINDOW_PARAMETERS;
        set_lane_value(row(run, op->d), true, lane,
                       window_base(window, own_tag(run, window, lane)) + (int32_t)address);
    }
}

static PtxSpace take_space(Decoder *decoder) {
    const char *spaces = "global const local shared shared::cta shared::cluster param param::entry";
    if (decode_choice(decoder, spaces) < 0) decode_refuse(decoder);
    return decoder->inst->space;
}

void decode_cvta(Decoder *decoder) {
    bool to_space = decode_take(decoder, "to");
    Op op = {.handler = rows_handler("mov", PTX_U64), .space = take_space(decoder)};
    decode_operands(decoder, &op, SIGNATURE(PTX_U64, PTX_U64));
    if (to_space && (op.space == PTX_SHARED || op.space == PTX_LOCAL)) {
        op.handler = rows_handler("and", PTX_U64);
        op.b = decode_constant(decoder, UINT32_MAX, PTX_U64);
    } else if (!to_space && window_for(op.space) != WINDOW_GLOBAL) {
        op.handler = op.space == PTX_PARAM ? run_parameter_to_generic : run_to_generic;
    }
    decode_emit(decoder, op);
}

static bool is_constant(const Run *run, uint64_t address) {
    const Allocation *allocation = memory_find(&run->device->memory, address);
    return allocation && allocation->public.kind == VM_MEMORY_CONSTANT;
}

enum { ONLY_OWN_BLOCK = 1 };

// As on a GPU, constants and kernel parameters lie within the global window.
static void run_isspacep(Run *run, const Op *op, VmLanes lanes) {
    VmLanes result = 0;
    EACH_LANE (lane, lanes) {
        uint64_t address = lane_value(row(run, op->a), true, lane);
        Window window = window_of(address);
        bool inside = window == window_for(op->space);
        if (op->space == PTX_GLOBAL) inside = window != WINDOW_SHARED && window != WINDOW_LOCAL;
        if (op->space == PTX_CONST) inside = inside && is_constant(run, address);
        if (op->flags == ONLY_OWN_BLOCK && address & RANK_MASK)
            inside = inside && rank_in(address) == run->block->rank;
        result |= (VmLanes)inside << lane;
    }
    set_lanes(row(run, op->d), result, lanes);
}

void decode_isspacep(Decoder *decoder) {
    Op op = {.handler = run_isspacep, .space = take_space(decoder)};
    if (op.space == PTX_SHARED && !ptx_has_modifier(decoder->inst, "shared::cluster"))
        op.flags = ONLY_OWN_BLOCK;
    decode_simple(decoder, op, SIGNATURE(PTX_PRED, PTX_U64));
}
