// A worker takes a word of a pool's map at a time, so that its teams seldom wait for the pool's two
// round trips.
#pragma once

#include "runtime/device/team/team.cuh"

INLINE void return_spares(uint64_t map, uint64_t spares) {
    if ((uint32_t)spares) atomicAnd(map_word(map, (Ref)(spares >> 32) * 32), ~(uint32_t)spares);
}

// Claims another word for the worker, less the units that it returns. May return 0.
OUTLINE Ref brood_renew_spares(uint64_t map, uint64_t cursor, uint32_t capacity, uint32_t place,
                               uint32_t units) {
    Pool pool = {map, cursor, capacity};
    uint32_t word = pool_place(pool, atomicAdd(&cursor_of(pool)->place, 32) + 31) / 32;
    uint32_t bits = ~atomicOr(map_word(map, word * 32), ALL_LANES) & (word ? ALL_LANES : ~1u),
             starts = run_starts(bits, units);
    if (starts) bits ^= low_bits(units) << lowest_bit(starts);
    uint64_t *spares = (uint64_t *)__cvta_shared_to_generic(place);
    return_spares(map, exchange_wide(spares, (uint64_t)word << 32 | bits));
    return starts ? word * 32 + lowest_bit(starts) : 0;
}

INLINE Ref renew_spares(Pool pool, uint64_t *spares, uint32_t units) {
    return brood_renew_spares(pool.map, pool.cursor, pool.capacity,
                              __cvta_generic_to_shared(spares), units);
}

// May return 0.
INLINE Ref take_spares(Pool pool, uint64_t *spares, uint32_t units) {
    uint64_t held = VOLATILE(uint64_t, *spares);
    uint32_t starts;
#pragma unroll 1
    while ((starts = run_starts((uint32_t)held, units))) {
        uint32_t start = 31 - __clz(starts);
        uint64_t seen = compare_exchange_wide(spares, held, held ^ (low_bits(units) << start));
        if (seen == held) return (uint32_t)(held >> 32) * 32 + start;
        held = seen;
    }
    return renew_spares(pool, spares, units);
}

INLINE Ref take_spare_records(uint32_t units) {
    return take_spares(record_pool(), &brood_worker.spare_records, units);
}

INLINE Ref allocate_for_team(uint32_t units) {
    Ref ref = __popc(__activemask()) * units <= MOST_SPARE_UNITS ? take_spare_records(units) : 0;
    if (!ref) ref = pool_allocate(record_pool(), units);
    if (ref) count_units(units);
    return ref;
}

// Whether all the workers' spares are a small part of the pool.
INLINE bool is_ample(Pool pool) { return pool.capacity / 256 >= SETTING(workers); }

INLINE Ref allocate_frame(uint32_t units) {
    bool is_spared = units <= MOST_SPARE_UNITS && is_ample(frame_pool());
    Ref ref = is_spared ? take_spares(frame_pool(), &brood_worker.spare_frames, units) : 0;
    return ref ? ref : pool_allocate(frame_pool(), units);
}

// One thread calls as the worker starts, so that its first launch and wait need not.
INLINE void stock_spares(void) {
    if (FACT(BROOD_TWINS_LAUNCH) && is_ample(record_pool()))
        renew_spares(record_pool(), &brood_worker.spare_records, 0);
    if (GRAPH_HAS(BROOD_SUSPENDS) && is_ample(frame_pool()))
        renew_spares(frame_pool(), &brood_worker.spare_frames, 0);
}

// One thread calls as it ends.
INLINE void return_all_spares(void) {
    return_spares(record_pool().map, brood_worker.spare_records);
    if (GRAPH_HAS(BROOD_SUSPENDS)) return_spares(frame_pool().map, brood_worker.spare_frames);
}
