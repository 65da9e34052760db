// The host runtime of lowered images. It goes into the user's program, so it needs only libc and
// the CUDA runtime, and none of its names is visible there. It makes launches faster, never right:
// a launch that it does not see, or hands back, goes to the kernel's own code.
#pragma once

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdbool.h>

#include "abi/arena.h"
#include "abi/facts.h"
#include "abi/manifest.h"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        cudaError_t status_ = (call);                                                              \
        if (status_ != cudaSuccess) return status_;                                                \
    } while (0)

// No call of CUDA's gives this.
#define BAD_SETTING ((cudaError_t)-1)

enum { NVIDIA_PENDING_LIMIT = 2048, NVIDIA_SYNC_DEPTH = 2 };

// ---- image.c: what is the same in every context ----

// The CUDA runtime knows its arena by the address of this, and each kernel that lowering added by
// the address of its name in a manifest.
typedef struct Image {
    const BroodManifest *manifests;
} Image;

// A way in which host code names a kernel of an image: a stub, or a handle of CUDA's.
typedef struct Known {
    struct Known *next;
    const void *_Atomic key; // NULL once it is forgotten
    const void *stub;
    const Image *image;
    const char *name;
    bool is_lowered, is_parent; // for some architecture
    uint32_t trace_name;        // see trace_add_name()
} Known;

void note_kernel(const Image *image, const void *stub, const char *name);
// From now on `handle` names the same kernel as `stub`, which need not be one that is known.
void note_handle(const void *handle, const void *stub);
void forget_kernels(const Image *image);
// NULL for a kernel whose launches need no scheduler, trace or larger stack.
const Known *find_known(const void *key);
const void *find_stub(const Image *image, const char *name);
bool has_recursion(const Image *image);
// That of the code which the current context has.
const BroodManifest *loaded_manifest(const Image *image);

static inline const BroodManifest *next_manifest(const BroodManifest *manifest) {
    return (const BroodManifest *)((const char *)manifest + manifest->size);
}

static inline const BroodKernelEntry *kernels_of(const BroodManifest *manifest) {
    return (const BroodKernelEntry *)(manifest + 1);
}

static inline const BroodGraphEntry *graphs_of(const BroodManifest *manifest) {
    return (const BroodGraphEntry *)(kernels_of(manifest) + manifest->kernel_count);
}

// The entries that hold the code of a BroodKernelEntry. Some are 0.
#define FORMS_OF(kernel)                                                                           \
    {                                                                                              \
        (kernel)->root, (kernel)->capped_root, (kernel)->lazy_root, (kernel)->direct_root,         \
            (kernel)->grid, (kernel)->batch                                                        \
    }

static inline const char *named(const BroodManifest *manifest, BroodName name) {
    return (const char *)manifest + name;
}

// ---- context.c ----

enum { MOST_SLOTS = 16 }; // of each kind; past this, trees take turns

// Memory for one launch tree at a time.
typedef struct Slot {
    struct Slot *next;
    char *memory;
    uint32_t index;
    unsigned long long owner; // the stream that used it last, or the capture
    cudaStream_t captured_stream;
    pthread_t capturing_thread;
    cudaEvent_t
        finished; // after its last tree, if that was captured or the context has several slots
    unsigned long long finished_in; // the owner then
} Slot;

typedef struct Slots {
    Slot *first; // the one that was used last
    uint32_t count;
} Slots;

// How workers are launched.
typedef struct WorkerShape {
    uint32_t workers, warps, slice_bytes;
    int shared_percent; // of a multiprocessor's shared memory
} WorkerShape;

// How a tree runs. A trial tries the rivals of the usual way in this order.
typedef enum Way {
    WAY_USUAL, // to a trial: whichever of the others the kernel's trees start out in
    WAY_BYPASS,
    WAY_PLAIN,
    WAY_TWINS, // the same, whatever the votes say
    WAY_REAL_LONG_GRIDS,
    WAY_LAZY,
    WAY_COUNT
} Way;

// A tree that lies between two events.
typedef struct Timing {
    cudaEvent_t start, stop;
    Way way; // WAY_COUNT once its trial has no more use for it
} Timing;

enum { TRIAL_ROUNDS = 2, MOST_TIMINGS = 2 * TRIAL_ROUNDS };

