// Stream order: which chain a record goes into, for each kind of stream and of caller.
#pragma once

#include "runtime/device/api/pieces.cuh"

INLINE void append_tail(Caller caller, Ref ref) {
    NOTE_PATH(tail);
    if (caller == BY_ROOT) {
        if (!append_to_chain(&TREE->tail_last, ref, true)) return;
        TREE->tail_first = ref;
        wake_workers();
        return;
    }
    if (caller == BY_TEAM && own_team()->is_alone) {
        Record *copy = &own_team()->record;
        if (append_for_block(caller, &copy->tail_last, ref)) copy->links.tail_first = ref;
        return;
    }
    Record *grid = record_at(own_grid(caller));
    if (caller == BY_TEAM) own_team()->owner_is_shared = true;
    // A coordinator may be polling for this; see post_tail_ahead().
    if (append_to_chain(&grid->tail_last, ref, true)) VOLATILE(Ref, grid->links.tail_first) = ref;
}

// Where a block of a real grid keeps its implicit stream: at the end of its shared memory, if the
// dispatcher could add to that. Otherwise all the grid's blocks share one, which only adds order.
INLINE Ref *real_block_stream(void) {
    uint32_t bytes;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(bytes));
    Record *grid = record_at(GET(GRID));
    return bytes > grid->shared_bytes ? (Ref *)(brood_slices + bytes) - 1 : &grid->link;
}

// The named stream that stands for the caller's implicit one; 0 if the arena is full.
INLINE Ref implicit_stream(Caller caller) {
    if (caller == BY_TEAM) return own_team()->polled_stream;
    Ref *place = real_block_stream(), stream = *(volatile Ref *)place;
    if (!stream && (stream = new_owned_handle(caller, HANDLE_STREAM))) {
        fence_device(); // pairs with the fence in replace_last()
        Ref earlier = atomicCAS(place, 0, stream);
        if (earlier) stream = earlier;
    }
    return stream;
}

INLINE Ref per_thread_stream(Caller caller) {
    if (!GET(OWN_STREAM)) SET(OWN_STREAM, new_handle(caller, HANDLE_STREAM, 0));
    return GET(OWN_STREAM);
}

// Each of a root's few callers shares out its first wide grid; more would hold the root up. One
// that wide grids may follow is left to a team, which can enrol members for them all.
INLINE bool shares_own_grid(Ref head, uint32_t size, cudaStream_t stream) {
    bool may_lead = stream != cudaStreamFireAndForget || FACT(BROOD_HAS_WIDE_TAILS);
    if (!SETTING(has_few_callers) || size & ONE_RUN || (has_persistent_grids() && may_lead) ||
        GET(HAS_SHARED))
        return false;
    SET(HAS_SHARED, true);
    return share_at_once(head, *(const uint4 *)&record_at(head)->kernel);
}

// Puts a record in a stream. `size` is its header's. Frees it on failure.
INLINE cudaError_t submit(Caller caller, Ref ref, uint32_t size, cudaStream_t stream) {
    if (caller == BY_TASK) {
        submit_in_task(ref, stream);
        return cudaSuccess;
    }
    if (is_task(size)) atomicAdd(&TREE->tasks, 1);
    if (stream == cudaStreamTailLaunch) {
        append_tail(caller, ref);
        return cudaSuccess;
    }
    bool is_implicit = (uint64_t)stream <= (uint64_t)cudaStreamLegacy && SELF_HAS(BROOD_IMPLICIT);
    // These let their implicit stream run while it grows, as a named one does.
    bool runs_early = caller == BY_REAL_GRID || (caller == BY_TEAM && SELF_HAS(BROOD_YIELDS));
    if (is_implicit && !runs_early) {
        if (makes_pieces(caller)) return append_to_piece(caller, ref, size), cudaSuccess;
        if (caller == BY_TEAM) {
            Team *team = own_team();
            if (append_for_block(caller, &team->implicit_last, ref))
                team->implicit_first = ref, team->implicit_footprint = size;
            return cudaSuccess;
        }
        if (!append_for_block(caller, &brood_root_stream.last, ref)) return cudaSuccess;
        if (offer_to_dispatcher(ref)) return cudaSuccess;
    } else if (stream != cudaStreamFireAndForget && (is_implicit || SELF_HAS(BROOD_STREAMS))) {
        bool is_per_thread = stream == cudaStreamPerThread;
        Ref named = is_implicit && runs_early ? implicit_stream(caller)
                    : is_per_thread           ? per_thread_stream(caller)
                                              : handle_ref(stream);
        if (!named || named >= SETTING(records.capacity)) {
            discard_record(ref, size);
            return report(is_implicit || is_per_thread ? cudaErrorLaunchPendingCountExceeded
                                                       : cudaErrorInvalidResourceHandle);
        }
        if (caller == BY_ROOT && makes_pieces(caller) && named == GET(OWNED))
            return append_to_piece(caller, ref, size), cudaSuccess;
        if (!append_to_stream(caller, named, ref, size)) {
            // The thread before us may not have started the chain yet, and a wait must not miss it.
            if (caller == BY_TEAM && SELF_HAS(BROOD_SUSPENDS)) own_team()->owner_is_shared = true;
            return cudaSuccess;
        }
    }
    if (caller != BY_ROOT || !shares_own_grid(ref, size, stream)) start_chain(caller, ref, size);
    return cudaSuccess;
}
