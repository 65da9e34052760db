// The queues of records that are ready to run: the ring for the workers, and another for the
// dispatcher. Whoever writes an entry fences first, which pairs with the acquire of its record.
#pragma once

#include "runtime/device/core/record.cuh"

// A ring entry offers shares at one record: a share is one team's share of the grid. Share 0 opens
// the grid, and its holder invites the others. An entry with a stride is a batch of records
// instead, with one share for each. A task's share says how many more tasks lie after it. An entry
// with no shares only wakes a fetcher.
typedef uint64_t Entry;

#define ENTRY_ACQUIRE (1ull << 63) // it was published while the workers ran
#define ENTRY_EMPTY ENTRY_ACQUIRE
#define ENTRY_DISMISSES (1ull << 62) // an empty one that lets an idle worker leave
enum { MAX_SHARES = 1 << 14, REF_BITS = 29, MAX_STRIDE = 7 };

INLINE Entry make_entry(Ref ref, uint32_t footprint, uint32_t first_share, uint32_t shares) {
    return ref | (uint64_t)((footprint & FOOTPRINT_MASK) | shares << 10 | first_share << 16) << 32;
}

INLINE Entry opening_entry(Ref ref, uint32_t footprint) { return make_entry(ref, footprint, 0, 1); }
INLINE Ref entry_ref(Entry entry) { return (uint32_t)entry % (1u << REF_BITS); }
INLINE uint32_t entry_stride(Entry entry) { return (uint32_t)entry >> REF_BITS; }
INLINE uint32_t entry_footprint(Entry entry) { return (uint32_t)(entry >> 32) & FOOTPRINT_MASK; }
INLINE uint32_t entry_shares(Entry entry) { return (uint32_t)(entry >> 42) % 64; }
INLINE uint32_t entry_first_share(Entry entry) { return (uint32_t)(entry >> 48) % MAX_SHARES; }

INLINE Entry entry_without(Entry entry, uint32_t shares) {
    return entry + ((uint64_t)shares << 48) - ((uint64_t)shares << 42);
}

INLINE Entry first_shares_of(Entry entry, uint32_t shares) {
    return entry & ~(63ull << 42) | (uint64_t)shares << 42;
}
INLINE Entry after_first_share(Entry entry) {
    return entry_shares(entry) > 1 ? entry_without(entry, 1) : 0;
}

INLINE uint64_t *ring_slot(uint64_t place) {
    return POINTER(uint64_t, ring) + ((uint32_t)place & SETTING(ring_mask));
}

// Call after a fence. The ring has space for all that can be ready, so a slot is only ever busy
// when the fetcher with the ticket of a lap ago has yet to look.
INLINE void ring_write(uint64_t place, Entry entry) {
    if (place <= SETTING(ring_mask))
        return store_relaxed_wide(ring_slot(place), entry | ENTRY_ACQUIRE);
#pragma unroll 1
    while (compare_exchange_wide(ring_slot(place), 0, entry | ENTRY_ACQUIRE)) __nanosleep(100);
}

// Publishes the entry, with all that the thread has written or seen.
INLINE void ring_push(Entry entry) {
    uint64_t place = add_wide(&TREE->pushed, 1);
    fence_release();
    ring_write(place, entry);
}

// Lanes that call together with slight records or tasks in a row make one entry of them. The first
// lane gets it, and the others 0.
INLINE Entry join_in_batch(Ref ref, uint32_t size) {
    uint32_t peers = active_lanes(), rank = __popc(peers & lanes_below()), units = size_units(size);
    bool joins = is_task(size) || (USES(BATCH) && size & SLIGHT && units <= MAX_STRIDE &&
                                   __popc(peers) * footprint_width(size) <= 64);
    int all_agree;
    __syncwarp(peers);
    __match_all_sync(peers, (uint64_t)size << 32 | (ref - rank * units), &all_agree);
    if (!joins || !all_agree) return opening_entry(ref, size);
    if (is_task(size)) return rank ? 0 : make_entry(ref, size, __popc(peers) - 1, 1);
    if (rank) NOTE_PATH(batch_entry);
    return rank ? 0 : make_entry(ref | units << REF_BITS, size, 0, __popc(peers));
}

