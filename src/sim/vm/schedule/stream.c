// The host's streams and events, and its waits for them.
#include "sim/vm/device/work.h"

struct VmStream {
    VmStream *older, *newer;
    VmContext *context;
    Work *last;
    bool blocking;
};

struct VmEvent {
    VmEvent *older, *newer;
    Work *last;
};

// ---- Submitting ----

static bool is_newer(const Work *work, const Work *other) {
    return work && (!other || work->public.id > other->public.id);
}

// Whether `stream` has work that the legacy stream is ordered with, and does not yet follow.
static bool is_ahead_of_legacy(const VmStream *stream) {
    return stream->blocking && is_newer(stream->last, stream->context->legacy_stream->last);
}

static bool overlaps_work(const VmDevice *device) {
    return device->weak && (!device->observed || device->observer.overlap_end);
}

static void submit(VmDevice *device, VmStream *stream, Work *work, Work *also_after) {
    VmStream *legacy = stream->context->legacy_stream;
    if (!device->open_work) device->watchdog.busy_since = device_now();
    device->watchdog.host_polls = 0;
    work_open(device, work, NULL, VM_STREAM_HOST);
    if (work->public.launch.may_overlap && overlaps_work(device))
        work_overlap(device, work, stream->last);
    else work_follow(device, work, stream->last);
    work_follow(device, work, also_after);
    if (stream->blocking && is_newer(legacy->last, stream->last))
        work_follow(device, work, legacy->last);
    for (VmStream *other = stream->context->streams; stream == legacy && other;
         other = other->older)
        if (is_ahead_of_legacy(other)) work_follow(device, work, other->last);
    work_hold(device, &stream->last, work);
    work_commit(device, work);
}

// Takes the lock, unless the device has faulted.
static VmStatus begin_submission(VmDevice *device) {
    device_lock(device);
    VmStatus fault = device->fault;
    if (fault) device_unlock(device);
    return fault;
}

// As on a GPU, a fault of the work shows only in a later call.
static VmStatus end_submission(VmDevice *device) {
    if (overlaps_work(device)) schedule_hold(device);
    else if (device->serial) schedule_run_to_rest(device);
    schedule_call_for_help(device);
    NOTIFY(device, host_resumes, device);
    device_unlock(device);
    return VM_SUCCESS;
}

static VmStatus launch_locked(VmDevice *device, VmStream *stream, const VmLaunch *launch) {
    VmStatus status = vm_check_launch(launch);
    if (status) return status;
    Work *grid = work_create_grid(device, launch);
    if (!grid) return VM_OUT_OF_MEMORY;
    submit(device, stream, grid, NULL);
    return VM_SUCCESS;
}

VmStatus vm_launch(VmDevice *device, VmStream *stream, const VmLaunch *launch) {
    VmStatus status = begin_submission(device);
    if (status) return status;
    status = launch_locked(device, stream, launch);
    end_submission(device);
    return status;
}

VmStatus vm_transfer(VmDevice *device, VmStream *stream, const VmTransfer *transfer) {
    VmStatus fault = begin_submission(device);
    if (fault) return fault;
    Work *work = work_create(device, VM_WORK_TRANSFER);
    work->public.transfer = *transfer;
    submit(device, stream, work, NULL);
    return end_submission(device);
}

VmStatus vm_free_in_turn(VmDevice *device, VmStream *stream, void *pointer) {
    VmStatus fault = begin_submission(device);
    if (fault) return fault;
    Work *marker = work_create(device, VM_WORK_MARKER);
    marker->public.frees = pointer;
    submit(device, stream, marker, NULL);
    return end_submission(device);
}

VmStatus vm_call(VmDevice *device, VmStream *stream, VmCallback *function, void *context) {
    VmStatus fault = begin_submission(device);
    if (fault) return fault;
    Work *work = work_create(device, VM_WORK_CALL);
    work->callback = function;
    work->context = context;
    submit(device, stream, work, NULL);
    return end_submission(device);
}

VmStatus vm_event_record(VmDevice *device, VmEvent *event, VmStream *stream) {
    VmStatus fault = begin_submission(device);
    if (fault) return fault;
    Work *marker = work_create(device, VM_WORK_MARKER);
    work_hold(device, &event->last, marker);
    submit(device, stream, marker, NULL);
    return end_submission(device);
}

VmStatus vm_stream_wait_event(VmDevice *device, VmStream *stream, VmEvent *event) {
    VmStatus fault = begin_submission(device);
    if (fault) return fault;
    if (event->last) submit(device, stream, work_create(device, VM_WORK_MARKER), event->last);
    return end_submission(device);
}

// ---- Waiting ----

// NULL stands for all work. After a fault, whatever still ran must have stopped.
static bool is_over(const VmDevice *device, const Work *work) {
    if (device->fault) return !device->schedule.running && !device->calls.first;
    return work ? work->state == WORK_COMPLETE : !device->open_work;
}

