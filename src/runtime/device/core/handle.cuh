// Streams, events and passed arrays. Each takes units of the pool of records.
#pragma once

#include "runtime/device/core/ring.cuh"

// A named stream or a passed array, or the start of an event or a signal.
typedef struct Handle {
    Ref value; // a stream's last record
    Ref older; // in the list of the thread that made it
    uint32_t kind, units;
} Handle;

enum { HANDLE_STREAM, HANDLE_EVENT, HANDLE_SIGNAL, HANDLE_ARRAY, HANDLE_DESTROYED };

// One use of a signal: its Ref, and in the high half how many uses came before. Events and gates
// may name it for as long as they like, since a use that is not the signal's latest has fired.
typedef uint64_t Recording;

typedef struct Event {
    Handle handle;
    Recording latest; // or 0
} Event;

// What a recording's marker fires, and its gates wait for.
typedef struct Signal {
    Handle handle;
    uint64_t state; // its waiting gates or SIGNAL_FIRED, with the high half of its latest use
    Ref newer;      // in the queue of the thread that made it
} Signal;

#define SIGNAL_FIRED 0xffffffffu

// User code sees a Ref in the high half, so that no handle equals a reserved one.
INLINE Ref handle_ref(const void *handle) { return (uint64_t)handle >> 32; }
INLINE Handle *handle_at(Ref ref) { return (Handle *)record_at(ref); }
INLINE Event *event_at(Ref ref) { return (Event *)record_at(ref); }
INLINE Signal *signal_at(Ref ref) { return (Signal *)record_at(ref); }

INLINE uint64_t in_use(uint32_t use, Ref ref) { return (uint64_t)use << 32 | ref; }

// Returns the gates that were waiting.
INLINE Ref fire_signal(Ref signal) {
    return atomicOr((unsigned long long *)&signal_at(signal)->state, SIGNAL_FIRED);
}

// Call when all the work in these streams is complete.
INLINE void free_leftovers(Ref ref) {
#pragma unroll 1
    while (ref) {
        uint4 handle = load_relaxed_quad(handle_at(ref));
        if (handle.z == HANDLE_STREAM && handle.x)
            free_record(handle.x, load_relaxed(&record_at(handle.x)->size));

        free_units(ref, handle.w);
        ref = handle.y;
    }
}

// Runs an event's marker or gate. True when it is complete; a gate that is not comes up again
// when its marker has run.
INLINE bool pass_signal(Ref ref, uint32_t kernel, Ref signal) {
    if (kernel == KERNEL_MARKER) {
        fence_device(); // the marked work, for a gate that finds the signal fired
        Ref gate = fire_signal(signal);
        fence_device(); // pairs with each gate's fence before it joins the list
#pragma unroll 1
        while (gate) {
            Ref next = load_relaxed(&record_at(gate)->link);
            ring_push(opening_entry(gate, make_footprint(1, 1)));
            gate = next;
        }
        return true;
    }
    uint64_t *state = &signal_at(signal)->state, first = load_relaxed_wide(state);
    uint32_t use = record_at(ref)->signal_use;
#pragma unroll 1
    while ((Ref)first != SIGNAL_FIRED && first >> 32 == use) {
        record_at(ref)->link = (Ref)first;
        fence_device();
        uint64_t seen = compare_exchange_wide(state, first, in_use(use, ref));
        if (seen == first) return false;
        first = seen;
    }
    fence_device(); // pairs with the marker's first fence
    return true;
}
