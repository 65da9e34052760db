// What device code submits and waits for: launches, streams, events and the legacy wait.
#include <string.h>

#include "sim/vm/run/weak.h"
#include "sim/vm/runtime/runtime.h"

// The reserved handles, and flags.
enum { STREAM_DEFAULT, STREAM_LEGACY, STREAM_PER_THREAD, STREAM_TAIL, STREAM_FIRE_AND_FORGET };
enum { STREAM_NON_BLOCKING = 1, EVENT_DISABLE_TIMING = 2 };
enum { MAX_PARAMETER_BYTES = 32764 };

static uint32_t thread_of(const Call *call) { return call->site.warp * WARP_SIZE + call->lane; }

// ---- Streams and events. All that touches them holds the device's lock. ----

static uint64_t handle_value(const Work *grid, Window kind, size_t index) {
    return window_base(kind, grid->public.id) + index;
}

static Handle *find_handle(Call *call, Window kind, uint64_t value) {
    Work *grid = call->run->block->grid;
    uint64_t index = value - handle_value(grid, kind, 0);
    if (index < grid->handles.count && grid->handles.items[index].kind == kind)
        return &grid->handles.items[index];
    call_blame(call, kind == WINDOW_STREAM ? VM_BAD_STREAM : VM_BAD_EVENT, value);
    return NULL;
}

typedef struct Queue {
    VmStreamKind kind;
    Work **last; // NULL for fire-and-forget
} Queue;

static bool find_queue(Call *call, uint64_t stream, Queue *queue) {
    Block *block = call->run->block;
    if (stream == STREAM_PER_THREAD || (stream == STREAM_DEFAULT && call->decoded->per_thread)) {
        if (!block->thread_streams)
            block->thread_streams = allocate_zeroed(block->public.thread_count * sizeof(Work *));
        *queue = (Queue){VM_STREAM_THREAD, &block->thread_streams[thread_of(call)]};
    } else if (stream <= STREAM_LEGACY) {
        *queue = (Queue){VM_STREAM_BLOCK, &block->stream};
    } else if (stream == STREAM_TAIL) {
        *queue = (Queue){VM_STREAM_TAIL, &block->grid->last_tail};
    } else if (stream == STREAM_FIRE_AND_FORGET) {
        *queue = (Queue){VM_STREAM_FIRE_AND_FORGET, NULL};
    } else {
        Handle *handle = find_handle(call, WINDOW_STREAM, stream);
        if (!handle) return false;
        *queue = (Queue){VM_STREAM_NAMED, &handle->last};
    }
    return true;
}

static void submit(Call *call, Queue queue, Work *work, Work *also_after) {
    VmDevice *device = call->device;
    if (device->weak) weak_fence(call->run, call->run->warp, VM_RELEASE, VM_SCOPE_DEVICE);
    work_open(device, work, &call->site, queue.kind);
    if (queue.last) work_follow(device, work, *queue.last);
    work_follow(device, work, also_after);
    if (queue.last) work_hold(device, queue.last, work);
    work_commit(device, work);
    call->run->submissions++;
    call->run->changed = true;
}

static VmStatus create_handle(Call *call, Window kind) {
    Work *grid = call->run->block->grid;
    device_lock(call->device);
    uint64_t value = handle_value(grid, kind, grid->handles.count);
    HEAP_PUSH(&grid->handles, (Handle){.kind = kind});
    device_unlock(call->device);
    call_store(call, call_argument(call, 0), value, sizeof value);
    return VM_SUCCESS;
}

static VmStatus destroy_handle(Call *call, Window kind) {
    device_lock(call->device);
    Handle *handle = find_handle(call, kind, call_argument(call, 0));
    if (handle) {
        work_hold(call->device, &handle->last, NULL);
        handle->kind = WINDOW_GLOBAL;
    }
    device_unlock(call->device);
    return handle ? VM_SUCCESS : VM_INVALID_HANDLE;
}

// Every third stream gets a reserved handle, each in turn.
static bool strays(Call *call) {
    enum { PERIOD = 3 };
    uint64_t count = call->device->streams_created++;
    if (count % PERIOD) return false;
    uint64_t handle = count / PERIOD % (STREAM_FIRE_AND_FORGET + 1);
    call_store(call, call_argument(call, 0), handle, sizeof handle);
    return true;
}

