// What the passes know about the program. pipeline.c lists them in order.
#pragma once

#include "abi/facts.h"
#include "abi/layout.h"
#include "lower/ir/options.h"

enum { REGISTERS_PER_BLOCK = 65536, MAX_REGISTERS = 255 }; // the second is a thread's
enum { ANY_BLOCK_REGISTERS = REGISTERS_PER_BLOCK / BROOD_MAX_THREADS };

// A function under construction, in no module.
typedef struct Body {
    PtxFunction *function;
    uint32_t local_bytes, local_alignment; // its locals lie at offsets from BROOD_SLOT_LOCALS
    PtxOperand slots[BROOD_SLOT_COUNT];    // the registers that its slots have been given
} Body;

typedef VEC(PtxInst *) Insts;
typedef VEC(PtxFunction *) Functions;
typedef VEC(struct Kernel *) Kernels;

// A place where a kernel takes a parameter buffer. A block of 0, or a negative size, is unknown.
typedef struct LaunchSite {
    Kernels targets; // none if they are unknown
    uint32_t block;
    int64_t shared_bytes;
    uint32_t axes;   // of its grid, up to the last that may be longer than one
    uint32_t blocks; // of a grid with one axis; 0 if unknown
} LaunchSite;

static inline bool has_one_thread(const LaunchSite *site) {
    return site->blocks == 1 && site->block == BROOD_PACK_BLOCK(1, 1, 1);
}

// What a kernel seems to poll for. Each may include those before it. The holder of a lock is a
// running block.
typedef enum Awaited { AWAITS_RUNNING_BLOCKS, AWAITS_OWN_BLOCKS, AWAITS_OTHER_GRID } Awaited;

typedef struct SharedVariable {
    PtxVariable *variable;
    uint32_t offset;
} SharedVariable;

typedef struct Kernel {
    PtxFunction *function;
    Body flat; // with all that needs rewriting inlined
    Body twin; // the same for a worker, if `has_twin`
    Body task; // the same for a lane, if `is_task`
    struct Graph *graph;
    uint32_t index; // among the lowered kernels

    uint32_t traits; // BroodTrait bits
    Awaited awaits;  // if it polls
    bool waits, passes;
    bool asks_about_device, asks_about_limits, has_calls, has_deep_calls;
    bool exposes_shared; // it takes generic addresses of its shared memory
    bool uses_dynamic_shared;
    bool has_quiet_loop;      // one that launches nothing
    bool counts_votes;        // at some barrier
    bool reads_lane;          // it can tell its lane or its warp
    bool assumes_no_clusters; // its flat body is right only if the host asks for none
    bool awaits_earlier_grid; // by griddepcontrol.wait, which its flat body has lost
    bool uses_shared_offsets; // its twin's shared addresses are offsets in the team's slice
    uint32_t handles;         // the streams and events that a thread may create; 2 for more
    VEC(LaunchSite) sites;
    Kernels named; // the kernels whose address it takes
    VEC(SharedVariable) shared;
    uint32_t static_shared, shared_alignment;
    uint32_t emulated_shared; // stands for what the driver reserves, and precedes the static part
    uint32_t argument_bytes, argument_alignment, max_threads, required_block, cluster;
    uint32_t pressure;
    const char *obstacle;      // why it cannot be lowered, as a note
    const char *twin_obstacle; // why a worker cannot run it
    bool needs_own_grid;       // it could tell if it shared a hardware grid with others

    bool is_child, has_twin;
    bool has_one_caller; // of the runtime, in each row of a block
    BroodOverlap overlap;
    BroodBypass bypass;
    uint32_t most_calls;         // of a thread and all its descendants, or 0; see bypass.c
    bool is_bounded;             // by those, so that a trial may bypass it
    bool is_steady;              // a trial may, once its launches are counted; see steady.c
    bool must_be_lone;           // and only if its blocks have one thread
    bool may_be_direct;          // it is neither, but could get a direct root; see direct.cuh
    bool *decisive;              // for each byte of a steady kernel's arguments
    bool makes_pieces;           // its twin lets its implicit stream start while it runs
    bool takes_over, hands_over; // it can run in its parent's record, or another kernel in its own
    bool is_task;                // its grids of one thread run one to a lane
    bool lingers;                // it may go on to a loop after a launch
    uint32_t axes;               // the most of any grid of it that a worker runs
    bool is_cramped;             // it has no registers to keep its context in from block to block
    bool is_paced;               // those who run its blocks claim them one by one
    bool shared_varies;          // some launch of it does not tell its shared memory
    uint32_t most_threads;       // in a block of any launch on the device
    bool defers_launches; // its twin launches into the tail stream instead of the implicit one
    uint32_t block;       // the one shape that a worker runs it with, or 0
    uint32_t frame_words, task_bytes;
    uint32_t held_offset;         // in the locals of its root
    const struct Reach *reach;    // if its grids in a chain may skip the barrier between them
    const struct Terms *forecast; // the last gives the threads of a child; see forecast.c
    struct Places *places;        // in its twin, for the pass `suspension`
    PtxFunction *root, *capped_root, *lazy_root, *direct_root, *seed, *grid, *batch;
} Kernel;

