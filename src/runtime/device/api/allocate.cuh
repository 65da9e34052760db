// Who makes a runtime call, and how each kind of caller gets its records.
#pragma once

#include "runtime/device/team/task_queue.cuh"

typedef enum Caller {
    BY_ROOT, // the host's grid; what it launches starts after it, unless the workers overlap it
    BY_REAL_GRID, // a child that the dispatcher has launched
    BY_TEAM,
    BY_TASK,
} Caller;

// The record of the caller's grid. The host's has none.
INLINE Ref own_grid(Caller caller) {
    return caller == BY_TEAM ? own_team()->grid : caller == BY_ROOT ? 0 : GET(GRID);
}

// A thread outside a worker calls when it ends.
INLINE void return_thread_spares(void) {
    Ref next = GET(SPARE_NEXT), end = GET(SPARE_END);
    if (next != end) brood_pool_free(record_pool().map, next, end - next);
}

// A lone thread that launches in a loop would wait for two atomics each time. It takes a run of
// records instead, each twice as long as the last, so that it never holds more than it has used.
INLINE Ref take_thread_spares(uint32_t units) {
    Ref ref = GET(SPARE_NEXT);
    if (ref + units > GET(SPARE_END)) {
        if (__popc(__activemask()) > 1) return 0;
        return_thread_spares();
        uint32_t size = max(min(GET(SPARE_SIZE) * 2, MOST_SPARE_RECORDS), units);
        ref = pool_allocate(record_pool(), size);
        SET(SPARE_SIZE, size);
        SET(SPARE_END, ref ? ref + size : 0);
    }
    SET(SPARE_NEXT, ref ? ref + units : 0);
    return ref;
}

// Returns 0 when the arena is full, which the host will explain.
INLINE Ref allocate_record(Caller caller, uint32_t units) {
    Ref ref = 0;
    if (caller == BY_TEAM) {
        if (launch_ends_run()) VOLATILE(uint32_t, own_team()->launching_x) = GET(CTAID_X);
        ref = allocate_for_team(units);
    } else if (caller == BY_TASK) {
        ref = allocate_for_task(units);
    } else {
        if (SELF_HAS(BROOD_LAUNCHES_IN_LOOP)) ref = take_thread_spares(units);
        if (!ref) ref = pool_allocate(record_pool(), units);
        if (ref) count_units(units);
        if (caller == BY_ROOT) SET(HAS_RECORDS, true);
    }
    if (!ref) POINTER(BroodCommon, common)->records_ran_out = true;
    return ref;
}

OUTLINE void brood_discard(uint64_t map, Ref first, uint32_t units) {
    fence_device(); // our stores must not land in the next owner's record
    clear_bits(map, first, first + units);
}

// Frees a record that was written but never handed on.
INLINE void discard_record(Ref ref, uint32_t size) {
    count_units(-size_units(size));
    brood_discard(record_pool().map, ref, size_units(size));
}

INLINE Ref new_handle(Caller caller, uint32_t kind, Ref older) {
    Ref ref = allocate_record(caller, 1);
    if (ref) *(uint4 *)handle_at(ref) = make_uint4(0, older, kind, 1);
    return ref;
}

// Streams and events that a program never destroys must leave records for its launches, so they
// keep out of the pool's last quarter.
INLINE Ref new_owned_handle(Caller caller, uint32_t kind) {
    Pool lower = make_pool(POINTER(uint32_t, records.map), &TREE->handle_cursor,
                           SETTING(records.capacity) / 128 * 96);
    Ref ref = allocate_record(caller, 1);
    if (kind != HANDLE_SIGNAL && ref >= lower.capacity) {
        free_record(ref, ONE_UNIT);
        if ((ref = pool_allocate(lower, 1))) count_units(1);
    }
    if (!ref) return 0;
    *(uint4 *)handle_at(ref) = make_uint4(0, GET(OWNED), kind, 1);
    if (kind == HANDLE_EVENT) event_at(ref)->latest = 0;
    SET(OWNED, ref);
    return ref;
}
