// A stream is a chain of records; only its head is ever ready, and whoever completes a record
// starts the next.
#pragma once

#include "runtime/device/api/allocate.cuh"

// The implicit stream of a root's block. Launches that its threads hold come before its records.
typedef struct RootStream {
    Ref last;
    uint32_t tickets, turn; // of those launches
} RootStream;

static_assert(sizeof(RootStream) <= BROOD_STREAM_SHARED, "the lowering leaves this much");

__shared__ RootStream brood_root_stream;

// Has the workers look at the tree, which they do only when its ring has been used.
INLINE void wake_workers(void) {
    if (!SETTING(overlaps_root)) *ring_slot(ring_reserve_together()) = ENTRY_EMPTY;
}

// Makes a chain a child of `owner`, before it is published.
INLINE void count_chain(Ref owner, Ref head) {
    uint32_t peers = active_lanes();
    record_at(head)->links.parent = owner;
    if (!(peers & lanes_below())) atomicAdd(&record_at(owner)->links.pending, __popc(peers));
    __syncwarp(peers);
}

// The same for a chain that a team's block publishes before it ends.
INLINE void count_for_team(Team *team, Ref head) {
    if (!team->owner) return;
    team->owner_is_shared = true;
    count_chain(team->owner, head);
}

// Lanes that call together take their places in the ring together.
INLINE void publish_chain(Ref head, uint32_t size) {
    if (is_real(size)) return push_real(head);
    Entry entry = join_in_batch(head, size);
    if (!entry) return; // the meeting of the lanes has put our writes before the first one's fence
    uint64_t place = ring_reserve_together();
    fence_release(); // pairs with the acquire in load_record()
    ring_write(place, entry);
}

// Makes the head of a chain ready. That is cheapest when the block ends, but is done at once if the
// block has launched many, or has long to go while other teams have nothing to do.
INLINE void start_chain(Caller caller, Ref head, uint32_t size) {
    if (caller == BY_ROOT) {
        if (SETTING(overlaps_root)) return NOTE_PATH(overlap), publish_chain(head, size);
        if (is_real(size)) return push_real(head);
        Entry entry = join_in_batch(head, size);
        if (entry) *ring_slot(ring_reserve_together()) = entry;
        return;
    }
    if (caller == BY_REAL_GRID) {
        count_chain(GET(GRID), head);
        return publish_chain(head, size);
    }
    Team *team = own_team();
    bool is_urgent = SELF_HAS(BROOD_YIELDS) || (USES(CONTINUATION) && FACT(BROOD_OWN_LINGERS) &&
                                                VOLATILE(uint32_t, brood_worker.hungry));
    uint32_t earlier = MOST_HELD_BACK;
    if (!is_urgent && VOLATILE(uint32_t, team->queued) < MOST_HELD_BACK)
        earlier = atomicAdd(&team->queued, 1);
    if (earlier < LOCAL_QUEUE_SIZE) {
        team->local_queue[earlier] = opening_entry(head, size);
        return;
    }
    if (is_urgent) NOTE_PATH(early_start);
    else NOTE_PATH(past_local_queue);
    count_for_team(team, head);
    if (earlier >= MOST_HELD_BACK || !goes_depth_first()) return publish_chain(head, size);
    note_held_back(team, head);
    record_at(head)->link = atomicExch(&team->stack, head);
}

INLINE bool link_piece(Ref *last, Ref first, Ref end, bool across_blocks) {
    // The next thread to append overwrites a link of ours, so our stores must come first.
    if (across_blocks) fence_device();
    else fence_block();
    Ref previous = atomicExch(last, end);
    return link_after(previous, first);
}

// All `peers` call. The last of them gets 0.
INLINE Ref from_next_peer(uint32_t peers, Ref ref) {
    uint32_t above = peers & ~(lanes_below() * 2 + 1);
    Ref next = __shfl_sync(peers, ref, above ? lowest_bit(above) : lane_index());
    return above ? next : 0;
}

// Adds to a chain that nobody runs yet. Lanes that call together go in as one piece. True for the
// lane whose record is the chain's first.
INLINE bool append_to_chain(Ref *last, Ref ref, bool across_blocks) {
    uint32_t peers = active_lanes();
    if (!(peers & (peers - 1))) return link_piece(last, ref, ref, across_blocks);
    Ref next = from_next_peer(peers, ref);
    if (next) record_at(ref)->links.next = next;
    Ref end = __shfl_sync(peers, ref, 31 - __clz(peers));
    __syncwarp(peers);
    bool is_first = !(peers & lanes_below()) && link_piece(last, ref, end, across_blocks);
    __syncwarp(peers); // no lane may go on to its next launch, or to a wait, before that
    return is_first;
}

