// The scheduler's questions to the lowering. They appear in its PTX as brood_ask and brood_tell
// instructions, which the lowering replaces with constants and registers, so that ptxas drops what
// a program does not need.
#pragma once

#include "abi/layout.h"

// What a kernel does, through all that it calls, and what the lowering has decided about it.
typedef enum BroodTrait {
    BROOD_BRIEF = 1 << 0, // no loop and no call: a block ends within microseconds
    BROOD_LOOSE = 1 << 1, // its threads share nothing, so warps may run ahead to other blocks
    BROOD_CALLS_RUNTIME = 1 << 2,
    BROOD_TAILS = 1 << 3,    // may launch into the tail stream
    BROOD_STREAMS = 1 << 4,  // may use streams other than the implicit, tail and unordered ones
    BROOD_SUSPENDS = 1 << 5, // waits or yields
    BROOD_YIELDS = 1 << 6,   // polls, and gives its team to other work when that takes long
    BROOD_POLLS = 1 << 7,    // may spin on global memory
    BROOD_PINNED = 1 << 8,   // suspends with addresses that name a place in the worker
    BROOD_WIDE = 1 << 9,     // a worker may run it with several blocks
    BROOD_EVENTS = 1 << 10,
    BROOD_IMPLICIT = 1 << 11, // may use its block's implicit stream
    BROOD_BARRIERS = 1 << 12,
    BROOD_COLLECTIVES = 1 << 13, // of a warp, which may name lanes that have returned
    BROOD_EVEN = 1 << 14, // its blocks take about as long as one another, and do not wait or poll
    BROOD_DETACHED = 1 << 15, // leaves its team nothing to hand on: a leaf, or wide with only tails
    // A record keeps only the traits above.
    BROOD_LEAF = 1 << 16,       // neither calls the runtime nor polls
    BROOD_RECURSES = 1 << 17,   // keeps frames of device functions on a stack of ours
    BROOD_UNANIMOUS = 1 << 18,  // no thread of its team can end before it has passed every barrier
    BROOD_UNORDERED = 1 << 19,  // may launch into the fire-and-forget stream
    BROOD_RELAUNCHES = 1 << 20, // its first launch may need no record; see relaunch.cuh
    BROOD_OBSERVES = 1 << 21,   // may learn that another grid has written, as from a flag
    BROOD_LAUNCHES = 1 << 22,   // makes records or handles, or waits
    BROOD_LAUNCHES_IN_LOOP = 1 << 23,
    BROOD_ALWAYS_REAL = 1 << 24,     // it has no twin, so each of its grids is a real one
    BROOD_REAL_IF_WIDE = 1 << 25,    // a worker holds fewer of its blocks than the hardware would
    BROOD_REAL_IF_LARGE = 1 << 26,   // a launch may ask for more shared memory than a worker has
    BROOD_BATCHES = 1 << 27,         // many of its grids can be one real grid
    BROOD_REAL_IF_SLOW = 1 << 28,    // its twin may be slower than itself; see timing.cuh
    BROOD_REAL_IF_FASTER = 1 << 29,  // only a trial can tell that of its long grids; see trial.c
    BROOD_MEASURES_SHARED = 1 << 30, // it could tell if it got more shared memory than it was given
} BroodTrait;

enum {
    BROOD_MAY_BE_REAL = BROOD_ALWAYS_REAL | BROOD_REAL_IF_WIDE | BROOD_REAL_IF_LARGE |
                        BROOD_REAL_IF_SLOW | BROOD_REAL_IF_FASTER,
    // A tree with a child of this kind cannot do with workers that the host starts.
    BROOD_NEEDS_DISPATCHER = BROOD_POLLS | BROOD_ALWAYS_REAL | BROOD_REAL_IF_WIDE,
};

// The optimisations, as OPTIMISATION(id, name). The scheduler is correct with any of them off.
#define BROOD_EACH_OPTIMISATION(OPTIMISATION)                                                      \
    OPTIMISATION(CONTINUATION, "continuation")                                                     \
    OPTIMISATION(BATCH, "batch")                                                                   \
    OPTIMISATION(PERSISTENT, "persistent")                                                         \
    OPTIMISATION(COARSENING, "coarsening")                                                         \
    OPTIMISATION(INLINING, "inlining")                                                             \
    OPTIMISATION(TASKS, "tasks")                                                                   \
    OPTIMISATION(OVERLAP, "overlap")                                                               \
    OPTIMISATION(BYPASS, "bypass")                                                                 \
    OPTIMISATION(LAZINESS, "laziness")                                                             \
    OPTIMISATION(TIMING, "timing")                                                                 \
    OPTIMISATION(HEAP, "heap")                                                                     \
    OPTIMISATION(SPECIALISATION, "specialisation")

typedef enum BroodOptimisation {
#define BROOD_ENUMERATE(id, name) BROOD_OPT_##id,
    BROOD_EACH_OPTIMISATION(BROOD_ENUMERATE)
#undef BROOD_ENUMERATE
} BroodOptimisation;