// See trial.c.
typedef struct Trial {
    Timing timings[MOST_TIMINGS];     // a ring
    uint32_t judged, pending;         // of those
    bool has_time;                    // the usual way's is known well enough to try a rival
    Way way;                          // that the timed trees take
    uint32_t turn;                    // of the rivals
    uint32_t rounds, ties;            // timed trees since that changed
    float usual, latest;              // the last time that way, and any way, in milliseconds; or 0
    bool follows_votes, doubts_votes; // trees have real grids by their votes, and became slower
    float before_votes;               // the last time without, until one with them is known
    uint64_t trees, next_tree;        // so far, and the next to be timed
} Trial;

// All that a steady tree's launches follow from.
typedef struct Likeness {
    dim3 grid, block;
    char decisive[BROOD_MOST_DECISIVE];
} Likeness;

// The launches of a steady kernel's trees; see bypass.c.
typedef struct Tally {
    enum { TALLY_NONE, TALLY_WANTED, TALLY_ON_DEVICE, TALLY_ON_ITS_WAY, TALLY_KNOWN } state;
    Likeness of;
    uint64_t launches, total; // of one such tree, and of all that have been counted
} Tally;

typedef struct GraphState {
    WorkerShape hosted, dispatched; // by who starts them; no workers until they are planned
    bool lacks_shared;              // some block that may be launched does not fit the first kind
    uint64_t trees;                 // that the host has launched
    bool has_slow_grids;            // which are to be real ones
    bool needs_twins; // some may be launched with more threads than its own code takes
    bool is_primed;
    size_t frame; // the largest of its entries, if it needs a stack
} GraphState;

typedef struct KernelState {
    const void *stub;
    int root_max_threads, root_max_shared; // 0 until the root is prepared
    bool is_described;
    bool was_captured, captures_slow_twins;
    Trial trial;
    Tally tally;
} KernelState;

typedef struct Allocation {
    struct Allocation *next;
    void *memory;
} Allocation;

// A limit as the user has set it, which may be to 0.
typedef struct UserLimit {
    bool is_set;
    size_t value;
} UserLimit;

// What one CUDA context has from us, for one image.
typedef struct Context {
    struct Context *next;
    const Image *image;
    unsigned long long id; // the driver's, which a reset changes
    int device;
    UserLimit pending_limit, sync_depth;
    size_t user_stack, stack_limit; // the user's own limit, and the driver's as we left it
    size_t refused_stack;           // the lowest limit that there was no memory for

    // These come with its first launch tree.
    const BroodManifest *manifest;
    char *arena;
    int most_shared; // that a block may opt in to
    KernelState *kernels;
    GraphState *graphs;
    BroodDeviceInfo *info; // a copy of the device's
    bool info_has_changed;
    BroodSettings settings; // those that all trees share
    size_t sized_for;       // the pending limit that the records were counted for
    bool has_tried_heap;
    cudaStream_t setup_stream;
    cudaEvent_t setup_done;
    bool has_pending_setup;
    cudaStream_t votes_stream;
    BroodVotes *votes;                   // a late copy of the device's
    unsigned long long bypassing_stream; // its ID plus one, once that may take the bypass_places()
    cudaEvent_t large_bypass; // after the last such tree that took more than its usual places
    Allocation *allocations;
    Slots for_streams, for_captures;
    bool has_used_arena_slot;
} Context;

// A visit holds the runtime's lock. It may allocate while some stream is being captured, and the
// errors of its calls do not become the thread's last error. A signal's handler that interrupts one
// is refused another.
typedef struct Visit {
    Context *context;
    enum cudaStreamCaptureMode mode;
    bool had_error;
} Visit;

// Whether there has been a visit. One makes CUDA start a context, if it has none.
bool has_contexts(void);
cudaError_t begin_visit(Visit *visit, const Image *image);
// Drops the errors so far. Later ones are the user's to see.
void forget_errors(const Visit *visit);
void end_visit(Visit *visit);

// Takes one of the image's contexts out of all visits' reach; NULL if it has no more.
Context *take_context(const Image *image);
// Whether this runtime still serves the CUDA context of one that has been taken.
bool has_other_images(const Context *taken);

// ---- unload.c ----

