// Gives each launch tree a slot that no other uses meanwhile. Trees in one stream take turns by
// themselves, so a program with one stream has the arena's slot and pays for no event. A captured
// tree may run at any time and in several instances, so it locks its slot on the device, and any
// number of graphs share a few.
#include <stdlib.h>

#include "runtime/host/module/runtime.h"

static cudaError_t add_slot(Context *context, Slots *slots) {
    uint32_t records = context->settings.records.capacity;
    Slot slot = {.next = slots->first,
                 .index = context->for_streams.count + context->for_captures.count};
    if (slots == &context->for_streams && !context->has_used_arena_slot &&
        records <= BROOD_DEFAULT_RECORDS) {
        slot.memory =
            context->arena + brood_plan_arena(context->manifest->kernel_count, false).slot;
        context->has_used_arena_slot = true;
    } else {
        TRY(allocate(context, &slot.memory, brood_slot_bytes(records), brood_slot_bytes(records)));
    }
    if (!(slots->first = malloc(sizeof slot))) abort();
    *slots->first = slot;
    slots->count++;
    return cudaSuccess;
}

static void move_to_front(Slots *slots, Slot *slot) {
    Slot **link = &slots->first;
    while (*link != slot) link = &(*link)->next;
    *link = slot->next;
    slot->next = slots->first;
    slots->first = slot;
}

// This object serves CUDA 12 and 13, whichever built it. 12 has an older call under 13's name.
typedef cudaError_t CaptureInfo(cudaStream_t, enum cudaStreamCaptureStatus *, unsigned long long *,
                                cudaGraph_t *, void *nodes, void *edges_or_count, void *count);
__attribute__((weak)) CaptureInfo capture_info_12 __asm__("cudaStreamGetCaptureInfo_v2");
__attribute__((weak)) CaptureInfo capture_info_13 __asm__("cudaStreamGetCaptureInfo");

static cudaError_t find_capture(cudaStream_t stream, unsigned long long *id) {
    int version;
    TRY(cudaRuntimeGetVersion(&version));
    CaptureInfo *ask = version < 13000 ? capture_info_12 : capture_info_13;
    enum cudaStreamCaptureStatus status;
    return ask(stream, &status, id, NULL, NULL, NULL, NULL);
}

static bool was_captured_in(const Slot *slot, cudaStream_t stream) {
    return slot->captured_stream == stream &&
           (stream != cudaStreamPerThread || pthread_equal(slot->capturing_thread, pthread_self()));
}

// Branches of one graph never share a slot: the hardware may run them one after another, and one
// that waits for the lock would hold up the one that has it. A stream can be made to leave its
// branch, so its trees are put in order explicitly.
static cudaError_t book_for_capture(Context *context, cudaStream_t stream) {
    Slots *slots = &context->for_captures;
    unsigned long long capture;
    TRY(find_capture(stream, &capture));
    Slot *own = NULL, *oldest = NULL;
    for (Slot *slot = slots->first; slot; slot = slot->next)
        if (slot->owner != capture) oldest = slot;
        else if (was_captured_in(slot, stream)) own = slot;
    if (own && own->finished && own->finished_in == capture)
        TRY(cudaStreamWaitEvent(stream, own->finished, 0));
    if (!own && slots->count >= MOST_SLOTS) own = oldest;
    if (own) move_to_front(slots, own);
    else TRY(add_slot(context, slots));
    slots->first->owner = capture;
    slots->first->captured_stream = stream;
    slots->first->capturing_thread = pthread_self();
    return cudaSuccess;
}

static bool is_idle(const Slot *slot) {
    return slot->finished && cudaEventQuery(slot->finished) == cudaSuccess;
}

// For a stream that has no slot: an idle one, a new one, or else a turn in a busy one.
static cudaError_t take_slot(Context *context, cudaStream_t stream) {
    Slots *slots = &context->for_streams;
    Slot *oldest = NULL;
    for (Slot *slot = slots->first; slot; slot = slot->next) {
        if (slot->finished) oldest = slot;
        if (!is_idle(slot)) continue;
        move_to_front(slots, slot);
        return cudaSuccess;
    }
    cudaError_t status =
        slots->count < MOST_SLOTS || !oldest ? add_slot(context, slots) : cudaErrorMemoryAllocation;
    if (status != cudaErrorMemoryAllocation || !oldest) return status;
    move_to_front(slots, oldest);
    return cudaStreamWaitEvent(stream, oldest->finished, 0);
}

static cudaError_t book_for_stream(Context *context, cudaStream_t stream) {
    Slots *slots = &context->for_streams;
    unsigned long long id;
    TRY(cudaStreamGetId(stream, &id));
    Slot *own = slots->first;
    while (own && own->owner != id) own = own->next;
    if (own) move_to_front(slots, own);
    else TRY(take_slot(context, stream));
    slots->first->owner = id;
    return cudaSuccess;
}

cudaError_t book_slot(Context *context, cudaStream_t stream, Booking *booking) {
    enum cudaStreamCaptureStatus capture;
    TRY(cudaStreamIsCapturing(stream, &capture));
    if (capture != cudaStreamCaptureStatusNone) {
        TRY(book_for_capture(context, stream));
        Slot *slot = context->for_captures.first;
        *booking = (Booking){slot, true, slot->next && slot->next->owner == slot->owner};
        return cudaSuccess;
    }
    TRY(book_for_stream(context, stream));
    // The first slot has no event until it is used again, and tells nothing after its first rival.
    Slot *slot = context->for_streams.first, *other = slot->next;
    bool is_contended = other && (other->finished ? !is_idle(other) : !slot->finished);
    *booking = (Booking){slot, false, is_contended};
    return cudaSuccess;
}

cudaError_t note_finish(Context *context, const Booking *booking, cudaStream_t stream) {
    Slot *slot = booking->slot;
    if (!booking->is_captured && context->for_streams.count == 1) return cudaSuccess;
    if (!slot->finished) TRY(cudaEventCreateWithFlags(&slot->finished, cudaEventDisableTiming));
    TRY(cudaEventRecord(slot->finished, stream));
    slot->finished_in = slot->owner;
    return cudaSuccess;
}

void forget_slots(Context *context) {
    Slots *kinds[] = {&context->for_streams, &context->for_captures};
    for (size_t i = 0; i < sizeof kinds / sizeof(Slots *); i++) {
        for (Slot *slot = kinds[i]->first, *next; slot; slot = next) {
            next = slot->next;
            if (slot->finished) cudaEventDestroy(slot->finished);
            free(slot);
        }
        *kinds[i] = (Slots){0};
    }
}
