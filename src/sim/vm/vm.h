// The CPU device, as the host sees it: memory, modules, streams and launches.
//
// Managed and mapped memory have one address for both sides. Host code that follows any other
// device address crashes, as it does with a GPU. Every call is safe from several host threads.
#pragma once

#include <stdio.h>

#include "ptx/ir/ptx.h"

// The values are those of cudaError_t.
typedef enum VmStatus {
#define VM_STATUS(id, value, name, text) VM_##id = (value),
#include "sim/vm/status.def"
#undef VM_STATUS
} VmStatus;

typedef struct VmDevice VmDevice;
typedef struct VmContext VmContext;
typedef struct VmModule VmModule;
typedef struct VmKernel VmKernel;
typedef struct VmStream VmStream;
typedef struct VmEvent VmEvent;
typedef struct VmObserver VmObserver;

typedef struct VmDim {
    uint32_t x, y, z;
} VmDim;

// ---- The device ----

enum { VM_MAX_GPUS = 32, VM_MULTIPROCESSORS = 2, VM_MAX_MULTIPROCESSORS = 132 };

// With a seed or an observer the device is serial: one thing runs at a time, repeatably, and a
// call that submits work runs it, and returns once it has finished or can only spin.
typedef struct VmConfig {
    uint64_t seed;              // 0: the plain schedule; else another legal one, and junk in memory
    bool has_weak_memory;       // with a seed: see run/weak.h; work also waits for the host to wait
    bool has_finite_room;       // see schedule/room.h
    bool has_stray_streams;     // some that device code creates get the handle of a special one
    uint32_t threads;           // 0: one for each core
    uint32_t gpu_count;         // that it stands for, up to VM_MAX_GPUS; 0 means one
    uint32_t timeout_seconds;   // unless 0, a device that is busy for longer faults
    const VmObserver *observer; // may be NULL; must outlive the device
    FILE *output;               // of device printf, written when the host synchronises
    FILE *diagnostics;          // of faults and failed assertions; may be NULL
} VmConfig;

VmDevice *vm_create(const VmConfig *config, Error *error);
// Abandons unfinished work, and releases all modules, memory, streams and events.
void vm_destroy(VmDevice *device);

// `attribute` is a cudaDeviceAttr. Returns false for one that is unknown.
bool vm_attribute(int attribute, int *value);
// How many every device of the process says that it has. Call before making one.
void vm_set_multiprocessors(int count);
void vm_memory_info(VmDevice *device, size_t *free_bytes, size_t *total_bytes);

// The first fault sticks: all work is dropped, and submitting or synchronising returns its status.
VmStatus vm_fault_status(VmDevice *device);

// ---- Contexts ----

// A context lies on one of the GPUs, and has its own memory, modules, streams, limits and heap. All
// contexts share the device's addresses, its threads and its fault.
VmContext *vm_context_create(VmDevice *device, int gpu);
// Releases its memory and streams. Its work must be complete, unless the device has faulted.
void vm_context_destroy(VmContext *context);
// Lets the context's kernels touch the device memory of another GPU, or no longer: either what its
// pools gave, or the rest. Returns whether they could before.
bool vm_set_peer_access(VmContext *context, int gpu, bool is_pooled, bool is_allowed);

// `limit` is a cudaLimit.
VmStatus vm_get_limit(VmContext *context, int limit, size_t *value);
VmStatus vm_set_limit(VmContext *context, int limit, size_t value);

// ---- Memory ----

typedef enum VmMemoryKind {
    VM_MEMORY_DEVICE,
    VM_MEMORY_MANAGED,
    VM_MEMORY_PINNED,     // cudaHostAlloc
    VM_MEMORY_REGISTERED, // cudaHostRegister
    VM_MEMORY_VARIABLE,   // __device__ and __managed__
    VM_MEMORY_CONSTANT,   // __constant__
    VM_MEMORY_HEAP,       // a block from malloc or cudaMalloc in device code
} VmMemoryKind;

