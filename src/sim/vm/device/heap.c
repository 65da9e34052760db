// A heap for device code: next fit over a bitmap, so that a freed address rests as long as it can.
#include "sim/vm/device/device.h"

enum { GRANULE = 16, WORD_BITS = 64 };

// A block is followed by an unused granule, so that a small overrun harms no other.
static size_t granules_for(uint64_t size) { return round_up(size, GRANULE) / GRANULE + 1; }

static bool heap_open(VmDevice *device, Heap *heap) {
    heap->granules = round_up(heap->capacity / GRANULE + 1, WORD_BITS);
    heap->range =
        memory_allocate(device, heap->context, VM_MEMORY_HEAP, heap->granules * GRANULE, GRANULE);
    if (!heap->range) return false;
    heap->taken = allocate_zeroed(heap->granules / 8);
    heap->blocks = allocate_zeroed(heap->granules * sizeof *heap->blocks);
    return true;
}

void heap_close(Heap *heap) {
    free(heap->taken);
    free(heap->blocks);
    *heap = (Heap){0};
}

// The first granule from `at` on that is `taken`, or is not; `end` if there is none before that.
static size_t scan(const Heap *heap, size_t at, size_t end, bool taken) {
    for (; at < end; at = round_up(at + 1, WORD_BITS)) {
        uint64_t word = heap->taken[at / WORD_BITS];
        word = (taken ? word : ~word) >> at % WORD_BITS;
        if (word) return at + __builtin_ctzll(word) < end ? at + __builtin_ctzll(word) : end;
    }
    return end;
}

// The first of `count` free granules from `at` on, or the heap's end.
static size_t find_room(const Heap *heap, size_t at, size_t count) {
    for (;;) {
        size_t start = scan(heap, at, heap->granules, false);
        if (count > heap->granules - start) return heap->granules;
        at = scan(heap, start, start + count, true);
        if (at == start + count) return start;
    }
}

static void flip(Heap *heap, size_t first, size_t count) {
    for (size_t at = first, end = first + count; at < end; at = round_up(at + 1, WORD_BITS)) {
        uint64_t bits = end - at < WORD_BITS ? (UINT64_C(1) << (end - at)) - 1 : UINT64_MAX;
        heap->taken[at / WORD_BITS] ^= bits << at % WORD_BITS;
    }
}

uint64_t heap_allocate(VmDevice *device, Heap *heap, const VmSite *site, uint64_t size,
                       uint64_t alignment) {
    if (size > heap->capacity || alignment > heap->capacity ||
        (!heap->range && !heap_open(device, heap)))
        return 0;
    size_t count = granules_for(size), slack = alignment > GRANULE ? alignment / GRANULE : 0;
    size_t first = find_room(heap, heap->cursor, count + slack);
    if (first == heap->granules) first = find_room(heap, 0, count + slack);
    if (first == heap->granules) return 0;
    if (slack) first += -(heap->range->public.address / GRANULE + first) % slack;
    flip(heap, first, count);
    heap->cursor = first + count;
    uint64_t address = heap->range->public.address + first * GRANULE;
    Allocation *block = memory_new_record(device, VM_MEMORY_HEAP, address, size);
    for (size_t i = 0; i < (device->observed ? count : 1); i++) heap->blocks[first + i] = block;
    NOTIFY(device, allocate, site, &block->public);
    return address;
}

Allocation *heap_find(const Heap *heap, uint64_t address) {
    if (!heap->range) return NULL;
    uint64_t granule = (address - heap->range->public.address) / GRANULE;
    return granule < heap->granules ? heap->blocks[granule] : NULL;
}

bool heap_free(VmDevice *device, Heap *heap, const VmSite *site, uint64_t address) {
    Allocation *block = heap_find(heap, address);
    if (!block || block->public.address != address || block->public.freed) return false;
    NOTIFY(device, free, site, &block->public);
    size_t first = (address - heap->range->public.address) / GRANULE;
    flip(heap, first, granules_for(block->public.size));
    if (!device->observed) heap->blocks[first] = NULL;
    memory_retire_record(device, block);
    return true;
}
