// What the CPU device tells an observer. Every callback is optional, and no two run at once.
// A callback must not call into vm.h. The `tag` fields are the observer's own; all else is
// read-only.
#pragma once

#include "sim/vm/vm.h"

enum { VM_WARP_SIZE = 32 };

typedef uint32_t VmLanes; // a bit for each lane of a warp

#define EACH_LANE(lane, lanes)                                                                     \
    for (uint32_t lane, lane##_left = (lanes);                                                     \
         lane##_left && ((lane) = __builtin_ctz(lane##_left), true);                               \
         lane##_left &= lane##_left - 1)

// ---- Who ----

typedef struct VmWork VmWork;

// A variable's place in shared memory, or in a frame of local memory.
typedef struct VmPlacement {
    const PtxVariable *variable;
    uint32_t offset;
} VmPlacement;

typedef VEC(VmPlacement) VmPlacements;

// Valid from `block_start` to `block_end`.
typedef struct VmBlock {
    VmWork *grid;
    uint64_t id; // counts the device's blocks from 1
    VmDim index;
    uint32_t thread_count;
    const VmPlacements *shared; // by rising offset; `extern` arrays are last, at `dynamic_offset`
    uint32_t dynamic_offset, shared_end;
    uint32_t stepped_warps; // the observer's: a bit for each warp whose every `step` it wants
    void *tag;
} VmBlock;

// One call of a function, or the kernel itself, by some lanes of one warp.
typedef struct VmFrame {
    const PtxFunction *function;
    const struct VmFrame *caller; // NULL for the kernel
    const PtxInst *call;          // in the caller
    const VmPlacements *locals;   // .local and .param variables, by rising offset from `base`
    const uint64_t *base;         // for each lane, an offset in its local memory
    uint32_t size;
    bool is_kept; // the observer's: later calls get other local memory, until its caller returns
    void *tag;
} VmFrame;

// Some lanes of one warp at one instruction. A thread's number in its block is 32 * warp + lane.
typedef struct VmSite {
    VmBlock *block;
    uint32_t warp;
    VmLanes lanes;
    const PtxInst *inst;
    VmFrame *frame;
} VmSite;

// What a shuffle, a vote or the like does for the lanes of its site.
typedef struct VmCollective {
    VmLanes present; // at this instruction or at others of its kind
    VmLanes mask;
    bool is_shuffle;
    uint8_t sources[VM_WARP_SIZE]; // of a shuffle: the lane that each reads
} VmCollective;

// ---- Work and its order ----

typedef enum VmWorkKind {
    VM_WORK_GRID,
    VM_WORK_TRANSFER,
    VM_WORK_CALL,   // a host function
    VM_WORK_MARKER, // an event's record, a wait for one, a stream's synchronisation, or a free
} VmWorkKind;

typedef enum VmStreamKind {
    VM_STREAM_HOST,
    VM_STREAM_BLOCK, // the implicit stream
    VM_STREAM_THREAD,
    VM_STREAM_NAMED,
    VM_STREAM_FIRE_AND_FORGET,
    VM_STREAM_TAIL,
} VmStreamKind;

// An item in a stream. Valid from `submit` to `release`; a parent outlives its children's
// completion.
struct VmWork {
    VmWorkKind kind;
    uint64_t id; // counts the device's work from 1
    VmStreamKind stream;
    VmWork *parent;              // the grid that submitted it; NULL for the host
    uint32_t depth;              // 0 for the host's
    VmLaunch launch;             // of a grid
    const PtxFunction *function; // of a grid
    VmTransfer transfer;
    void *frees; // the allocation that a marker frees as it completes, or NULL
    void *tag;
};

// ---- Memory ----

typedef enum VmAccessKind { VM_LOAD, VM_STORE, VM_ATOMIC } VmAccessKind;

typedef enum VmOrder {
    VM_WEAK,
    VM_VOLATILE,
    VM_RELAXED, // atomics that name no order, too
    VM_ACQUIRE,
    VM_RELEASE,
    VM_ACQ_REL,
    VM_SEQ_CST, // membar and fence.sc
} VmOrder;

typedef enum VmScope { VM_SCOPE_BLOCK, VM_SCOPE_DEVICE, VM_SCOPE_SYSTEM } VmScope;

typedef enum VmRegion {
    VM_REGION_NONE,   // null, host memory or a wild address
    VM_REGION_GLOBAL, // constants too
    VM_REGION_SHARED,
    VM_REGION_LOCAL,
    VM_REGION_PARAMETERS,    // of a kernel
    VM_REGION_LAUNCH_BUFFER, // the arguments of a launch that is being put together
} VmRegion;

// Why the hardware would not make an access. The vm is as lenient as a GPU is about small overruns:
// exact bounds are for the observer to check.
typedef enum VmProblem {
    VM_NO_PROBLEM,
    VM_UNMAPPED,     // VM_REGION_NONE
    VM_OUT_OF_RANGE, // of the allocation, or of all the shared or local memory there is
    VM_FREED,
    VM_MISALIGNED,
    VM_READ_ONLY,
    VM_WRONG_SPACE,  // such as a local address in ld.global
    VM_FOREIGN,      // another block's shared memory, thread's locals or grid's parameters
    VM_ABSENT_BLOCK, // shared memory of a block of the cluster that has yet to start, or has ended
    VM_NO_PEER_ACCESS, // the memory of another GPU
} VmProblem;

// What an address means.
typedef struct VmTarget {
    VmRegion region;
    VmProblem problem;
    uint64_t address;         // global: the address; else the offset in the region
    VmAllocation *allocation; // global: the one it lies in or just beside; NULL between heap blocks
    uint64_t owner;           // shared and local: the block's id; parameters: the grid's
    VmBlock *neighbour;       // shared: the other block of the cluster whose it is, or NULL
    uint32_t owner_thread;    // local: the thread's number in that block
} VmTarget;

// What `address` means to the first lane of `site`, if it points at shared memory, local memory or
// a kernel's parameters; else the region is VM_REGION_NONE. A callback may call this.
VmTarget vm_private_target(const VmSite *site, uint64_t address);

// The accesses of one instruction. Those that the device runtime makes for a thread (the result of
// cudaMalloc, the arguments of printf) come with the call as their instruction. Passing arguments
// to a function is no access.
typedef struct VmAccess {
    VmAccessKind kind;
    PtxSpace space; // as the instruction names it
    VmOrder order;
    VmScope scope;
    uint32_t size;  // of the whole vector
    VmLanes failed; // the lanes whose target has a problem
    VmTarget targets[VM_WARP_SIZE];
    // The usual case, for which `targets` is not filled in: no lane fails, and all stay inside one
    // live allocation, or inside a region of their own.
    bool is_plain;
    VmRegion region;
    VmAllocation *allocation;
    uint64_t offsets[VM_WARP_SIZE];
} VmAccess;

// ---- The device runtime and faults ----

typedef enum VmMisuse {
    VM_NO_MISUSE,
    VM_BAD_STREAM, // a handle of the host or of another grid, or a destroyed one
    VM_BAD_EVENT,
    VM_BAD_FREE,
    VM_BAD_POINTER, // given to a copy or a fill
} VmMisuse;

// A call of the device runtime, malloc and free included, by one thread.
typedef struct VmApiCall {
    const char *name; // without decoration: "cudaLaunchDeviceV2", "cudaGetLastError", "free"
    VmStatus status;  // unless VM_SUCCESS, now the thread's last error
    bool reads_error; // cudaGetLastError and cudaPeekAtLastError
    VmMisuse misuse;
    uint64_t culprit;       // the handle or pointer that was misused
    VmTarget target;        // what that pointer means
    const VmLaunch *launch; // for a launch, accepted or not; its kernel may be NULL
    const PtxFunction *function;
} VmApiCall;

typedef enum VmStall { VM_AT_BARRIER, VM_AT_COLLECTIVE, VM_AT_WAIT, VM_SPINNING } VmStall;

typedef struct VmStalled {
    VmSite site;
    VmStall stall;
} VmStalled;

typedef struct VmFault {
    VmStatus status;
    const char *text; // without the place
    VmSite site;
    const VmStalled *stalled; // for a deadlock: everyone in the block of `site`
    size_t stalled_count;
    bool is_timeout; // the device was still getting on
    uint64_t callee; // of a call through a bad pointer
} VmFault;

// ---- The events ----

struct VmObserver {
    void *context;
    // Unused bytes to leave around each shared and local variable, so that an overrun of one does
    // not land in the next. A multiple of 16.
    uint32_t red_zone;
    // Generic addresses of shared and local memory and of parameters then name their owner, and are
    // VM_FOREIGN to all others.
    bool wants_owners;
    bool wants_slow_fences; // under a seed, a warp often lets others run after one

    // The addresses from which all but registered memory is drawn. Comes first.
    void (*address_range)(void *context, uint64_t start, uint64_t size);

    // `site` has one lane, or is NULL for the host, on whose own thread the event then comes,
    // unless it is a marker's free.
    void (*allocate)(void *context, const VmSite *site, VmAllocation *allocation);
    void (*free)(void *context, const VmSite *site, VmAllocation *allocation);
    void (*submit)(void *context, const VmSite *site, VmWork *work);

    // `after` starts only once `before` is complete, which it may be already. Comes between the
    // `submit` and the `start` of `after`. Besides, the first tail launch of a grid starts after
    // all the grid's threads and its other children, which `tails_start` announces.
    void (*order)(void *context, VmWork *before, VmWork *after);
    void (*start)(void *context, VmWork *work); // a transfer happens right after this
    void (*tails_start)(void *context, VmWork *grid);
    void (*complete)(void *context, VmWork *work); // with all that it launched
    void (*release)(void *context, VmWork *work);
    // The calling host thread has seen `work` complete; NULL stands for all work so far.
    void (*host_wait)(void *context, VmWork *work);
    // A call of the host that submitted work is about to return. No block is in mid-instruction.
    void (*host_resumes)(void *context, VmDevice *device);

    void (*block_start)(void *context, VmBlock *block);
    void (*block_end)(void *context, VmBlock *block);
    // `site->frame` is the frame that is entered or left, the kernel's own included.
    void (*enter)(void *context, const VmSite *site);
    void (*leave)(void *context, const VmSite *site);
    void (*exit)(void *context, const VmSite *site);
    // Comes before each instruction of a stepped warp. The lanes that its guard leaves `active` run
    // it. For each of its first two sources, `unused` has the lanes whose result does not depend on
    // it:
    // a selp takes the other, or the other is a zero that decides a product or an `and`.
    void (*step)(void *context, const VmSite *site, VmLanes active, const VmLanes unused[2]);
    // alloca gave the one lane of `site` these bytes of local memory.
    void (*stack_allocate)(void *context, const VmSite *site, uint32_t offset, uint32_t size);

    // Comes before the accesses. If some lanes failed, returning true skips them (they load zero)
    // where the device would otherwise fault.
    bool (*access)(void *context, const VmSite *site, const VmAccess *access);
    void (*fence)(void *context, const VmSite *site, VmOrder order, VmScope scope);

    // Each array has an entry for every warp of the block. All who `arrived` are ordered before all
    // who are `released`; the two differ only through bar.arrive.
    void (*barrier)(void *context, VmBlock *block, const VmLanes *arrived, const VmLanes *released);
    // The lanes have met at bar.warp.sync. Other collectives order no memory.
    void (*warp_sync)(void *context, const VmSite *site);
    // Comes in a stepped warp, and wherever a lane is outside its own mask or reads an absent one.
    void (*collective)(void *context, const VmSite *site, const VmCollective *collective);
    // Threads meet at a barrier of the whole block, but at different instructions or through
    // different calls. Comes before `barrier`.
    void (*split_barrier)(void *context, const VmSite *site, const VmSite *other);
    // The lanes commit their asynchronous copies, or wait for them. Here they are made at once.
    void (*copy_group)(void *context, const VmSite *site);
    // The lanes' wait has ended: all that their block had submitted when they called is complete,
    // which is its work with an id up to `last_work`.
    void (*wait)(void *context, const VmSite *site, uint64_t last_work);
    // The lanes have waited for the end of the grid that theirs overlaps. Only an observer with
    // this callback sees the host's work overlap, as it does unobserved under weak memory.
    void (*overlap_end)(void *context, const VmSite *site);
    // The lanes have gone round a polling loop many times without writing, and now let others run.
    void (*spin)(void *context, const VmSite *site);

    void (*api_call)(void *context, const VmSite *site, const VmApiCall *call);
    void (*fault)(void *context, const VmFault *fault);

    // How many registers the kernel has on a GPU, or 0 if that is not known. Asked at most once.
    uint32_t (*registers)(void *context, const PtxFunction *kernel);
    // Asked after each slice of a block. Unless it gives NULL, the device faults with that text.
    const char *(*reason_to_stop)(void *context);
};
