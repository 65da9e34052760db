// What the scheduler, the lowering and the host runtime agree on. C, and CUDA written as C.
#pragma once

#include <stdint.h>

#include "abi/events.h"

#ifdef __CUDACC__
#define BROOD_SHARED_CODE static __device__ __forceinline__
#else
#define BROOD_SHARED_CODE static inline
#endif

enum {
    BROOD_RECORD_UNIT = 96,  // a header and 32 bytes of arguments; longer ones take further units
    BROOD_HEADER_BYTES = 64, // of a record
    BROOD_RECORD_ALIGNMENT = 32,
    BROOD_MAX_ARGUMENT_ALIGNMENT = 128,
    BROOD_COPIED_ARGUMENTS = 128, // bytes that a team keeps in shared memory
    BROOD_RELAUNCH_ARGUMENTS = BROOD_COPIED_ARGUMENTS / 2, // a grid's and its child's fit in those
    BROOD_FRAME_UNIT = 256,
    BROOD_HEAP_UNIT = 32,
    BROOD_MAP_PAGE_WORDS = 1 << 15, // a pool's map is a whole number of these
    BROOD_PLAIN_SHARED = 48 << 10,  // what a block gets without the host's opt-in
    BROOD_STREAM_SHARED = 16,       // what a block outside a worker takes for its implicit stream
    BROOD_DEFAULT_STACK = 1024,     // NVIDIA's limit, in bytes
    BROOD_STATIC_STACK = 2048,      // bytes of stack that recursion has at the default limit
    BROOD_CALLEE_FRAMES = 1024,     // bytes past those, for the calls that its deepest frame makes
    BROOD_TASK_SLICE = 528,         // bytes that each warp of a worker with tasks has at least
    BROOD_TASK_WORDS = 16,          // past its header, that a task gets in registers
    BROOD_TASK_LAUNCHES = 4,        // that a task may make in one round without asking
    BROOD_MAX_THREADS = 1024,
    BROOD_DISPATCHER_THREADS = 256,
    BROOD_VOTE_SIZES = 32,
    BROOD_MOST_VOTES = 16, // of one grid; more than this make its size real
    BROOD_ATTRIBUTES = 256,
    BROOD_LIMITS = 8,
};

// Units of memory, and a bit for each that is in use. Unit 0 is never handed out.
typedef struct BroodPool {
    char *units;
    uint32_t *map;
    uint32_t capacity; // a multiple of 32
} BroodPool;

// Where a tree takes its next units of a pool.
typedef struct BroodCursor {
    uint32_t place;
    uint32_t missed_units; // that a search of the whole pool has not found in a row, or 0
    uint32_t padding[30];
} BroodCursor;

// One launch tree's counters, all zero between trees. Busy ones have a cache line each.
typedef struct BroodTree {
    uint64_t pushed, pad0[15];  // entries put in the ring
    uint64_t tickets, pad1[15]; // places in the ring handed to fetchers
    uint64_t retired, pad2[15]; // entries whose work has ended
    BroodCursor record_cursor, frame_cursor, handle_cursor;
    uint32_t done, pad3[31];

    uint32_t demand, tail_demand, pad5[30]; // what the host's grid has launched; see demand_of()

    uint64_t reservations;   // see pollers.cuh
    int32_t tasks, pad8[29]; // launched, and not yet run to their end

    uint32_t chances, next_chance, pad9[30]; // to found a persistent grid; see takes_chance()

    // The dispatcher's queue of real grids, and its workers.
    uint32_t real_pushed, pad6[31];
    uint64_t census; // see census.cuh
    uint32_t real_taken, real_retired, workers_started;
    uint32_t workers_gone;         // of those that the host has started
    int32_t permits;               // how many more of the workers may leave
    uint32_t evictions, is_relay;  // see step_aside()
    uint32_t hogs, dependent_jobs; // in flight; see JobKind
    uint32_t finishing;            // blocks that are making a batch's successors ready

    uint32_t tail_first, tail_last; // the tail launches of the host's grid
    uint32_t leftovers[32];         // its streams and events that nobody destroyed, by lane
    int32_t units_in_use;           // counted by a checked build only
    uint32_t lock;                  // held around a tree that the host does not keep from others
    uint32_t has_started_rest;      // a lazy root has
    uint32_t direct_last;           // of the chain that a direct root makes
    uint32_t pad7[14];
} BroodTree;