// Kernels that are connected by launches. One worker runs all their twins.
typedef struct Graph {
    Kernels kernels;
    bool is_lowered;
    bool needs_brood; // it waits or passes arrays, so NVIDIA's runtime cannot run it
    uint32_t traits, argument_bytes, argument_alignment;
    uint32_t block_warps, block_shared, warp_shared, slice_alignment, registers;
    bool has_unknown_shared, has_deep_calls, twins_launch, has_dispatcher;
    bool twins_keep_teams, tasks_pause, may_overlap, has_pieces;
    bool has_driver; // a kernel that may queue wide grids with little beside them
    bool splits_members, has_wide_tails;
    bool has_reach;       // some kernel has
    bool counts_launches; // for some kernel that is steady or may be direct
    uint32_t task_units;
    uint32_t local_bytes; // the most that any of its entries declares
    Functions entries;    // but for its starters
    bool is_loaded_late;  // at its first tree, and not with the image
    PtxFunction *worker, *dispatcher, *finisher;
} Graph;

typedef struct Program {
    PtxModule *module; // the user's, linked with the scheduler's
    Arena *arena;
    const LowerOptions *options;
    uint32_t disabled;      // a bit for each BroodOptimisation
    Map from_scheduler;     // its functions and variables, by address
    Map summaries;          // by function; see calls.h
    Map in_created_streams; // the calls of flat bodies that name no special stream
    Map kernel_of;          // by function
    Functions originals;    // those that the user defines
    Functions addressed;    // the functions and kernels whose address the user's code takes
    Functions entries;      // the kernels that lowering writes
    Kernels kernels;        // those that launch or may be launched
    Kernels lowered;        // by index
    VEC(Graph *) graphs;    // those that are lowered
    PtxFunction *marker, *primer;
    Functions listed;   // the kernels in the table of entries, from its second place on
    bool has_recursion; // one of the originals calls itself
    bool has_heap;      // see heap.c
    uint8_t asked_attributes[BROOD_ATTRIBUTES]; // of the device, by some kernel
    Strings notes;       // one for each graph that is left to NVIDIA's runtime
    const char *refusal; // why the program cannot be built, once a pass has found that
} Program;

static inline bool is_enabled(const Program *program, BroodOptimisation optimisation) {
    return !(program->disabled >> optimisation & 1);
}

static inline bool allocates_on_stack(const PtxFunction *function) {
    PTX_EACH (inst, function)
        if (inst->op == PTX_OP_ALLOCA) return true;
    return false;
}

// Calls between separately compiled functions cost the workers registers. But in the other mode
// ptxas 13.0 hides the frame of a kernel with alloca from the driver, and under -g loses shared
// memory. The answer is final once there are entries.
static inline bool is_relocatable(const Program *program) {
    VEC_EACH (function, &program->module->functions)
        if (allocates_on_stack(*function)) return true;
    return program->options->is_relocatable;
}

static inline bool has_all(const Kernel *kernel, uint32_t traits) {
    return (kernel->traits & traits) == traits;
}

// Whether it has, or is to get, a starter under its own name.
static inline bool is_starter(const Kernel *kernel) {
    return kernel->graph->needs_brood && kernel->traits & BROOD_LAUNCHES;
}

static inline uint32_t align_up(uint32_t value, uint32_t alignment) {
    return (value + alignment - 1) / alignment * alignment;
}

static inline uint32_t larger(uint32_t a, uint32_t b) { return a > b ? a : b; }

// Of a record of this kernel.
static inline uint32_t record_units(const Kernel *kernel) {
    uint32_t padding =
        larger(kernel->argument_alignment, BROOD_RECORD_ALIGNMENT) - BROOD_RECORD_ALIGNMENT;
    uint32_t bytes =
        BROOD_HEADER_BYTES + padding + larger(kernel->argument_bytes, kernel->task_bytes);
    return align_up(bytes, BROOD_RECORD_UNIT) / BROOD_RECORD_UNIT;
}

static inline uint32_t packed_threads(uint32_t block) {
    return block % 2048 * (block >> 11 & 2047) * (block >> 22);
}
