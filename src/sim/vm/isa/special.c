// The special registers.
#include <string.h>

#include "sim/vm/decode/decode.h"
#include "sim/vm/run/lanes.h"

// SPECIAL(id, name). Those before LANEID have the components x, y and z.
// clang-format off
#define SPECIALS(SPECIAL)                                                                          \
    SPECIAL(TID, "%tid") SPECIAL(NTID, "%ntid") SPECIAL(CTAID, "%ctaid")                           \
    SPECIAL(CLUSTERID, "%clusterid") SPECIAL(NCLUSTERID, "%nclusterid")                            \
    SPECIAL(CLUSTER_CTAID, "%cluster_ctaid") SPECIAL(CLUSTER_NCTAID, "%cluster_nctaid")            \
    SPECIAL(NCTAID, "%nctaid") SPECIAL(LANEID, "%laneid") SPECIAL(MASK_EQ, "%lanemask_eq")         \
    SPECIAL(MASK_LT, "%lanemask_lt") SPECIAL(MASK_LE, "%lanemask_le")                              \
    SPECIAL(MASK_GT, "%lanemask_gt") SPECIAL(MASK_GE, "%lanemask_ge") SPECIAL(WARPID, "%warpid")   \
    SPECIAL(SMID, "%smid") SPECIAL(GRIDID, "%gridid") SPECIAL(CLOCK, "%clock")                     \
    SPECIAL(CLOCK_HI, "%clock_hi") SPECIAL(CLOCK64, "%clock64") SPECIAL(TIMER, "%globaltimer")     \
    SPECIAL(TIMER_LO, "%globaltimer_lo") SPECIAL(TIMER_HI, "%globaltimer_hi")                      \
    SPECIAL(DYNAMIC_SHARED, "%dynamic_smem_size") SPECIAL(TOTAL_SHARED, "%total_smem_size")        \
    SPECIAL(RANK, "%cluster_ctarank") SPECIAL(RANKS, "%cluster_nctarank")                          \
    SPECIAL(HAS_CLUSTERS, "%is_explicit_cluster") SPECIAL(NSMID, "%nsmid")                         \
    SPECIAL(WORKSPACE_HI, "%envreg1") SPECIAL(WORKSPACE_LO, "%envreg2")
// clang-format on

#define AS_ID(id, name) id,
#define AS_NAME(id, name) name,
typedef enum Special { SPECIALS(AS_ID) } Special;
static const char *const names[] = {SPECIALS(AS_NAME)};

static const struct {
    const char *name;
    uint32_t value;
} constants[] = {
    {"WARP_SZ", WARP_SIZE},
    {"%nwarpid", MULTIPROCESSOR_THREADS / WARP_SIZE},
    {"%envreg0", 0},
    {"%reserved_smem_offset_begin", 0},
    {"%reserved_smem_offset_0", 0},
    {"%reserved_smem_offset_1", 64},
    {"%reserved_smem_offset_end", RESERVED_SHARED_BYTES},
    {"%reserved_smem_offset_cap", RESERVED_SHARED_BYTES},
};

static uint32_t component(VmDim dim, uint32_t axis) {
    return axis == 0 ? dim.x : axis == 1 ? dim.y : dim.z;
}

// The clock runs at 1 GHz. A serial device counts instructions instead, so that runs repeat.
static uint64_t now(Run *run) {
    run->read_clock = true;
    return run->device->serial ? run->device->schedule.clock + INSTRUCTION_TIME * run->executed
                               : device_now();
}

static uint32_t cluster_extent(const Run *run, const Op *op) {
    return component(cluster_shape(run->block->grid), op->count);
}

static void run_has_clusters(Run *run, const Op *op, VmLanes lanes) {
    set_lanes(row(run, op->d), run->block->grid->public.launch.cluster.x ? ALL_LANES : 0, lanes);
}

