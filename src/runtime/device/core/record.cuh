// A launch as a record, with its arguments after it.
#pragma once

#include "runtime/device/core/pool.cuh"

// What decides a record's completion. It is read as one 16-byte access.
typedef struct __align__(16) Links {
    uint32_t pending; // teams at work on it plus chains of children, and the two flags below
    Ref next;         // in its stream, or one of the two marks below
    Ref parent;       // counts its chain; set when the record's turn comes, 0 if nobody looks
    Ref tail_first;
}
Links;

#define SUSPENDED 0x80000000u     // when the count ends it resumes, instead of completing
#define HAS_LEFTOVERS 0x40000000u // streams or events to free at its completion
#define COUNT_MASK 0x3fffffffu

#define NEXT_OPEN 0xffffffffu // last in a stream that may still grow
#define NEXT_DONE 0xfffffffeu // it was so at its completion; whoever finds this frees it

typedef struct __align__(16) Record {
    Links links;

    uint32_t kernel; // its index, then its traits from bit 16
    uint32_t size;   // its footprint, the flags below, then its units from bit 16
    uint32_t grid_x, grid_yz;

    uint32_t block, shared_bytes;
    union {
        struct {
            Ref tail_last, leftovers;
        };
        struct {
            uint32_t further_levels; // of a batch; see levels.cuh
            Ref second_level;
        };
    };

    // A grid is handed out in chunks of blocks. A block's own record has its index here instead.
    union {
        struct {
            uint32_t next_chunk, first_chunk;
        };
        uint32_t signal_use;   // of a marker or a gate, whose signal is `first_chunk`
        uint32_t generation;   // of a task: the rounds that led to it, since its team took it up
        uint64_t batch_key;    // of a real grid: equal for those that can be one launch, or 0
        uint64_t threads_done; // past that key, once it is in a batch; see brood_batch_end()
    };
    union {
        uint32_t stride;       // the shares of an even leaf, if each runs blocks that many apart
        uint32_t batch_blocks; // of a real grid; 0 if it must go alone
        Ref frame;             // of a suspended block
        uint32_t site;         // where a task resumes; its frame follows its arguments
    };
    Ref link; // in a team's stack or a signal's waiters; a yielding block's implicit stream
}
Record;

#define NO_CHUNKS_LEFT 0xffffffffu // as `next_chunk`, when each share has one chunk

static_assert(sizeof(Record) == BROOD_HEADER_BYTES, "the lowering finds arguments by this size");

// Footprint: the warps that a block has, and the width that it takes up, which shared memory can
// raise.
#define FOOTPRINT_MASK 0x3ffu
#define IN_NAMED_STREAM 0x400u  // its successor may have been added after it started
#define REFUSED 0x800u          // a bad configuration: it is freed when launched
#define ONE_RUN 0x1000u         // a team runs all its blocks in one go, and they never suspend
#define SLIGHT 0x2000u          // so little work that one worker may take a warp's launches
#define REAL 0x4000u            // it runs as a real grid, so no team takes it up
#define REAL_BATCH 0x8000u      // it stands for the real grids that its arguments name
#define ENDS_PIECE 0x10000000u  // its parent runs, and will soon settle its successor
#define UNFENCED 0x20000000u    // grids before it may still be running while it does
#define INDEPENDENT 0x40000000u // its successor need not wait for it; see independence.cuh
#define TASK 0x80000000u        // one thread, which a lane runs beside others; see tasks.cuh
#define ONE_UNIT (1u << 16)

// Records that run no kernel.
enum {
    KERNEL_BUNDLE = 0xfffa,
    KERNEL_SHARE,
    KERNEL_BLOCK,
    KERNEL_PERSISTENT,
    KERNEL_MARKER,
    KERNEL_GATE
};

INLINE uint32_t make_footprint(uint32_t warps, uint32_t width) {
    return (warps - 1) | (width - 1) << 5;
}
INLINE uint32_t footprint_warps(uint32_t footprint) { return footprint % 32 + 1; }
INLINE uint32_t footprint_width(uint32_t footprint) { return footprint / 32 % 32 + 1; }

INLINE uint32_t size_units(uint32_t size) {
    return (size & ~(ENDS_PIECE | UNFENCED | INDEPENDENT | TASK)) >> 16;
}