// A place for each of the lanes that call together.
INLINE uint64_t ring_reserve_together(void) {
    uint32_t peers = active_lanes(), rank = __popc(peers & lanes_below());
    uint64_t first = rank == 0 ? add_wide(&TREE->pushed, __popc(peers)) : 0;
    return __shfl_sync(peers, first, lowest_bit(peers)) + rank;
}

// Entries that no fetcher has a ticket for; negative when fetchers are waiting.
INLINE int32_t ring_backlog(void) {
    return (int32_t)(load_relaxed_wide(&TREE->pushed) - load_relaxed_wide(&TREE->tickets));
}

// Hands a record to the dispatcher. The queue has a place for every record, and the dispatcher
// clears a place before its record can come again.
INLINE void push_real(Ref ref) {
    uint32_t place = atomicAdd(&TREE->real_pushed, 1);
    fence_release(); // pairs with the acquire in take_from_queue()
    *(volatile Ref *)&POINTER(Ref, real_queue)[place & SETTING(real_mask)] = ref;
}

INLINE bool is_real(uint32_t size) {
    return GRAPH_HAS(BROOD_MAY_BE_REAL) && SETTING(has_dispatcher) && size & REAL;
}

// Hands a record to its executor, with all that the thread has written or seen.
INLINE void push_ready(Ref ref, uint32_t size) {
    if (is_real(size)) push_real(ref);
    else ring_push(opening_entry(ref, size));
}

// Shares a short grid out among idle workers, which saves the trip through the ring to a team that
// would invite them. False if it is not short. The ring's lap must have space for it.
INLINE bool share_at_once(Ref ref, uint4 launch) {
    uint32_t traits = launch.x >> 16, most = min(SETTING(workers), MOST_ENTRIES_AT_ONCE);
    uint64_t all = count_blocks(launch.z, launch.w);
    if (!USES(BATCH) || !GRAPH_HAS(BROOD_WIDE) || launch.y & ONE_RUN ||
        (traits & (BROOD_WIDE | BROOD_POLLS)) != BROOD_WIDE || all - 2 >= CHUNKED_BLOCKS - 2)
        return false;
    uint32_t blocks = all, each = (blocks - 1) / most + 1, entries = (blocks - 1) / each + 1;
    if (each > 1 &&
        (!(traits & BROOD_BRIEF) || each * footprint_width(launch.y) > SETTING(worker_warps)))
        return false;
    NOTE_PATH(shared_at_once);
    Record *record = record_at(ref);
    atomicAdd(&record->links.pending, blocks - 1);
    record->next_chunk = NO_CHUNKS_LEFT;
    uint64_t *slots = ring_slot(add_wide(&TREE->pushed, entries));
    Entry entry = make_entry(ref, launch.y, 1, each) | ENTRY_ACQUIRE;
    fence_release(); // pairs with the acquire in load_record()
#pragma unroll 4
    for (uint32_t i = 1; i < entries; i++, entry += (uint64_t)each << 48)
        store_relaxed_wide(slots++, entry);
    store_relaxed_wide(slots, first_shares_of(entry, blocks - (entries - 1) * each));
    return true;
}

// Hands a record to its executor when nothing else runs.
INLINE void push_when_idle(Ref ref) {
    uint4 launch = load_relaxed_quad(&record_at(ref)->kernel);
    bool has_space = load_relaxed_wide(&TREE->pushed) + MOST_ENTRIES_AT_ONCE <= SETTING(ring_mask);
    if (!has_space || !share_at_once(ref, launch)) push_ready(ref, launch.y);
}
