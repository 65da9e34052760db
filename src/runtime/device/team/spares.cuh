// A worker takes a word of the records' map at a time, so that its teams seldom wait for the pool's
// two round trips.
#pragma once

#include "runtime/device/team/team.cuh"

INLINE void return_spare_records(uint64_t map, uint64_t spare) {
    if ((uint32_t)spare) clear_atomically(map_word(map, (Ref)(spare >> 32) * 32), spare);
}

// Claims another word of the map for the worker, less the units that it returns. May return 0.
OUTLINE Ref brood_renew_spare_records(uint64_t map, uint64_t cursor, uint32_t capacity,
                                      uint32_t units) {
    Pool pool = {map, cursor, capacity};
    uint32_t word = pool_place(pool, atomicAdd(&cursor_of(pool)->place, 32) + 31) / 32;
    uint32_t bits = ~atomicOr(map_word(map, word * 32), ALL_LANES) & (word ? ALL_LANES : ~1u),
             starts = run_starts(bits, units);
    if (starts) bits ^= low_bits(units) << lowest_bit(starts);
    return_spare_records(map,
                         exchange_wide(&brood_worker.spare_records, (uint64_t)word << 32 | bits));
    return starts ? word * 32 + lowest_bit(starts) : 0;
}

// Idle workers keep their words, so in a small pool they take none. May return 0.
INLINE Ref renew_spare_records(uint32_t units) {
    Pool pool = record_pool();
    if (pool.capacity / RECORDS_FOR_SPARES < SETTING(workers)) return 0;
    return brood_renew_spare_records(pool.map, pool.cursor, pool.capacity, units);
}

// Takes units from the worker's word of the map. May return 0.
INLINE Ref take_spare_records(uint32_t units) {
    uint64_t *shared = &brood_worker.spare_records, spare = VOLATILE(uint64_t, *shared);
    uint32_t starts;
#pragma unroll 1
    while ((starts = run_starts((uint32_t)spare, units))) {
        uint32_t start = 31 - __clz(starts);
        uint64_t seen = compare_exchange_wide(shared, spare, spare ^ (low_bits(units) << start));
        if (seen == spare) return (uint32_t)(spare >> 32) * 32 + start;
        spare = seen;
    }
    return renew_spare_records(units);
}

INLINE Ref allocate_for_team(uint32_t units) {
    Ref ref = __popc(__activemask()) * units <= MOST_SPARE_UNITS ? take_spare_records(units) : 0;
    if (!ref) ref = pool_allocate(record_pool(), units);
    if (ref) count_units(units);
    return ref;
}