INLINE bool has_tasks(void) { return FACT(BROOD_TASK_UNITS); }
INLINE bool is_task(uint32_t size) { return has_tasks() && size & TASK; }
INLINE uint32_t task_footprint(void) { return make_footprint(1, TASK_WIDTH); }

INLINE Record *record_at(Ref ref) {
    return (Record *)(POINTER(char, records.units) + (size_t)ref * BROOD_RECORD_UNIT);
}

// Adds to a chain whose `last` record is the caller's to link from. True if `ref` is its first.
INLINE bool link_after(Ref last, Ref ref) {
    if (last) record_at(last)->links.next = ref;
    return !last;
}

INLINE uint32_t block_threads(uint32_t block) {
    return block % 2048 * (block >> 11 & 2047) * (block >> 22);
}

INLINE uint64_t count_blocks(uint32_t grid_x, uint32_t grid_yz) {
    return (uint64_t)grid_x * (grid_yz % 0x10000 * (grid_yz >> 16));
}

INLINE const BroodKernelInfo *kernel_info(uint32_t kernel) {
    return (const BroodKernelInfo *)(POINTER(BroodDeviceInfo, device) + 1) + kernel;
}

INLINE char *record_arguments(Ref ref, uint32_t kernel) {
    char *arguments = (char *)(record_at(ref) + 1);
    uint32_t alignment = KERNEL_FACT(kernel, BROOD_KERNEL_ARGUMENT_ALIGNMENT);
    if (alignment <= BROOD_RECORD_ALIGNMENT) return arguments;
    return arguments + (-(uint32_t)(uint64_t)arguments & (alignment - 1));
}

// The last unit whose header would end before these arguments. That is their record, unless they
// are padded by whole units. Either way its `link` tells by how many, until they are launched.
INLINE Ref unit_before(const void *arguments) {
    return (size_t)((const char *)arguments - (const char *)(record_at(0) + 1)) / BROOD_RECORD_UNIT;
}

INLINE bool may_pad_by_units(void) {
    return FACT(BROOD_GRAPH_ARGUMENT_ALIGNMENT) >= BROOD_RECORD_ALIGNMENT + BROOD_RECORD_UNIT;
}

// Call once the header is written.
INLINE void note_padding(Ref ref, uint32_t kernel) {
    if (!may_pad_by_units()) return;
    Ref unit = unit_before(record_arguments(ref, kernel));
    record_at(unit)->link = unit - ref;
}

INLINE Ref record_with_arguments(const void *arguments) {
    Ref unit = unit_before(arguments);
    return may_pad_by_units() ? unit - record_at(unit)->link : unit;
}

INLINE uint32_t record_units(uint32_t kernel) {
    uint32_t alignment = KERNEL_FACT(kernel, BROOD_KERNEL_ARGUMENT_ALIGNMENT);
    uint32_t body = max(KERNEL_FACT(kernel, BROOD_KERNEL_ARGUMENT_BYTES),
                        KERNEL_FACT(kernel, BROOD_KERNEL_TASK_BYTES));
    uint32_t bytes =
        BROOD_HEADER_BYTES + body + max(alignment, BROOD_RECORD_ALIGNMENT) - BROOD_RECORD_ALIGNMENT;
    return (bytes + BROOD_RECORD_UNIT - 1) / BROOD_RECORD_UNIT;
}

// A checked build counts the units that each tree holds, and finds none at its end.
INLINE void count_units(int32_t units) {
    if (!FACT(BROOD_IS_CHECKED)) return;
    int32_t units_in_use = atomicAdd(&TREE->units_in_use, units) + units;
    CHECK(units_in_use >= 0);
}

INLINE void free_units(Ref first, uint32_t units) {
    count_units(-units);
    pool_free(record_pool(), first, units);
}

INLINE void free_record(Ref ref, uint32_t size) { free_units(ref, size_units(size)); }

INLINE void write_header(Ref ref, Ref parent, uint4 launch, uint32_t block, uint32_t shared_bytes) {
    uint4 *quads = (uint4 *)record_at(ref);
    quads[0] = make_uint4(1, 0, parent, 0);
    quads[1] = launch;
    quads[2] = make_uint4(block, shared_bytes, 0, 0);
    quads[3] = make_uint4(0, 0, 0, 0);
}