uint64_t runtime_create_stream(Call *call) {
    if (call_argument(call, 1) > STREAM_NON_BLOCKING) return VM_INVALID_VALUE;
    if (call->device->config.has_stray_streams && strays(call)) return VM_SUCCESS;
    return create_handle(call, WINDOW_STREAM);
}

uint64_t runtime_create_event(Call *call) {
    return call_argument(call, 1) != EVENT_DISABLE_TIMING ? VM_INVALID_VALUE
                                                          : create_handle(call, WINDOW_EVENT);
}

uint64_t runtime_destroy_stream(Call *call) { return destroy_handle(call, WINDOW_STREAM); }
uint64_t runtime_destroy_event(Call *call) { return destroy_handle(call, WINDOW_EVENT); }

static VmStatus use_event(Call *call, uint64_t event, uint64_t stream, bool records) {
    if (stream == STREAM_TAIL || stream == STREAM_FIRE_AND_FORGET) return VM_INVALID_VALUE;
    VmDevice *device = call->device;
    device_lock(device);
    Queue queue;
    Handle *handle =
        find_queue(call, stream, &queue) ? find_handle(call, WINDOW_EVENT, event) : NULL;
    if (handle && records) work_hold(device, &handle->last, *queue.last);
    else if (handle && handle->last)
        submit(call, queue, work_create(device, VM_WORK_MARKER), handle->last);
    device_unlock(device);
    return handle ? VM_SUCCESS : VM_INVALID_HANDLE;
}

uint64_t runtime_record_event(Call *call) {
    return use_event(call, call_argument(call, 0), call_argument(call, 1), true);
}

uint64_t runtime_record_event_with_flags(Call *call) {
    return call_argument(call, 2) ? VM_INVALID_VALUE : runtime_record_event(call);
}

uint64_t runtime_wait_event(Call *call) {
    if (call_argument(call, 2)) return VM_INVALID_VALUE;
    return use_event(call, call_argument(call, 1), call_argument(call, 0), false);
}

VmStatus runtime_submit_transfer(Call *call, const VmTransfer *transfer, uint64_t stream) {
    device_lock(call->device);
    Queue queue;
    bool found = find_queue(call, stream, &queue);
    if (found) {
        Work *work = work_create(call->device, VM_WORK_TRANSFER);
        work->public.transfer = *transfer;
        submit(call, queue, work, NULL);
    }
    device_unlock(call->device);
    return found ? VM_SUCCESS : VM_INVALID_HANDLE;
}

// ---- brood_pass ----

// The source may hold padding, so an observer hears only of the writes.
uint64_t runtime_pass(Call *call) {
    VmDevice *device = call->device;
    uint64_t source = call_argument(call, 0), size = call_argument(call, 1);
    device_lock(device);
    uint64_t copy = heap_allocate(device, &device->passed, &call->site, size, 1);
    device_unlock(device);
    if (!copy) {
        call_fail(call, VM_PENDING_COUNT_EXCEEDED);
        return 0;
    }
    HEAP_PUSH(&call->run->block->passed, (Passed){copy, thread_of(call)});
    for (uint64_t at = 0, step; at < size; at += step) {
        step =
            size - at >= sizeof(uint32_t) && source % sizeof(uint32_t) == 0 ? sizeof(uint32_t) : 1;
        uint8_t *bytes = NULL;
        uint64_t value = 0;
        address_resolve(call->run, call->lane, PTX_GENERIC, source + at, step, false, &bytes);
        if (bytes) memcpy(&value, bytes, step);
        else value = call_load(call, source + at, step);
        call_store(call, copy + at, value, step);
    }
    return copy;
}

static void hand_over_copies(Call *call, Work *grid) {
    Block *block = call->run->block;
    size_t kept = 0;
    VEC_EACH (copy, &block->passed) {
        if (copy->thread == thread_of(call)) HEAP_PUSH(&grid->passed, copy->address);
        else block->passed.items[kept++] = *copy;
    }
    block->passed.count = kept;
}

// ---- Launches ----

static uint64_t open_buffer(Block *block, uint32_t size, VmLaunch launch) {
    if (!block->unused_buffer) {
        HEAP_PUSH(&block->buffers, (LaunchBuffer){0});
        block->unused_buffer = block->buffers.count;
    }
    uint32_t number = block->unused_buffer;
    LaunchBuffer *buffer = &block->buffers.items[number - 1];
    block->unused_buffer = buffer->next_unused;
    size = round_up(size, 16);
    *buffer = (LaunchBuffer){.bytes = allocate_zeroed(size), .size = size, .launch = launch};
    return window_base(WINDOW_LAUNCH_BUFFER, number);
}