// Call before its code is unloaded. It frees what the image has in the current context, and in each
// device's primary one.
void close_image(const Image *image);
// Destroys what its trees have been tracked and timed with.
void forget_trees(Context *context);
// Frees the host's memory alone.
void free_context(Context *context);

// ---- attributes.c ----

cudaError_t set_attribute(const BroodManifest *manifest, BroodName name,
                          enum cudaFuncAttribute attribute, int value);

// These take any kernel.
// Call once CUDA has set an attribute. The kernel's other forms get it too.
cudaError_t spread_attribute(const void *kernel, enum cudaFuncAttribute attribute, int value);
// Call with CUDA's answer about the kernel's occupancy.
cudaError_t limit_to_root(int *blocks, const void *kernel, int threads, size_t shared);

// ---- context.c: all from here on need a visit, or a context that has been taken ----

cudaError_t open_context(Context *context);
// Call before the context is destroyed.
void close_context(Context *context);
// Call on taking anything from CUDA. A library then gives that back when it is unloaded.
void finish_at_end(void);
// Says so if a device call has failed for lack of records.
cudaError_t explain_refusals(Context *context);
// Leaves `*value` as it is if the variable is not set. Explains a BAD_SETTING.
cudaError_t number_from_environment(const char *name, size_t low, size_t high, size_t *value);

// ---- peers.c ----

// Call with the number of this runtime's images in a context, when that grows.
void announce_images(uint32_t count);
// The most that may have launched trees in any one context.
uint32_t count_images(void);
// Whether the process has another runtime than this.
bool has_peers(void);
// Tells every runtime of the process which stack limit of the user's one of the driver's is for.
void announce_stack(size_t drivers, size_t users);
// The user's limit that was last announced for this one, or else the same.
size_t find_announced_stack(size_t drivers);

// ---- setup.c ----

cudaError_t find_setup_stream(Context *context, cudaStream_t *stream);
// These two take effect by the next await_setup(). The first `zeroed` bytes are then zero.
cudaError_t allocate(Context *context, char **memory, size_t size, size_t zeroed);
cudaError_t upload(Context *context, void *to, const void *from, size_t size);
cudaError_t await_setup(Context *context, cudaStream_t stream, bool is_captured);
void forget_setup(Context *context);

// ---- prime.c ----

// Of a multiprocessor's shared memory. A root must leave that much of its cache to workers that
// overlap it.
enum { MOST_OVERLAPPED_PERCENT = 30 };

// Call for each tree.
cudaError_t prime_for(Context *context, uint32_t graph);

// ---- pools.c ----

cudaError_t size_pools(Context *context, const BroodGraphEntry *graph);
// Call once CUDA has been given a new one.
cudaError_t note_heap_limit(Context *context);

// ---- describe.c ----

BroodKernelInfo *info_of(const Context *context, uint32_t kernel);
// Reads from the driver what the host has allowed the kernel, by whatever call.
cudaError_t read_opt_in(Context *context, uint32_t kernel);
cudaError_t describe_graph(Context *context, uint32_t graph, bool has_dispatcher);

// ---- workers.c ----

cudaError_t shape_workers(Context *context, uint32_t index);

// ---- votes.c ----

// Call before each tree, and the next one after its launches.
void count_votes(Context *context, uint32_t graph);
bool are_votes_due(const Context *context, uint32_t kernel);
cudaError_t fetch_votes(Context *context);
void forget_votes(Context *context);

// ---- trial.c ----

typedef struct TrialPlan {
    Way way;
    bool is_timed;
} TrialPlan;

enum { MORE_RIVALS_SOON = 1 << WAY_COUNT };

// Comes first for each tree, once the votes have given its graph real grids.
void note_votes(Trial *trial);
// Call both for each tree. `rivals` has a bit for each other Way that this one could take, and may
// have the one above. `runs_alone` says that its time would tell something.
void judge_trial(Trial *trial);
TrialPlan plan_trial(Trial *trial, uint32_t rivals, bool runs_alone);
// Call around the launches of a tree that is timed.
cudaError_t start_trial(Trial *trial, cudaStream_t stream);
cudaError_t stop_trial(Trial *trial, cudaStream_t stream);
void forget_trials(Context *context);

// ---- limits.c ----