typedef struct VmAllocation {
    uint64_t address, size;
    uint8_t *bytes; // where it lies; not at `address` unless host code may use it
    VmMemoryKind kind;
    VmContext *context;          // NULL for what all contexts share
    int gpu;                     // the context's
    bool freed;                  // only an observed device remembers freed memory
    const PtxVariable *variable; // for variables and constants
    const char *call;            // of the host, that made it; or NULL
    void *tag;                   // the observer's
} VmAllocation;

// `kind` is DEVICE, MANAGED or PINNED. The memory is aligned to 4,096, and costs nothing until it
// is touched. Returns NULL when the device is full. `call` is for reports, and may be NULL.
void *vm_allocate(VmContext *context, VmMemoryKind kind, size_t size, const char *call);
// Says of new device memory that a pool gave it.
void vm_mark_pooled(VmDevice *device, void *pointer);
// Takes only what vm_allocate() returned, else gives VM_INVALID_VALUE. It does not synchronise.
VmStatus vm_free(VmDevice *device, void *pointer);
VmStatus vm_register_memory(VmDevice *device, void *pointer, size_t size);
VmStatus vm_unregister_memory(VmDevice *device, void *pointer);
// Copies out the allocation that holds `pointer`, or whose trailing guard does: compare with
// `size`. Returns false for ordinary host memory.
bool vm_find_allocation(VmDevice *device, const void *pointer, VmAllocation *found);
// Whether `pointer` lies in the range that vm_allocate() draws from, allocated or not.
bool vm_owns_address(const VmDevice *device, const void *pointer);

// ---- Modules ----

// Places and initialises the variables. Functions are decoded when first run. `ptx` is a linked
// program; it must not change, and must outlive the device. Contexts that load the same one share
// its managed variables.
VmModule *vm_load(VmContext *context, const PtxModule *ptx, Error *error);
// Frees the variables that are not managed. Its work must be complete.
void vm_unload(VmModule *module);
// NULL if the module defines no such kernel.
VmKernel *vm_find_kernel(VmModule *module, const char *name);
// A global, managed or constant variable; NULL if there is none. `size` may be NULL.
void *vm_find_symbol(VmModule *module, const char *name, size_t *size);

typedef struct VmKernelInfo {
    const PtxFunction *function;
    uint32_t parameter_bytes; // laid out by ptx_parameter_layout()
    uint32_t static_shared_bytes, constant_bytes, local_bytes;
    uint32_t registers, max_threads;
    uint32_t max_dynamic_shared_bytes;
    VmDim cluster; // all zero unless the kernel requires one
    bool needs_cluster, allows_large_clusters;
    uint32_t sm; // the module's target: 90
} VmKernelInfo;

VmKernelInfo vm_kernel_info(VmKernel *kernel);
// The same, with the registers and `max_threads` of a GPU if the observer can tell. That is slow.
VmKernelInfo vm_kernel_attributes(VmKernel *kernel);
// cudaFuncAttributeMaxDynamicSharedMemorySize; it holds for device launches too.
VmStatus vm_set_max_dynamic_shared(VmKernel *kernel, int bytes);
// `attribute` is one of the cudaFuncAttributes about clusters.
VmStatus vm_set_cluster_attribute(VmKernel *kernel, int attribute, int value);
uint32_t vm_largest_cluster(VmKernel *kernel);
// Blocks for each multiprocessor.
int vm_occupancy(VmKernel *kernel, int block_threads, size_t dynamic_shared_bytes);

// ---- Textures and surfaces ----

// Texels in rows, and rows in slices. The levels of a mipmap follow one another.
typedef struct VmTexels {
    uint64_t address, pitch;
    PtxType type; // of a channel: an integer of up to 32 bits, f16 or f32
    uint32_t channels;
    uint32_t dimensions; // 1 to 3
    uint32_t size[3];    // at least 1 each; with fewer dimensions, the last counts layers and faces
    uint32_t levels;
    bool is_cube, has_layers;
} VmTexels;

uint32_t vm_texel_bytes(const VmTexels *texels);
// The levels from `level` on. Past the last, only the address means anything.
VmTexels vm_texels_level(const VmTexels *texels, uint32_t level);

// The values are those of cudaTextureAddressMode.
typedef enum VmEdge { VM_EDGE_WRAP, VM_EDGE_CLAMP, VM_EDGE_MIRROR, VM_EDGE_BORDER } VmEdge;

