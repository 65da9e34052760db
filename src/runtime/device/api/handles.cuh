// The life of streams and events, and the order that events give.
#pragma once

#include "runtime/device/api/stream.cuh"
#include "runtime/device/team/timing.cuh"

INLINE uint4 read_handle(Caller caller, Ref ref) {
    return has_own_handles(caller) ? *(const uint4 *)handle_at(ref)
                                   : load_relaxed_quad(handle_at(ref));
}

// Frees the destroyed handles at the front of the thread's list. It looks for those behind live
// ones when there may be more of them than it found alive last time, so each costs a few steps.
INLINE void drop_destroyed_handles(Caller caller, Ref destroyed) {
    int32_t buried = GET(BURIED) + (destroyed != GET(OWNED));
    bool looks_at_all = buried > MOST_BURIED_HANDLES;
    if (looks_at_all) buried = 0;
#pragma unroll 1
    for (Ref ref = GET(OWNED), live = 0; ref;) {
        uint4 handle = read_handle(caller, ref);
        if (ref == destroyed || handle.z == HANDLE_DESTROYED) {
            if (live) handle_at(live)->older = handle.y;
            else SET(OWNED, handle.y);
            free_record(ref, ONE_UNIT);
        } else {
            if (!looks_at_all) break;
            live = ref, buried--;
        }
        ref = handle.y;
    }
    SET(BURIED, buried);
}

INLINE cudaError_t destroy_handle(Caller caller, const void *handle, bool is_stream) {
    Ref ref = handle_ref(handle);
    if (!ref || ref >= SETTING(records.capacity)) return report(cudaErrorInvalidResourceHandle);
    if (is_stream) close_stream(caller, ref);
    if (!is_stream || ref != GET(OWNED)) {
        handle_at(ref)->kind = HANDLE_DESTROYED;
        // The store must not land in a unit that its maker has freed.
        if (!has_own_handles(caller)) fence_device();
    }
    drop_destroyed_handles(caller, ref);
    return cudaSuccess;
}

// Handles outlive the thread that made them, so what it leaves goes to its grid.
INLINE void leave_handles(Caller caller) {
    Ref stream = GET(OWN_STREAM), first = GET(OWNED), last = first;
    if (stream) {
        close_stream(caller, stream);
        free_record(stream, ONE_UNIT);
    }
    free_leftovers(GET(PASSED));
    if (!first) return;
#pragma unroll 1
    for (Ref older; (older = read_handle(caller, last).y);) last = older;
    Ref *list = &TREE->leftovers[lane_index()];
    if (caller != BY_ROOT) {
        Record *grid = record_at(own_grid(caller));
        if (caller == BY_TEAM) own_team()->owner_is_shared = true;
        atomicOr(&grid->links.pending, HAS_LEFTOVERS);
        list = &grid->leftovers;
    }
    Ref older = atomicExch(list, first);
    handle_at(last)->older = older;
    if (caller == BY_ROOT && !older) wake_workers();
}

INLINE Recording new_signal_handle(Caller caller) {
    Ref ref = new_owned_handle(caller, HANDLE_SIGNAL);
    if (ref) *(uint4 *)&signal_at(ref)->state = make_uint4(0, 0, 0, 0);
    return ref;
}

// The next use of the thread's oldest signal, or 0 if that has not fired.
INLINE Recording reuse_signal(Caller caller) {
    Ref ref = GET(OLDEST_SIGNAL);
    if (!ref || has_started_nothing(caller)) return 0;
    uint4 seen = load_relaxed_quad(&signal_at(ref)->state);
    if (seen.x != SIGNAL_FIRED) return 0;
    // This carries into the use. As an atomic, it passes the marker's release on to late gates.
    add_wide(&signal_at(ref)->state, 1);
    SET(OLDEST_SIGNAL, ref == GET(NEWEST_SIGNAL) ? 0 : seen.z);
    return in_use(seen.y + 1, ref);
}

// Signals last as long as their grid, so a thread uses its own in turn. 0 if the arena is full.
INLINE Recording take_signal(Caller caller) {
    Recording recording = reuse_signal(caller);
    if (!recording && !(recording = new_signal_handle(caller))) return 0;
    if (GET(OLDEST_SIGNAL)) signal_at(GET(NEWEST_SIGNAL))->newer = (Ref)recording;
    else SET(OLDEST_SIGNAL, (Ref)recording);
    SET(NEWEST_SIGNAL, (Ref)recording);
    return recording;
}

// Puts a marker or a gate in a stream.
INLINE cudaError_t submit_signal(Caller caller, uint32_t kernel, Recording recording,
                                 cudaStream_t stream) {
    Ref ref = allocate_record(caller, 1);
    if (!ref) return report(cudaErrorLaunchPendingCountExceeded);
    uint32_t size = make_footprint(1, 1) | ONE_UNIT;
    write_header(ref, 0, make_uint4(kernel, size, 0, 0), 0, 0);
    record_at(ref)->first_chunk = (Ref)recording;
    record_at(ref)->signal_use = recording >> 32;
    return submit(caller, ref, size, stream);
}

INLINE bool takes_events(cudaStream_t stream) {
    return stream != cudaStreamTailLaunch && stream != cudaStreamFireAndForget;
}

INLINE bool is_event(cudaEvent_t event) {
    return handle_ref(event) && handle_ref(event) < SETTING(records.capacity);
}

INLINE cudaError_t record_event(Caller caller, cudaEvent_t event, cudaStream_t stream) {
    if (!takes_events(stream) || !is_event(event)) return report(cudaErrorInvalidValue);
    count_launches(1);
    Recording recording = take_signal(caller), *latest = &event_at(handle_ref(event))->latest;
    if (!recording) return report(cudaErrorLaunchPendingCountExceeded);
    cudaError_t status = submit_signal(caller, KERNEL_MARKER, recording, stream);
    if (!has_own_handles(caller)) fence_device(); // pairs with the fence in wait_for_event()
    if (status != cudaSuccess) fire_signal((Ref)recording); // or it would hold up the queue
    else if (has_own_handles(caller)) *latest = recording;
    else exchange_wide(latest, recording);
    return status;
}

INLINE cudaError_t wait_for_event(Caller caller, cudaStream_t stream, cudaEvent_t event) {
    if (!takes_events(stream) || !is_event(event)) return report(cudaErrorInvalidValue);
    count_launches(1);
    const Recording *latest = &event_at(handle_ref(event))->latest;
    Recording recording = has_own_handles(caller) ? *latest : load_relaxed_wide(latest);
    if (!has_own_handles(caller)) fence_device(); // pairs with the fence in record_event()
    return recording ? submit_signal(caller, KERNEL_GATE, recording, stream) : cudaSuccess;
}