// Raises the stack limit where the graph's code needs more than the user's own would.
cudaError_t fit_stack(Context *context, uint32_t index, uint32_t *stack_bytes);
// The same for a kernel that is launched as it is.
cudaError_t fit_plain_stack(Context *context);
// Lowers the limit to the user's again, if no other image can have a use for it.
void restore_stack(const Context *context);
// Call once CUDA has been told.
void note_limit(Context *context, enum cudaLimit limit, size_t value);
cudaError_t read_limit(const Context *context, enum cudaLimit limit, size_t *value);

// ---- slots.c ----

typedef struct Booking {
    Slot *slot;
    bool is_captured;  // so that the slot must be locked on the device
    bool is_contended; // a tree of another stream may be running
} Booking;

cudaError_t book_slot(Context *context, cudaStream_t stream, Booking *booking);
// Trees that are under way or captured keep their memory.
void forget_slots(Context *context);
cudaError_t note_finish(Context *context, const Booking *booking, cudaStream_t stream);

// ---- gate.c, which needs no visit ----

// A launch's place among those that the host's threads are making.
typedef struct Passage {
    struct Passage *next;
    cudaStream_t stream; // never 0
    bool is_tree;
    void *context; // the driver's, or NULL if the thread has none yet
} Passage;

// Waits for the earlier launches that could come into this one's tree, or it into theirs.
void enter_gate(Passage *passage);
void leave_gate(Passage *passage);
// Whether this thread is between the two, as a signal's handler may find it.
bool is_launching(void);

// ---- launch.c: the one way into a host launch, which makes its own visit ----

// A launch from the host, of any kernel. The stream is never 0.
typedef struct Launch {
    const void *key;
    cudaLaunchConfig_t config;
    void **arguments;
    cudaError_t status;
    const Known *known;
    BroodTracing tracing;
    Passage passage;
} Launch;

static inline double count_threads(const cudaLaunchConfig_t *config) {
    dim3 grid = config->gridDim, block = config->blockDim;
    return (double)grid.x * grid.y * grid.z * block.x * block.y * block.z;
}

// Those that may call the device runtime.
static inline double count_callers(const BroodKernelEntry *kernel,
                                   const cudaLaunchConfig_t *config) {
    double threads = count_threads(config);
    return kernel->has_one_caller ? threads / config->blockDim.x : threads;
}

// True if the launch is done with, and has its status. Else the caller is to make it as it is.
// In either case it must then end the launch.
bool begin_launch(Launch *launch);
cudaError_t end_launch(Launch *launch);
cudaError_t launch_marker(const BroodManifest *manifest, BroodSettings settings, uint32_t mark,
                          cudaStream_t stream);

// ---- forecast.c ----

// A guess at the threads of the launch's largest child that may be slow in a worker; or 0.
int32_t forecast_threads(const Context *context, uint32_t index, const Launch *launch);

// ---- bypass.c: `index` is that of the launch's kernel ----

// In NVIDIA's runtime, for a tree that others may run beside.
uint32_t bypass_places(const Context *context);
// True if the facts alone say that NVIDIA's runtime is faster at this tree, and it has its places.
bool book_bypass(Context *context, uint32_t index, const Launch *launch, const Booking *booking);
// The bit of that Way if a trial may take it, or MORE_RIVALS_SOON, or 0. Call for each tree.
uint32_t offer_bypass(Context *context, uint32_t index, const Launch *launch,
                      const Booking *booking);
// Whether a tree that is offered that is to take it until a trial finds brood faster.
bool starts_bypassed(const Context *context, uint32_t index, const Launch *launch);
// Whether the tree that was last offered that is sure to launch nothing.
bool is_childless(const Context *context, uint32_t index);
// Whether a timed tree is to count its launches. Call the next one after it, in either case.
bool wants_tally(const Context *context, uint32_t index);
void advance_tally(Context *context, uint32_t index);
// Call after the launch of a tree that a trial has bypassed.
cudaError_t note_bypass(Context *context, uint32_t index, const Booking *booking,
                        cudaStream_t stream);
// The places in NVIDIA's runtime that this tree's dispatcher may count on.
uint32_t dispatcher_places(const Context *context, const Booking *booking);
void forget_bypasses(Context *context);
