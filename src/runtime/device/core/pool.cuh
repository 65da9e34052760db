// Allocation from a pool: a cursor proposes a place, and setting its bits in the map claims it.
// Freeing clears the bits and waits for nothing. Units of any size serve again for any other.
#pragma once

#include "runtime/device/core/warp.cuh"

typedef uint32_t Ref; // a unit's index; 0 is none

// What an OUTLINE function knows of a pool. The two addresses are global ones.
typedef struct Pool {
    uint64_t map, cursor;
    uint32_t capacity;
} Pool;

INLINE Pool make_pool(uint32_t *map, BroodCursor *cursor, uint32_t capacity) {
    return Pool{__cvta_generic_to_global(map), __cvta_generic_to_global(cursor), capacity};
}

INLINE Pool record_pool(void) {
    return make_pool(POINTER(uint32_t, records.map), &TREE->record_cursor,
                     SETTING(records.capacity));
}

INLINE Pool frame_pool(void) {
    return make_pool(POINTER(uint32_t, frames.map), &TREE->frame_cursor, SETTING(frames.capacity));
}

// Neighbouring words lie in different cache lines, since atomics on one line take turns.
INLINE uint32_t *map_word(uint64_t map, Ref ref) {
    const uint32_t within = BROOD_MAP_PAGE_WORDS - 1;
    uint32_t word = ref / 32;
    return (uint32_t *)__cvta_global_to_generic(map) + (word * 33 & within | word & ~within);
}
INLINE BroodCursor *cursor_of(Pool pool) {
    return (BroodCursor *)__cvta_global_to_generic(pool.cursor);
}

INLINE void clear_bits(uint64_t map, Ref first, Ref end) {
#pragma unroll 1
    for (Ref at = first; at < end; at = (at | 31) + 1)
        clear_atomically(map_word(map, at), low_bits(end - at) << at % 32);
}

OUTLINE void brood_pool_free(uint64_t map, Ref first, uint32_t units) {
    clear_bits(map, first, first + units);
}

// The caller has finished with the units. Its stores to them land before the next owner's, whose
// claim takes two trips to L2.
INLINE void pool_free(Pool pool, Ref first, uint32_t units) {
    if (units == 1) clear_atomically(map_word(pool.map, first), 1u << first % 32);
    else brood_pool_free(pool.map, first, units);
}

INLINE bool pool_claim(Pool pool, Ref first, uint32_t units) {
    if (!first || first + units > pool.capacity) return false;
#pragma unroll 1
    for (Ref at = first, end = first + units; at < end; at = (at | 31) + 1) {
        uint32_t *word = map_word(pool.map, at), bits = low_bits(end - at) << at % 32;
        uint32_t taken = atomicOr(word, bits) & bits;
        if (!taken) continue;
        atomicAnd(word, ~bits | taken);
        clear_bits(pool.map, first, at);
        return false;
    }
    return true;
}

// The cursor counts from 0, which stands for the first word past the one that holds unit 0.
INLINE Ref pool_place(Pool pool, uint32_t cursor) {
    Ref place = cursor + 32;
    return place < pool.capacity ? place : place % pool.capacity;
}

// Looks at the whole map once. It stops early when another thread has done so in vain, for no more
// units.
INLINE Ref pool_search(Pool pool, Ref from, uint32_t units) {
    uint32_t words = pool.capacity / 32, word = from / 32, run = 0;
#pragma unroll 1
    for (uint32_t seen = 0; seen <= words + units / 32; seen++, word++) {
        if (word == words) word = run = 0;
        if (seen % 256 == 0 && load_relaxed(&cursor_of(pool)->missed_units) - 1 < units) return 0;
        uint32_t used = load_relaxed(map_word(pool.map, word * 32));
        uint32_t starts = units <= 32 ? run_starts(~used, units) : 0;
        bool joins = run && run + __clz(__brev(used)) >= units;
        Ref first = joins ? word * 32 - run : starts ? word * 32 + lowest_bit(starts) : 0;
        run = used ? __clz(used) : run + 32;
        if (!first) continue;
        if (pool_claim(pool, first, units)) return first;
        // Somebody else got further, so looking at this word again cannot go on for ever.
        run = 0, seen--, word--;
    }
    atomicExch(&cursor_of(pool)->missed_units, units);
    return 0;
}

// These two are true if they have claimed the units at `*place`, where they looked last. Lanes that
// call together move the cursor once, and so get units in a row.
INLINE bool pool_try_cursor(Pool pool, uint32_t units, Ref *place) {
#pragma unroll 1
    for (int probe = 0; probe < CURSOR_PROBES; probe++) {
        uint32_t peers = __match_any_sync(__activemask(), units);
        uint32_t rank = __popc(peers & lanes_below()), cursor = 0;
        if (rank == 0) cursor = atomicAdd(&cursor_of(pool)->place, __popc(peers) * units);
        *place = pool_place(pool, __shfl_sync(peers, cursor, lowest_bit(peers)) + rank * units);
        if (pool_claim(pool, *place, units)) return true;
    }
    return false;
}

// Where long-lived units lie in the cursor's way, threads look all over the pool. If each took the
// next free place, they would all race for the same one.
INLINE bool pool_try_scattered(Pool pool, uint32_t units, int probes, Ref *place) {
#pragma unroll 1
    for (uint32_t seed = *place; probes > 0; probes--) {
        seed = seed * 0x9e3779b1u + 1;
        *place = __umulhi(seed, pool.capacity) & ~31u;
        uint32_t starts = run_starts(~load_relaxed(map_word(pool.map, *place)), min(units, 32));
        if (starts && pool_claim(pool, *place += lowest_bit(starts), units)) return true;
    }
    return false;
}

// Any thread may call. Returns 0 when the pool is full.
OUTLINE Ref brood_pool_allocate(uint64_t map, uint64_t cursor_place, uint32_t capacity,
                                uint32_t units) {
    Pool pool = {map, cursor_place, capacity};
    Ref place = 0;
    if (pool_try_cursor(pool, units, &place) ||
        pool_try_scattered(pool, units, SCATTERED_PROBES, &place))
        return place;
    return pool_search(pool, place, units);
}

INLINE Ref pool_allocate(Pool pool, uint32_t units) {
    return brood_pool_allocate(pool.map, pool.cursor, pool.capacity, units);
}

// The same for up to 32 words of the map, with one round trip for all. The whole warp calls.
INLINE Ref pool_allocate_by_warp(Pool pool, uint32_t units) {
    uint32_t cursor = BY_FIRST_LANE(atomicAdd(&cursor_of(pool)->place, round_up(units, 32) + 32));
    Ref first = pool_place(pool, cursor + 31) & ~31u, own = first + lane_index() * 32;
    uint32_t count = own < first + units ? min(first + units - own, 32) : 0;
    bool has_claimed = count && pool_claim(pool, own, count);
    if (!any_lane(count && !has_claimed)) return first;
    if (has_claimed) clear_bits(pool.map, own, own + count);
    return BY_FIRST_LANE(pool_allocate(pool, units));
}

// Whether units that were taken half a lap before `newest` are still in use. It samples one word of
// the map, since a count would put a further atomic on one address for each unit.
INLINE bool pool_is_short(Pool pool, Ref newest) {
    uint32_t half = pool.capacity / 2;
    return load_relaxed(map_word(pool.map, newest < half ? newest + half : newest - half));
}
