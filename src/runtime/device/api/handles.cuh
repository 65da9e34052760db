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

// Puts a marker or a gate in a stream. `first_chunk` holds its signal.
INLINE cudaError_t submit_signal(Caller caller, uint32_t kernel, Ref signal, cudaStream_t stream) {
    Ref ref = allocate_record(caller, 1);
    if (!ref) return report(cudaErrorLaunchPendingCountExceeded);
    uint32_t size = make_footprint(1, 1) | ONE_UNIT;
    write_header(ref, 0, make_uint4(kernel, size, 0, 0), 0, 0);
    record_at(ref)->first_chunk = signal;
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
    Ref signal = new_owned_handle(caller, HANDLE_SIGNAL);
    if (!signal) return report(cudaErrorLaunchPendingCountExceeded);
    cudaError_t status = submit_signal(caller, KERNEL_MARKER, signal, stream);
    if (!has_own_handles(caller)) fence_device(); // pairs with the fence in wait_for_event()
    if (status == cudaSuccess) exchange_in_handle(caller, handle_ref(event), signal);
    return status;
}

INLINE cudaError_t wait_for_event(Caller caller, cudaStream_t stream, cudaEvent_t event) {
    if (!takes_events(stream) || !is_event(event)) return report(cudaErrorInvalidValue);
    count_launches(1);
    Ref signal = read_handle(caller, handle_ref(event)).x;
    if (!has_own_handles(caller)) fence_device(); // pairs with the fence in record_event()
    return signal ? submit_signal(caller, KERNEL_GATE, signal, stream) : cudaSuccess;
}
