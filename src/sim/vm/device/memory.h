// Global memory, and what the bits of a generic address mean.
#pragma once

#include <stdatomic.h>

#include "sim/vm/observer.h"

// The top four bits of a generic address name a window. Outside the global one, 28 bits name the
// owner (zero unless an observer wants it) and the low 32 are a signed offset.
typedef enum Window {
    WINDOW_GLOBAL,
    WINDOW_SHARED,
    WINDOW_LOCAL,
    WINDOW_PARAMETERS,
    WINDOW_LAUNCH_BUFFER, // the owner is the buffer's number in its block
    WINDOW_FUNCTION,
    WINDOW_STREAM,
    WINDOW_EVENT,
} Window;

enum { OWNER_BITS = 28, OWNER_MASK = (1 << OWNER_BITS) - 1 };

// The top byte of an offset in shared memory is the rank of its block in the cluster plus one, or
// zero for the block that uses it.
enum { RANK_SHIFT = 24 };
#define RANK_MASK (UINT32_MAX << RANK_SHIFT)

static inline uint64_t window_base(Window window, uint64_t owner) {
    return (uint64_t)window << 60 | (owner & OWNER_MASK) << 32;
}
static inline Window window_of(uint64_t address) { return (address + 0x80000000) >> 60; }
static inline uint32_t window_owner(uint64_t address) {
    return (address + 0x80000000) >> 32 & OWNER_MASK;
}

enum { PAGE_BITS = 12, PAGE_BYTES = 1 << PAGE_BITS };

typedef struct Allocation {
    VmAllocation public;
    uint64_t reach;   // bytes that can be touched without a fault: a little more than its size
    uint64_t gpu_bit; // 0 if every GPU can touch it
    struct Allocation *next;
} Allocation;

static inline uint64_t gpu_bit(int gpu, bool is_pooled) {
    return UINT64_C(1) << (is_pooled * VM_MAX_GPUS + gpu);
}

static inline bool is_host_visible(VmMemoryKind kind) {
    return kind == VM_MEMORY_MANAGED || kind == VM_MEMORY_PINNED || kind == VM_MEMORY_REGISTERED;
}

// One reserved range. Each allocation takes whole pages between two guard pages, and addresses are
// used again only when the range runs out, so stale pointers fault.
//
// A second range of the same size follows, which is never mapped. Memory that host code must not
// touch lies in the first and has its address in the second: reach it through memory_bytes().
typedef struct Memory {
    uint64_t base, size;
    uint64_t cursor, mapped; // offsets
    uint64_t used, capacity;
    _Atomic(Allocation *) *pages;
    Allocation *spare; // records are never given back, since running blocks read them unlocked
    _Atomic(Allocation *) registered;
    // On an observed device, the host's latest freed memory, whose use then crashes.
    const Allocation *closed[64];
    uint32_t closed_count;
} Memory;

// The memory behind malloc in device code. Its books are kept outside it, out of a program's reach.
typedef struct Heap {
    VmContext *context; // NULL for one that all share
    size_t capacity;    // bytes
    Allocation *range;  // NULL until first used
    size_t granules, cursor;
    uint64_t *taken;     // a bit for each granule
    Allocation **blocks; // by first granule; on an observed device, by every granule
} Heap;

bool memory_open(Memory *memory, Error *error);
void memory_close(Memory *memory);
// Zeroes part of the range, and gives the whole pages back to the system.
void memory_clear(void *bytes, size_t size);
// These need the device's lock. None tells the observer.
Allocation *memory_allocate(VmDevice *device, VmContext *context, VmMemoryKind kind, size_t size,
                            size_t alignment);
void memory_free(VmDevice *device, Allocation *allocation);
Allocation *memory_new_record(VmDevice *device, VmMemoryKind kind, uint64_t address, size_t size);
void memory_retire_record(VmDevice *device, Allocation *allocation);

// Frees all that the context has, and tells the observer.
void memory_free_all(VmContext *context);

Allocation *memory_find_registered(const Memory *memory, uint64_t address);

// Where the byte with this address lies. Any address of the host's stands for itself.
static inline uint8_t *memory_bytes(const Memory *memory, uint64_t address) {
    bool is_device_only = address - memory->base - memory->size < memory->size;
    return (uint8_t *)(is_device_only ? address - memory->size : address);
}

// The allocation whose pages hold `address`, or NULL. Needs no lock.
static inline Allocation *memory_find(const Memory *memory, uint64_t address) {
    uint64_t offset = (uintptr_t)memory_bytes(memory, address) - memory->base;
    if (offset >= memory->size) return memory_find_registered(memory, address);
    return atomic_load_explicit(&memory->pages[offset >> PAGE_BITS], memory_order_acquire);
}

// These need the device's lock. heap_allocate() gives 0 when the heap is full.
uint64_t heap_allocate(VmDevice *device, Heap *heap, const VmSite *site, uint64_t size,
                       uint64_t alignment);
bool heap_free(VmDevice *device, Heap *heap, const VmSite *site, uint64_t address);
Allocation *heap_find(const Heap *heap, uint64_t address);
void heap_close(Heap *heap);