// The leading fields of cudaFuncAttributes, and what the dispatcher must know of the other forms.
typedef struct BroodKernelInfo {
    uint64_t static_shared, constant_bytes, local_bytes;
    int32_t max_threads, registers, ptx_version, binary_version, cache_mode, max_dynamic_shared;
    int32_t carveout;
    int32_t batch_max_threads;
    int32_t grid_max_threads; // of its grid form; 0 if its own code is the better one
    int32_t grid_max_shared;  // the dynamic shared memory that its real grids may have
} BroodKernelInfo;

// What device code may ask about. A BroodKernelInfo for each kernel follows it.
typedef struct BroodDeviceInfo {
    int32_t device, device_count, runtime_version, cache_config;
    uint64_t limits[BROOD_LIMITS];
    int32_t attributes[BROOD_ATTRIBUTES];
    uint8_t has_attribute[BROOD_ATTRIBUTES];
} BroodDeviceInfo;

// What all trees of an image share in one context.
typedef struct BroodCommon {
    uint32_t records_ran_out; // for the host to explain
    uint32_t has_given_up;
    int32_t real_launches; // pending in NVIDIA's runtime
    uint64_t heap;         // see brood_heap_at()
    uint64_t heap_limit; // on the bytes in use there and in NVIDIA's; 0 until there is such a pool
    uint64_t heap_bytes;
} BroodCommon;

// For each power of two of a kernel's blocks, a signed count of how slow its grids were in workers.
typedef struct BroodVotes {
    uint64_t by_size[BROOD_VOTE_SIZES];
    uint64_t last_long_block; // when it ended, in nanoseconds
    uint64_t launches;        // in all its counted trees
} BroodVotes;

// What a marker does: one of these, or it records an event of that BroodEventKind.
enum { BROOD_MARK_LOCK = 0x100, BROOD_MARK_UNLOCK, BROOD_MARK_NOTHING };

// The last parameter of every kernel that lowering adds.
typedef struct BroodSettings {
    BroodPool records, frames;
    BroodTree *tree;
    uint64_t *ring;
    uint32_t *real_queue;
    const BroodDeviceInfo *device;
    BroodCommon *common;
    BroodTracing tracing;
    uint32_t ring_mask, real_mask;
    uint32_t first_cursor; // trees that may run together start at different places in the pools
    uint32_t invitations_per_warp;  // how many ring entries a team may add for a grid, by its width
    uint32_t workers, worker_warps; // as many as the device holds at once
    uint32_t workers_inverse;       // 2^32 / workers, rounded down
    uint32_t slice_bytes;           // of dynamic shared memory, for each warp of a worker
    uint32_t stack_bytes;           // for each thread of a kernel with recursive functions
    uint32_t demand_per_worker;     // in warps, where the host starts a tree of known size
    uint32_t has_dispatcher;        // which starts the workers; else the host has started them all
    uint32_t has_real_long_grids;   // see trial.c
    uint32_t counted_root;          // its index plus one, if the tree is to count its launches
    uint32_t direct_calls;    // that each thread of a direct root may make of NVIDIA's runtime
    uint32_t overlaps_root;   // the workers do not wait for the host's grid to end
    uint32_t has_few_callers; // in its root, after which all workers start
    uint32_t is_only_root; // no workers follow the host's grid, since it is sure to launch nothing
    uint32_t real_limit;   // on the launches that are pending in NVIDIA's runtime
    uint32_t grid[3], block[3], shared_bytes; // the host's launch, for a seed; or a real grid's
    uint32_t real_record;                     // what a real grid runs, or a finisher completes
    uint32_t real_launches;                   // a finisher's: those that end with it
    uint32_t job_kinds;                       // the same: its job's JobKind bits
    uint32_t mark;                            // a marker's
    uint32_t has_limited_children;            // some may have less than BROOD_PLAIN_SHARED
} BroodSettings;