static LaunchBuffer *find_buffer(Block *block, uint64_t address) {
    uint32_t number = window_owner(address);
    if (address != window_base(WINDOW_LAUNCH_BUFFER, number) || number - 1 >= block->buffers.count)
        return NULL;
    return block->buffers.items[number - 1].bytes ? &block->buffers.items[number - 1] : NULL;
}

static void close_buffer(Block *block, LaunchBuffer *buffer) {
    free(buffer->bytes);
    *buffer = (LaunchBuffer){.next_unused = block->unused_buffer};
    block->unused_buffer = buffer - block->buffers.items + 1;
}

// Reads the kernel from the first argument, and the shape from three that begin at `shape`.
static VmLaunch launch_in_arguments(const Call *call, uint32_t shape) {
    VmLaunch launch = {.kernel = routine_kernel(routine_at(call->device, call_argument(call, 0)))};
    memcpy(&launch.grid, call_bytes(call, shape), sizeof launch.grid);
    memcpy(&launch.block, call_bytes(call, shape + 1), sizeof launch.block);
    launch.shared_bytes = call_argument(call, shape + 2);
    return launch;
}

static void announce_launch(Call *call, VmLaunch launch) {
    call->launch = launch;
    call->api.launch = &call->launch;
    call->api.function = launch.kernel ? launch.kernel->info.function : NULL;
}

static VmStatus launch_locked(Call *call, VmLaunch launch, const LaunchBuffer *buffer,
                              uint64_t stream) {
    if (!launch.kernel) return VM_INVALID_FUNCTION;
    VmStatus refusal = vm_check_launch(&launch);
    if (refusal) return refusal == VM_INVALID_VALUE ? VM_INVALID_CONFIGURATION : refusal;
    if (launch.kernel->info.parameter_bytes > (buffer ? buffer->size : 0)) return VM_INVALID_VALUE;
    Queue queue;
    if (!find_queue(call, stream, &queue)) return VM_INVALID_HANDLE;
    launch.parameters = buffer ? buffer->bytes : NULL;
    Work *grid = work_create_grid(call->device, &launch);
    if (!grid) return VM_OUT_OF_MEMORY;
    hand_over_copies(call, grid);
    submit(call, queue, grid, NULL);
    return VM_SUCCESS;
}

static VmStatus launch_from(Call *call, VmLaunch launch, LaunchBuffer *buffer, uint64_t stream) {
    announce_launch(call, launch);
    device_lock(call->device);
    VmStatus status = launch_locked(call, launch, buffer, stream);
    device_unlock(call->device);
    if (buffer) close_buffer(call->run->block, buffer);
    return status;
}

uint64_t runtime_get_buffer_v2(Call *call) {
    VmLaunch launch = launch_in_arguments(call, 1);
    if (launch.kernel)
        return open_buffer(call->run->block, launch.kernel->info.parameter_bytes, launch);
    announce_launch(call, launch);
    call_fail(call, VM_INVALID_FUNCTION);
    return 0;
}

uint64_t runtime_get_buffer(Call *call) {
    uint64_t size = call_argument(call, 1);
    if (size <= MAX_PARAMETER_BYTES) return open_buffer(call->run->block, size, (VmLaunch){0});
    call_fail(call, VM_INVALID_VALUE);
    return 0;
}

uint64_t runtime_launch_v2(Call *call) {
    LaunchBuffer *buffer = find_buffer(call->run->block, call_argument(call, 0));
    return buffer ? launch_from(call, buffer->launch, buffer, call_argument(call, 1))
                  : VM_INVALID_VALUE;
}

uint64_t runtime_launch(Call *call) {
    LaunchBuffer *buffer = find_buffer(call->run->block, call_argument(call, 1));
    return launch_from(call, launch_in_arguments(call, 2), buffer, call_argument(call, 5));
}

// ---- The legacy wait ----

// Parks the calling lanes, which runtime_call() lets go at once if there is nothing to wait for.
uint64_t runtime_wait(Call *call) {
    device_lock(call->device);
    call->run->path->awaited = call->device->work_count;
    device_unlock(call->device);
    call->run->path->state = PATH_AT_WAIT;
    return VM_SUCCESS;
}
