// A launcher takes ready real grids a window at a time. When many are ready, all the launchers join
// those that are alike into batches together, since several small batches are slower than one.
#pragma once

#include "runtime/device/api/query.cuh"
#include "runtime/device/real/grid.cuh"

// The dispatcher's first warp supervises, and its last is kept for starting workers.
enum { GRID_LAUNCHERS = BROOD_DISPATCHER_THREADS / 32 - 2 };
enum { WINDOW = 1024, GROUPS = 32, ROWS_AT_ONCE = 8 };

// Which grids may join a batch. Unless there are many, large ones are better off as themselves, and
// those with successors in chains of their own, if these could not form levels.
typedef enum Joining { JOINS_NONE, JOINS_SMALL_AND_LAST, JOINS_SMALL, JOINS_ALL } Joining;

// The grids of the windows that could be one launch.
typedef struct Group {
    uint64_t key;
    uint32_t count, most_blocks;
    Ref example, batch;
    uint32_t stand_in; // the member whose place in the queue the batch takes
} Group;

typedef struct Window {
    Ref heads[WINDOW];
    union {
        uint8_t group_of[WINDOW];            // GROUPS for none
        Ref successors[MOST_LEVELLED_GRIDS]; // of a batch that is getting levels
    };
} Window;

__shared__ Group brood_groups[GROUPS];

INLINE void sync_launchers(void) {
    sync_warp();
    asm volatile("bar.sync 1, %0;" ::"n"(GRID_LAUNCHERS * 32) : "memory");
}

// The rows of a window from `first` on, with one round trip for all. Past its end they repeat its
// last entry. A writer has its place before it fills it, and waits for nothing meanwhile.
INLINE void take_rows(Ref *refs, uint32_t start, uint32_t first, uint32_t count) {
    Ref *queue = POINTER(Ref, real_queue);
#pragma unroll 1
    for (bool is_written = false; !is_written;) {
#pragma unroll
        for (uint32_t row = 0; row < ROWS_AT_ONCE; row++)
            refs[row] =
                load_relaxed(&queue[start + min(first + row * 32, count - 1) & SETTING(real_mask)]);
        is_written = true;
#pragma unroll
        for (uint32_t row = 0; row < ROWS_AT_ONCE; row++) is_written &= refs[row] != 0;
    }
}

// Takes `count` grids from the queue, from `start` on. The whole warp calls.
INLINE void take_from_queue(Window *window, uint32_t start, uint32_t count) {
#pragma unroll 1
    for (uint32_t first = 0; first < count; first += ROWS_AT_ONCE * 32) {
        Ref refs[ROWS_AT_ONCE];
        take_rows(refs, start, first + lane_index(), count);
        sync_warp();
#pragma unroll
        for (uint32_t row = 0, i = first + lane_index(); row < ROWS_AT_ONCE; row++, i += 32) {
            window->heads[i] = refs[row];
            if (i < count)
                *(volatile Ref *)&POINTER(Ref, real_queue)[start + i & SETTING(real_mask)] = 0;
        }
    }
    fence_acquire(); // pairs with the fence in push_real()
    sync_warp();
}

INLINE bool fits_batch_form(const Record *record) {
    return block_threads(record->block) <= kernel_info(record->kernel % 0x10000)->batch_max_threads;
}

INLINE uint32_t batch_units(uint32_t count) {
    return (sizeof(Record) + count * sizeof(Ref) - 1) / BROOD_RECORD_UNIT + 1;
}

// The caller has taken the units, and writes the members.
INLINE void write_batch(Ref ref, const Record *example, uint32_t count, uint32_t most_blocks) {
    NOTE_PATH(real_batch);
    uint32_t size = REAL | REAL_BATCH | batch_units(count) << 16;
    count_units(batch_units(count));
    BlockShape shape = shape_in_batch(example->kernel % 0x10000,
                                      BlockShape{example->block, example->shared_bytes});
    write_header(ref, 0, make_uint4(example->kernel, size, most_blocks, count | 1 << 16),
                 shape.block, shape.shared_bytes);
    record_at(ref)->batch_key = example->batch_key;
}

// Where the search for a key's group starts.
INLINE uint32_t home_of(uint64_t key) {
    return __umulhi(((uint32_t)key ^ (uint32_t)(key >> 32)) * 0x9e3779b1u, GROUPS);
}

// Finds or founds a grid's group, and makes space there for its blocks. Returns GROUPS for none.
OUTLINE uint32_t brood_find_group(uint64_t key, Ref ref, uint32_t blocks) {
#pragma unroll 1
    for (uint32_t probe = 0; blocks && probe < GROUPS; probe++) {
        Group *group = &brood_groups[(home_of(key) + probe) % GROUPS];
        uint64_t held = compare_exchange_wide(&group->key, 0, key);
        if (held && held != key) continue;
        if (!held) group->example = ref;
        atomicMax(&group->most_blocks, blocks);
        return group - brood_groups;
    }
    return GROUPS;
}

// Nearly every grid finds its group ready for it, at home or next door.
INLINE uint32_t find_group(uint64_t key, uint32_t blocks, const Ref *ref) {
    uint32_t index = home_of(key);
    if (VOLATILE(uint64_t, brood_groups[index].key) != key) index = (index + 1) % GROUPS;
    const volatile Group *group = &brood_groups[index];
    if (!blocks | (group->key != key) | (group->most_blocks < blocks))
        index = brood_find_group(key, *ref, blocks);
    sync_warp();
    return index;
}