// When a root's children may start while it runs.
typedef enum BroodOverlap {
    BROOD_NEVER_OVERLAPS,
    BROOD_OVERLAPS_IF_WIDE,
    BROOD_OVERLAPS_IF_LONE
} BroodOverlap;

// When the host launches a kernel's own code, by the threads of its one block.
typedef enum BroodBypass {
    BROOD_NEVER_BYPASSES,
    BROOD_BYPASSES_IF_LONE,
    BROOD_BYPASSES_IF_ONE_ROW
} BroodBypass;

// brood_ask.kernel: about any kernel, by its index. All are 0 for an index that names none.
typedef enum BroodKernelFact {
    BROOD_KERNEL_TRAITS,
    BROOD_KERNEL_ARGUMENT_BYTES,
    BROOD_KERNEL_ARGUMENT_ALIGNMENT,
    BROOD_KERNEL_STATIC_SHARED,
    BROOD_KERNEL_EMULATED_SHARED, // what its twin has before that, outside all the user's limits
    BROOD_KERNEL_MAX_THREADS,
    BROOD_KERNEL_REQUIRED_BLOCK, // packed as by BROOD_PACK_BLOCK; 0 for any
    BROOD_KERNEL_BLOCK,          // the same, if all launches from the device have one
    BROOD_KERNEL_CLUSTER,        // its blocks in a cluster, packed the same way; 0 for none
    BROOD_KERNEL_IS_ALLOWED,     // it does nothing that a worker could not
    BROOD_KERNEL_RESERVES_TEAMS, // see pollers.cuh
    BROOD_KERNEL_TAKES_OVER,     // it can run in its parent's record; see relaunch.cuh
    BROOD_KERNEL_TASK_BYTES, // that its record has past the header; 0 if it never runs as a task
} BroodKernelFact;

#define BROOD_PACK_BLOCK(x, y, z) ((x) | (y) << 11 | (z) << 22)

// brood_ask.index gives this for an address that is no kernel of the graph.
enum { BROOD_NO_KERNEL = 0x7fff };

// brood_ask.code: the place of a kernel in the table of entries; 0 if there is none.
typedef enum BroodForm {
    // These belong to the user's kernel with the given index.
    BROOD_FORM_OWN,   // as the user wrote it
    BROOD_FORM_GRID,  // its launches make records, which may run at once
    BROOD_FORM_BATCH, // the same, for the grids of many records
    BROOD_FORM_FIRST, // its root or its seed
    // These belong to the graph.
    BROOD_FORM_WORKER,
    BROOD_FORM_DISPATCHER,
    BROOD_FORM_FINISHER,
    BROOD_FORM_MARKER,
} BroodForm;

// brood_ask.fact: about the code that the question ends up in.
typedef enum BroodFact {
    BROOD_OWN_INDEX,
    BROOD_OWN_TRAITS,
    BROOD_OWN_BLOCK,       // packed, if every launch has the same; else 0
    BROOD_OWN_FRAME_WORDS, // of local memory that a suspended thread keeps
    BROOD_OWN_HANDS_OVER,  // another kernel may take over its record
    BROOD_OWN_IS_PACED,    // its blocks are slow enough to be claimed one by one; see persistent.c
    BROOD_OWN_IS_CRAMPED,
    BROOD_OWN_COUNTS_VOTES, // at some barrier
    BROOD_OWN_LINGERS,      // it may go on to a loop after a launch
    BROOD_OWN_AXES,         // its grids have one block along any further ones
    BROOD_OWN_MAKES_PIECES, // its twin hands its implicit stream over as it goes; see pieces.cuh
    BROOD_OWN_HELD_OFFSET, // of the arguments of a launch that a root's thread holds, in its locals
    BROOD_GRAPH_TRAITS,    // of any kernel in the graph
    BROOD_GRAPH_ARGUMENT_BYTES,
    BROOD_GRAPH_ARGUMENT_ALIGNMENT, // the largest, of real grids too
    BROOD_GRAPH_BLOCK_WARPS,        // of the largest block that a worker runs
    BROOD_GRAPH_SLICE_ALIGNMENT,
    BROOD_TWINS_LAUNCH,
    BROOD_TWINS_KEEP_TEAMS, // some poll for more than locks, and cannot yield; see pollers.cuh
    BROOD_HAS_PIECES,       // a root or a twin may hand its implicit stream over in pieces
    BROOD_HAS_INDEPENDENT_GRIDS,
    BROOD_COUNTS_LAUNCHES, // the host may ask for that
    BROOD_HAS_WIDE_TAILS,  // some detached kernel launches
    BROOD_SPLITS_MEMBERS,  // see parts.cuh
    BROOD_TASK_UNITS,      // of each task's record; 0 in a graph without tasks
    BROOD_TASKS_PAUSE,     // some could launch more than BROOD_TASK_LAUNCHES, so all ask first
    BROOD_KERNEL_COUNT,    // in the image
    BROOD_TARGET_SM,
    BROOD_PTX_VERSION,
    BROOD_IS_TRACED,  // built with --brood-trace
    BROOD_IS_CHECKED, // built with --brood-checked
    BROOD_DISABLED,   // a bit for each BroodOptimisation that is off
} BroodFact;