typedef struct VmTexture {
    VmTexels texels;
    bool is_surface; // then only the texels count
    bool has_normalised_places, reads_normalised, is_linear, mixes_levels;
    VmEdge edges[3];
    uint32_t border[4];
    float level_bias, least_level, greatest_level;
    void *tag; // the caller's
} VmTexture;

// The handle that kernels of this context use, or 0 if there are too many.
uint64_t vm_texture_create(VmContext *context, const VmTexture *texture);
const VmTexture *vm_texture_find(const VmContext *context, uint64_t handle); // or NULL
// Work that is already submitted can still use it, as it mostly can on a GPU.
void vm_texture_destroy(VmContext *context, uint64_t handle);

// ---- Streams and events ----

// A `blocking` stream is ordered with its context's legacy default stream, as one made without
// cudaStreamNonBlocking is. Destroying neither waits nor cancels.
VmStream *vm_legacy_stream(VmContext *context);
VmStream *vm_stream_create(VmContext *context, bool blocking);
void vm_stream_destroy(VmDevice *device, VmStream *stream);
VmEvent *vm_event_create(VmDevice *device);
void vm_event_destroy(VmDevice *device, VmEvent *event);

VmStatus vm_event_record(VmDevice *device, VmEvent *event, VmStream *stream);
VmStatus vm_stream_wait_event(VmDevice *device, VmStream *stream, VmEvent *event);
// When the last record was reached, in nanoseconds. VM_INVALID_HANDLE if there was none, and
// VM_NOT_READY if it is still to come.
VmStatus vm_event_time(VmDevice *device, VmEvent *event, uint64_t *nanoseconds);

// These also write out what device code has printed. A deadlock ends them with VM_LAUNCH_TIMEOUT.
VmStatus vm_synchronize(VmContext *context);
VmStatus vm_stream_synchronize(VmDevice *device, VmStream *stream);
VmStatus vm_event_synchronize(VmDevice *device, VmEvent *event);
// VM_NOT_READY in place of waiting.
VmStatus vm_stream_query(VmDevice *device, VmStream *stream);
VmStatus vm_event_query(VmDevice *device, VmEvent *event);

// ---- Work ----

typedef struct VmLaunch {
    VmKernel *kernel;
    VmDim grid, block;
    size_t shared_bytes;
    const void *parameters; // `parameter_bytes` of them, copied by the launch
    bool cooperative;
    bool may_overlap; // the grid before it in its stream; taken only with weak memory
    VmDim cluster;    // all zero for the kernel's own, if it has one
} VmLaunch;

#define VM_EVERY_BYTE(value) ((uint8_t)(value)*0x01010101u)

// A copy or a fill of `depth` slices of `height` rows of `width` bytes.
typedef struct VmTransfer {
    void *to;
    const void *from; // NULL for a fill
    uint32_t value;   // of a fill: its rows repeat these four bytes
    size_t width, height, depth;
    size_t to_pitch, to_slice_pitch, from_pitch, from_slice_pitch; // bytes
} VmTransfer;

// VM_INVALID_CONFIGURATION, VM_INVALID_VALUE for too much shared memory, VM_OUT_OF_RESOURCES for
// too many registers, VM_INVALID_CLUSTER or VM_COOPERATIVE_LAUNCH_TOO_LARGE.
VmStatus vm_check_launch(const VmLaunch *launch);
// Checks the launch, and queues the grid.
VmStatus vm_launch(VmDevice *device, VmStream *stream, const VmLaunch *launch);
// The caller has checked both ranges, and keeps host memory alive until the transfer is done.
VmStatus vm_transfer(VmDevice *device, VmStream *stream, const VmTransfer *transfer);
// vm_free(), once the stream's earlier work is complete.
VmStatus vm_free_in_turn(VmDevice *device, VmStream *stream, void *pointer);
// Runs `function` in stream order on a thread of the device, even after a fault, whose status it
// gets. It must not submit or synchronise.
typedef void VmCallback(VmStatus status, void *context);
VmStatus vm_call(VmDevice *device, VmStream *stream, VmCallback *function, void *context);