// The same for a chain of the caller's block. A block of one thread races with nobody.
INLINE bool append_for_block(Caller caller, Ref *last, Ref ref) {
    bool is_lone = caller == BY_TEAM ? FACT(BROOD_OWN_BLOCK) == BROOD_PACK_BLOCK(1, 1, 1)
                                     : SELF_HAS(BROOD_LAUNCHES_IN_LOOP) &&
                                           (blockDim.x | blockDim.y | blockDim.z) == 1;
    if (!USES(SPECIALISATION) || !is_lone) return append_to_chain(last, ref, false);
    NOTE_PATH(lone_thread);
    Ref previous = *last;
    *last = ref;
    return link_after(previous, ref);
}

// Whether the caller is its grid's only thread, so that nobody else can use its streams and events.
INLINE bool has_own_handles(Caller caller) {
    if (!USES(SPECIALISATION) || caller == BY_REAL_GRID) return false;
    if (caller == BY_ROOT)
        return (gridDim.x | gridDim.y | gridDim.z | blockDim.x | blockDim.y | blockDim.z) == 1;
    return FACT(BROOD_OWN_BLOCK) == BROOD_PACK_BLOCK(1, 1, 1) && !SELF_HAS(BROOD_WIDE);
}

// Whether no named stream of the caller's can have started; see start_chain().
INLINE bool has_started_nothing(Caller caller) {
    if (caller == BY_ROOT) return !SETTING(overlaps_root);
    return has_own_handles(caller) && !SELF_HAS(BROOD_SUSPENDS) && !FACT(BROOD_OWN_LINGERS) &&
           own_team()->queued <= LOCAL_QUEUE_SIZE;
}

// Settles what follows the last record of a chain that may be running. It pairs with the exchange
// in complete(): of the two, the later frees the record. True if that is us.
INLINE bool settle_successor(Ref last, Ref next) {
    Record *record = record_at(last);
    if (atomicExch(&record->links.next, next) != NEXT_DONE) return false;
    fence_device(); // pairs with the fence before that exchange
    free_record(last, load_relaxed(&record->size));
    return true;
}

// The same in a named stream. One that has not started is as good as an implicit one.
INLINE bool settle_in_stream(Caller caller, Ref last, Ref next) {
    if (!has_started_nothing(caller)) return settle_successor(last, next);
    if (caller == BY_TEAM) NOTE_PATH(unstarted_stream);
    Record *record = record_at(last);
    record->links.next = next;
    // A team may go on to the record with no acquire, and an atomic would leave its cache stale.
    if (caller == BY_TEAM) record->size &= ~IN_NAMED_STREAM;
    else atomicAnd(&record->size, ~IN_NAMED_STREAM);
    return false;
}

INLINE Ref exchange_in_handle(Caller caller, Ref handle, Ref value) {
    Ref *place = &handle_at(handle)->value;
    if (!has_own_handles(caller)) return atomicExch(place, value);
    Ref previous = *place;
    *place = value;
    return previous;
}

// Makes `ref` the stream's last record, and returns the one that was.
INLINE Ref replace_last(Caller caller, Ref stream, Ref ref) {
    bool has_one_block = USES(SPECIALISATION) && has_started_nothing(caller) &&
                         (caller == BY_TEAM || (gridDim.x | gridDim.y | gridDim.z) == 1);
    // The record may start as soon as it is linked, or the next thread change it.
    if (!has_one_block) fence_device();
    else if (!has_own_handles(caller)) fence_block();
    return exchange_in_handle(caller, stream, ref);
}

// True if the stream was idle, so that the record starts a chain.
INLINE bool append_to_stream(Caller caller, Ref stream, Ref ref, uint32_t size) {
    NOTE_PATH(named_stream);
    record_at(ref)->links.next = NEXT_OPEN;
    record_at(ref)->size = size | IN_NAMED_STREAM;
    Ref last = replace_last(caller, stream, ref);
    return !last || settle_in_stream(caller, last, ref);
}

INLINE void close_stream(Caller caller, Ref stream) {
    Ref last = exchange_in_handle(caller, stream, 0);
    if (last) settle_in_stream(caller, last, 0);
}

// No worker runs yet when a root's stream starts. If the root has one block, and real grids follow
// the stream's head, that is better off as one too. The dispatcher can tell.
INLINE bool offer_to_dispatcher(Ref head) {
    bool is_worth_it = GRAPH_HAS(BROOD_MAY_BE_REAL) && SETTING(has_dispatcher) &&
                       !(record_at(head)->kernel >> 16 & BROOD_CALLS_RUNTIME) &&
                       (gridDim.x | gridDim.y | gridDim.z) == 1;
    if (is_worth_it) push_real(head);
    return is_worth_it;
}