static VmStatus await(VmDevice *device, Work *work, bool waits) {
    if (device->schedule.held_until) {
        schedule_run_to_rest(device);
        schedule_call_for_help(device);
    }
    if (!waits && !is_over(device, work)) {
        device->watchdog.last_query = device_now();
        return VM_NOT_READY;
    }
    if (!is_over(device, work)) {
        watchdog_note_change(device); // the host may have written to mapped memory
        device->host_waiters++;
        while (!is_over(device, work)) pthread_cond_wait(&device->work_done, &device->lock);
        device->host_waiters--;
    }
    device_flush_output(device);
    if (!device->fault) NOTIFY(device, host_wait, work ? &work->public : NULL);
    return device->fault;
}

// Work is held while it is awaited, since other threads may replace it in its stream or event.
typedef VEC(Work *) Awaited;

static void add_awaited(VmDevice *device, Awaited *awaited, Work *work) {
    if (!work) return;
    HEAP_PUSH(awaited, NULL);
    work_hold(device, &awaited->items[awaited->count - 1], work);
}

static VmStatus await_all(VmDevice *device, Awaited awaited, bool waits) {
    VmStatus status = VM_SUCCESS;
    VEC_EACH (work, &awaited) {
        if (!status) status = await(device, *work, waits);
        work_hold(device, work, NULL);
    }
    free(awaited.items);
    return status ? status : device->fault;
}

VmStatus vm_synchronize(VmContext *context) {
    VmDevice *device = context->device;
    Awaited awaited = {0};
    device_lock(device);
    if (!context->older && !context->newer) HEAP_PUSH(&awaited, NULL);
    else
        for (const VmStream *stream = context->streams; stream; stream = stream->older)
            add_awaited(device, &awaited, stream->last);
    VmStatus status = await_all(device, awaited, true);
    device_unlock(device);
    return status;
}

static VmStatus await_stream(VmDevice *device, const VmStream *stream, bool waits) {
    Awaited awaited = {0};
    device_lock(device);
    add_awaited(device, &awaited, stream->last);
    bool is_legacy = stream == stream->context->legacy_stream;
    for (const VmStream *other = stream->context->streams; is_legacy && other; other = other->older)
        if (is_ahead_of_legacy(other)) add_awaited(device, &awaited, other->last);
    VmStatus status = await_all(device, awaited, waits);
    device_unlock(device);
    return status;
}

static VmStatus await_event(VmDevice *device, const VmEvent *event, bool waits) {
    Awaited awaited = {0};
    device_lock(device);
    add_awaited(device, &awaited, event->last);
    VmStatus status = await_all(device, awaited, waits);
    device_unlock(device);
    return status;
}

VmStatus vm_stream_synchronize(VmDevice *device, VmStream *stream) {
    return await_stream(device, stream, true);
}
VmStatus vm_stream_query(VmDevice *device, VmStream *stream) {
    return await_stream(device, stream, false);
}
VmStatus vm_event_synchronize(VmDevice *device, VmEvent *event) {
    return await_event(device, event, true);
}
VmStatus vm_event_query(VmDevice *device, VmEvent *event) {
    return await_event(device, event, false);
}

VmStatus vm_event_time(VmDevice *device, VmEvent *event, uint64_t *nanoseconds) {
    device_lock(device);
    const Work *marker = event->last;
    VmStatus status = !marker                          ? VM_INVALID_HANDLE
                      : marker->state == WORK_COMPLETE ? VM_SUCCESS
                                                       : VM_NOT_READY;
    if (!status) *nanoseconds = marker->completed_at;
    device_unlock(device);
    return status;
}

// ---- Handles ----

VmStream *vm_legacy_stream(VmContext *context) { return context->legacy_stream; }

VmStream *vm_stream_create(VmContext *context, bool blocking) {
    VmStream *stream = allocate_zeroed(sizeof *stream);
    *stream = (VmStream){.context = context, .blocking = blocking};
    device_lock(context->device);
    LIST_ADD(&context->streams, stream);
    device_unlock(context->device);
    return stream;
}

static void free_stream(VmDevice *device, VmStream *stream) {
    work_hold(device, &stream->last, NULL);
    LIST_DROP(&stream->context->streams, stream);
    free(stream);
}

void vm_stream_destroy(VmDevice *device, VmStream *stream) {
    device_lock(device);
    VmStream *orphans = stream->context->orphans[is_ahead_of_legacy(stream)];
    if (!device->fault && stream->last)
        submit(device, orphans, work_create(device, VM_WORK_MARKER), stream->last);
    free_stream(device, stream);
    device_unlock(device);
}

VmEvent *vm_event_create(VmDevice *device) {
    VmEvent *event = allocate_zeroed(sizeof *event);
    device_lock(device);
    LIST_ADD(&device->events, event);
    device_unlock(device);
    return event;
}

void vm_event_destroy(VmDevice *device, VmEvent *event) {
    device_lock(device);
    work_hold(device, &event->last, NULL);
    LIST_DROP(&device->events, event);
    device_unlock(device);
    free(event);
}

void streams_close(VmContext *context) {
    for (VmStream *stream = context->streams, *older; stream; stream = older) {
        older = stream->older;
        free_stream(context->device, stream);
    }
}

void events_close(VmDevice *device) {
    for (VmEvent *event = device->events, *older; event; event = older) {
        older = event->older;
        vm_event_destroy(device, event);
    }
}