// brood_ask.get and brood_tell.set: registers that live across the scheduler's functions.
typedef enum BroodSlot {
    // These belong to the user's thread, start at zero and survive a suspension.
    BROOD_SLOT_ERROR,
    BROOD_SLOT_OWNED,         // the streams and events that it made, as a list
    BROOD_SLOT_BURIED,        // see drop_destroyed_handles()
    BROOD_SLOT_OLDEST_SIGNAL, // of the queue of all that it has made; see take_signal()
    BROOD_SLOT_NEWEST_SIGNAL,
    BROOD_SLOT_OWN_STREAM, // its per-thread stream
    BROOD_SLOT_PASSED,     // arrays copied for its next launch, as a list
    BROOD_SLOT_SPARE_NEXT, // the run of records that it has taken in advance
    BROOD_SLOT_SPARE_END,
    BROOD_SLOT_SPARE_SIZE,
    BROOD_SLOT_DEMAND,      // what it has launched, as the tree's `demand` counts it
    BROOD_SLOT_OPEN_DEMAND, // the same of the buffer that it took last
    BROOD_SLOT_HAS_SHARED,  // see shares_own_grid()
    BROOD_SLOT_PIECE_FIRST, // of the implicit stream of a block of one thread; see pieces.cuh
    BROOD_SLOT_PIECE_LAST,
    BROOD_SLOT_CLOSED_LAST,
    BROOD_SLOT_PIECE_COUNT, // of its records, and then of those in closed pieces
    BROOD_SLOT_CLOSED_COUNT,
    BROOD_SLOT_HELD, // a launch that it keeps for its warp to run; see held.cuh
    BROOD_SLOT_HELD_BLOCK,
    BROOD_SLOT_STACK_TOP,
    BROOD_THREAD_SLOTS,
    // These are set anew whenever a block starts or resumes.
    BROOD_SLOT_TEAM = BROOD_THREAD_SLOTS, // its first warp
    BROOD_SLOT_TEAM_WARPS,
    BROOD_SLOT_TEAM_PLACE, // these five follow from the two above; see pinned()
    BROOD_SLOT_BARRIER,
    BROOD_SLOT_TEAM_THREADS,
    BROOD_SLOT_BARRIER_LANES,
    BROOD_SLOT_SLICE,
    BROOD_SLOT_THREAD, // in the team
    BROOD_SLOT_TID_X,
    BROOD_SLOT_TID_Y,
    BROOD_SLOT_TID_Z,
    BROOD_SLOT_CTAID_X,
    BROOD_SLOT_CTAID_END,
    BROOD_SLOT_CTAID_YZ, // packed like a grid's, for a twin that strides
    BROOD_SLOT_STRIDES,  // these two hold throughout a run
    BROOD_SLOT_IS_ON_BATCH,
    BROOD_SLOT_GENERATION, // how often the twin has relaunched itself
    BROOD_SLOT_GRID, // these three are a real grid's: its record, and the rest of its block's index
    BROOD_SLOT_CTAID_Y,
    BROOD_SLOT_CTAID_Z,
    BROOD_SLOT_BLOCK,        // the shape of a block that lanes run, packed
    BROOD_SLOT_RUNNING,      // the held launch that the warp is at
    BROOD_SLOT_HOLDER,       // and its lane
    BROOD_SLOT_HAS_RECORDS,  // a root's thread has taken some
    BROOD_SLOT_DIRECT_CALLS, // that it has made of NVIDIA's runtime
    // These are a task's; see task_queue.cuh.
    BROOD_SLOT_TASK_SITE,
    BROOD_SLOT_TASK_OWNER,
    BROOD_SLOT_TASK_CHAINS,
    BROOD_SLOT_TASK_NEXT,
    BROOD_SLOT_TASK_WORD, // the first of BROOD_TASK_WORDS
    BROOD_SLOT_IMPLICIT_LAST = BROOD_SLOT_TASK_WORD + BROOD_TASK_WORDS,
    BROOD_SLOT_TAIL_LAST,
    BROOD_SLOT_LOCALS, // local addresses
    BROOD_SLOT_STACK_BASE,
    // Each place that takes a parameter buffer has its own pair of these.
    BROOD_SLOT_OPEN_REF,
    BROOD_SLOT_OPEN_SIZE,
    BROOD_SLOT_COUNT
} BroodSlot;

// Where a thread takes up its twin. The places where it can suspend follow these.
enum { BROOD_SITE_START, BROOD_SITE_END, BROOD_FIRST_SITE, BROOD_MAX_SITES = 1 << 15 };

// Why a block suspends.
enum { BROOD_STOP_YIELD = 1, BROOD_STOP_WAIT = 2 };

// What a barrier gives when the thread must suspend and come to it again.
#define BROOD_MEETING_SUSPENDS 0xffffffffu

#define BROOD_SLOT_IS_WIDE(slot)                                                                   \
    ((slot) == BROOD_SLOT_STACK_TOP || (slot) == BROOD_SLOT_LOCALS ||                              \
     (slot) == BROOD_SLOT_STACK_BASE)