// A level waits for its slowest grid. This is only a guess, since a named stream may still grow.
INLINE bool leads_own_chain(const Record *record) {
    Ref next = record->links.next;
    bool is_even = KERNEL_FACT(record->kernel % 0x10000, BROOD_KERNEL_TRAITS) & BROOD_EVEN;
    return next && !(may_have_levels() && is_even && next < NEXT_DONE &&
                     load_relaxed_wide(&record_at(next)->batch_key));
}

// The whole warp calls.
INLINE void count_groups(Window *window, uint32_t count, Joining joining) {
#pragma unroll 1
    for (uint32_t first = 0; first < count; first += ROWS_AT_ONCE * 32) {
        uint64_t keys[ROWS_AT_ONCE];
        uint32_t blocks[ROWS_AT_ONCE];
#pragma unroll
        for (uint32_t row = 0, i = first + lane_index(); row < ROWS_AT_ONCE; row++, i += 32) {
            uint4 quad = *(const uint4 *)&record_at(window->heads[i])->batch_key;
            keys[row] = (uint64_t)quad.y << 32 | quad.x, blocks[row] = keys[row] ? quad.z : 0;
            const Record *record = record_at(window->heads[i]);
            uint32_t small =
                kernel_polls(record->kernel % 0x10000) ? SMALL_POLLING_GRID : SMALL_REAL_GRID;
            if (joining != JOINS_ALL &&
                (quad.z > small || (joining != JOINS_SMALL && leads_own_chain(record))))
                blocks[row] = 0;
        }
        sync_warp(); // or each load would wait for the row before
#pragma unroll
        for (uint32_t row = 0, i = first + lane_index(); row < ROWS_AT_ONCE; row++, i += 32) {
            uint32_t group = find_group(keys[row], blocks[row], &window->heads[i]);
            window->group_of[i] = group;
            if (group < GROUPS && i < count) atomicAdd(&brood_groups[group].count, 1);
        }
    }
}

// Returns how many heads are left.
INLINE uint32_t fill_batches(Window *window, uint32_t count) {
    uint32_t left = 0;
#pragma unroll 1
    for (uint32_t first = 0; first < count; first += 32) {
        uint32_t i = first + lane_index(), index = i < count ? window->group_of[i] : GROUPS;
        Ref head = i < count ? window->heads[i] : 0;
        Ref batch = index < GROUPS ? brood_groups[index].batch : 0;
        sync_warp();
        uint32_t peers = __match_any_sync(ALL_LANES, batch), rank = __popc(peers & lanes_below());
        uint32_t place = batch && !rank ? atomicAdd(&brood_groups[index].count, __popc(peers)) : 0;
        place = FROM_LANE(place, lowest_bit(peers)) + rank;
        if (batch) {
            batch_members(batch)[place] = head;
            trace_record(BROOD_EVENT_START, head);
            head = place == (GRAPH_HAS(BROOD_POLLS) ? brood_groups[index].stand_in : 0) ? batch : 0;
        }
        uint32_t staying = warp_votes(head);
        if (head) window->heads[left + __popc(staying & lanes_below())] = head;
        left += __popc(staying);
    }
    return left;
}

static_assert(GRID_LAUNCHERS * WINDOW * sizeof(Ref) / BROOD_RECORD_UNIT + 2 * GROUPS <= 32 * 32,
              "see pool_allocate_by_warp()");

// The dispatcher makes way for a grid that polls and needs the whole GPU, but not for a batch.
INLINE bool may_be_hog(const Group *group) {
    const Record *example = record_at(group->example);
    uint32_t kernel = example->kernel % 0x10000;
    if (!kernel_polls(kernel)) return false;
    Processor has = load_processor();
    uint32_t each = resident_blocks(&has, kernel_info(kernel), block_threads(example->block),
                                    example->shared_bytes);
    return group->most_blocks > each * has.count / 2;
}

// Gives each group that is worth it a batch, unless the arena is full. The whole warp calls, a lane
// for each group.
INLINE void make_batches(Group *own) {
    bool is_worth_it = own->count >= SMALLEST_REAL_BATCH &&
                       fits_batch_form(record_at(own->example)) && !may_be_hog(own);
    uint32_t units = is_worth_it ? batch_units(own->count) : 0, before = 0, total = 0;
#pragma unroll 1
    for (uint32_t lanes = warp_votes(is_worth_it); lanes; lanes &= lanes - 1) {
        if (lane_index() == lowest_bit(lanes)) before = total;
        total += FROM_LANE(units, lowest_bit(lanes));
    }
    Ref first = total ? pool_allocate_by_warp(record_pool(), total) : 0;
    if (is_worth_it && first) {
        own->batch = first + before;
        write_batch(own->batch, record_at(own->example), own->count, own->most_blocks);
        // Grids that poll may wait for any that became ready before one of them.
        if (kernel_polls(record_at(own->example)->kernel % 0x10000)) own->stand_in = own->count - 1;
    }
    own->count = 0;
}

// All launchers of grids call, with all their lanes. Returns how many heads the window has left.
INLINE uint32_t join_in_batches(Window *window, uint32_t count, Joining joining,
                                uint32_t launcher) {
    Group *own = &brood_groups[lane_index()];
    if (launcher == 0) *own = Group{};
    sync_launchers();
    count_groups(window, count, joining);
    sync_launchers();
    if (launcher == 0) make_batches(own);
    sync_launchers();
    // A grid that polls may wait for an earlier one of its batch, so they keep the queue's order.
    uint32_t turns = GRAPH_HAS(BROOD_POLLS) ? GRID_LAUNCHERS : 1;
#pragma unroll 1
    for (uint32_t turn = 0; turn < turns; turn++) {
        if (turn == launcher % turns) count = fill_batches(window, count);
        sync_launchers();
    }
    return count;
}