static uint64_t uniform_value(Run *run, const Op *op) {
    const VmBlock *block = &run->block->public;
    const VmLaunch *launch = &block->grid->launch;
    const Allocation *workspace = launch->cooperative ? run->block->grid->workspace : NULL;
    switch ((Special)op->mode) {
    case NTID: return component(launch->block, op->count);
    case CTAID: return component(block->index, op->count);
    case NCTAID: return component(launch->grid, op->count);
    case CLUSTERID: return component(block->index, op->count) / cluster_extent(run, op);
    case NCLUSTERID: return component(launch->grid, op->count) / cluster_extent(run, op);
    case CLUSTER_CTAID: return component(block->index, op->count) % cluster_extent(run, op);
    case CLUSTER_NCTAID: return cluster_extent(run, op);
    case RANK: return run->block->rank;
    case RANKS: return cluster_size(run->block->grid);
    case WARPID: return run->warp->index;
    case SMID: return block->id % device_multiprocessors();
    case NSMID: return device_multiprocessors();
    case GRIDID: return block->grid->id;
    case CLOCK_HI:
    case TIMER_HI: return now(run) >> 32;
    case DYNAMIC_SHARED: return launch->shared_bytes;
    case TOTAL_SHARED: return block->shared_end - RESERVED_SHARED_BYTES;
    case WORKSPACE_HI: return workspace ? workspace->public.address >> 32 : 0;
    case WORKSPACE_LO: return workspace ? (uint32_t)workspace->public.address : 0;
    default: return now(run);
    }
}

VECTORISED static void run_uniform(Run *run, const Op *op, VmLanes lanes) {
    broadcast(row(run, op->d), uniform_value(run, op), op->wide, lanes);
}

ALWAYS_INLINE void thread_indices(const Run *run, uint32_t axis, uint32_t *values) {
    VmDim shape = run->block->grid->public.launch.block;
    uint32_t first = run->warp->index * WARP_SIZE;
    if (shape.y == 1 && shape.z == 1) {
        EVERY_LANE (lane) values[lane] = axis ? 0 : first + lane;
        return;
    }
    // Floats divide numbers this small exactly enough, and a whole row at once.
    float below = axis == 0 ? 1 : axis == 1 ? shape.x : shape.x * shape.y;
    int32_t size = component(shape, axis);
    EVERY_LANE (lane) {
        int32_t steps = (float)(int32_t)(first + lane) / below;
        values[lane] = steps - (int32_t)((float)steps / (float)size) * size;
    }
}

VECTORISED static void run_varying(Run *run, const Op *op, VmLanes lanes) {
    uint32_t values[WARP_SIZE];
    switch ((Special)op->mode) {
    case TID: thread_indices(run, op->count, values); break;
    case LANEID:
        EVERY_LANE (lane) values[lane] = lane;
        break;
    case MASK_EQ:
        EVERY_LANE (lane) values[lane] = lane_bit[lane];
        break;
    case MASK_LT:
        EVERY_LANE (lane) values[lane] = lane_bit[lane] - 1;
        break;
    case MASK_LE:
        EVERY_LANE (lane) values[lane] = 2 * lane_bit[lane] - 1;
        break;
    case MASK_GT:
        EVERY_LANE (lane) values[lane] = -(2 * lane_bit[lane]);
        break;
    default:
        EVERY_LANE (lane) values[lane] = -lane_bit[lane];
        break;
    }
    if (!op->wide) commit(row(run, op->d), values, false, lanes);
    else
        EACH_LANE (lane, lanes) set_lane_value(row(run, op->d), true, lane, values[lane]);
}

// A clock steers only so that the count of instructions is up to date when it is read.
static Op special_op(Special special, uint32_t axis) {
    bool varies = special == TID || (special >= LANEID && special <= MASK_GE);
    bool is_clock = special >= CLOCK && special <= TIMER_HI;
    return (Op){.handler = varies                    ? run_varying
                           : special == HAS_CLUSTERS ? run_has_clusters
                                                     : run_uniform,
                .flow = is_clock ? FLOW_STEER : FLOW_NEXT,
                .mode = special,
                .count = axis};
}

void decode_special(Decoder *decoder, const char *name, Slot d, bool wide) {
    PtxType type = wide ? PTX_B64 : PTX_B32;
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        if (strcmp(name, constants[i].name)) continue;
        decode_emit(decoder,
                    rows_resize(d, type, decode_constant(decoder, constants[i].value, type), type));
        return;
    }
    size_t length = strcspn(name, ".");
    uint32_t axis = name[length] ? name[length + 1] - 'x' : 0;
    for (Special special = 0; special < COUNT_OF(names); special++) {
        if (strncmp(name, names[special], length) || names[special][length]) continue;
        if ((special < LANEID) != (name[length] == '.') || axis > 2) break;
        Op op = special_op(special, axis);
        op.d = d;
        op.wide = wide;
        decode_emit(decoder, op);
        return;
    }
    decoder->refusal = arena_format(decoder->arena, "the special register %s", name);
}
