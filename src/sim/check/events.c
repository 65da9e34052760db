// Passes the device's events to the order and to the rules. Each takes the lock, since the host can
// call while the device runs.
#include "sim/check/events.h"

#include <string.h>

#include "sim/check/accesses.h"
#include "sim/check/order/heap.h"
#include "sim/check/rules/families.h"

enum {
    RED_ZONE_BYTES = 64,
    PROGRESS_NANOSECONDS = 250000000,
};

// ---- Memory ----

static void on_address_range(void *context, uint64_t start, uint64_t size) {
    LOCKED(context);
    check->range_start = start;
    check->range_size = size;
}

static void on_allocate(void *context, const VmSite *where, VmAllocation *allocation) {
    LOCKED(context);
    allocations_add(check, where, allocation);
}

static void on_free(void *context, const VmSite *where, VmAllocation *allocation) {
    LOCKED(context);
    allocations_free(check, where, allocation);
}

static bool on_access(void *context, const VmSite *where, const VmAccess *access) {
    LOCKED(context);
    return accesses_check(check, where, access);
}

// ---- Work ----

static void on_submit(void *context, const VmSite *where, VmWork *item) {
    LOCKED(context);
    if (where) races_record_quiet_reads(check, running_of(where));
    Actor actor = {.line = &check->sites.unknown};
    // A backtrace is dear, and no report names an event or a host function.
    if (where || item->kind == VM_WORK_GRID || item->kind == VM_WORK_TRANSFER || item->frees)
        actor = actor_at(check, where, where ? first_lane(where->lanes) : 0);
    item->tag = order_submit(&check->order, item, actor.block, actor.thread, actor.line);
    if (item->kind != VM_WORK_GRID) return;
    check->launch_count++;
    check->last_launch = actor.line;
    if (!where) return;
    pointers_check_arguments(check, where, item);
    launches_submit(check, where, item->tag);
    recursion_submit(check, item);
}

static void on_order(void *context, VmWork *before, VmWork *after) {
    LOCKED(context);
    order_link(before->tag, after->tag);
}

static void on_start(void *context, VmWork *item) {
    LOCKED(context);
    order_start(&check->order, item->tag);
    if (item->kind == VM_WORK_TRANSFER) accesses_check_transfer(check, item->tag, &item->transfer);
    if (item->kind == VM_WORK_CALL) check->host_function = item->tag;
    if (item->frees) allocations_free_in_turn(check, item->tag, (uintptr_t)item->frees);
}

static void on_complete(void *context, VmWork *item) {
    LOCKED(context);
    order_complete(item->tag);
}

static void on_release(void *context, VmWork *item) {
    LOCKED(context);
    if (check->host_function == item->tag) check->host_function = NULL;
    order_release(item->tag);
}

static void on_host_wait(void *context, VmWork *item) {
    LOCKED(context);
    order_host_wait(&check->order, item ? item->tag : NULL);
    host_memory_learn(check);
    host_memory_guard(check);
}

static void on_host_resumes(void *context, VmDevice *device) {
    (void)device;
    LOCKED(context);
    host_memory_guard(check);
}

// ---- Blocks and threads ----

static void note_progress(Check *check) {
    uint64_t now = moment_now();
    if (now - check->last_progress < PROGRESS_NANOSECONDS) return;
    check->last_progress = now;
    journal_note_progress(&check->journal, (Progress){check->launch_count, check->block_count});
}

static void on_block_start(void *context, VmBlock *block) {
    LOCKED(context);
    check->block_count++;
    note_progress(check);
    VmDim grid = block->grid->launch.grid;
    uint64_t index = ((uint64_t)block->index.z * grid.y + block->index.y) * grid.x + block->index.x;
    Running *running = HEAP_NEW(Running);
    running->vm = block;
    running->block = order_start_block(&check->order, block->grid->tag, index, block->thread_count);
    running->shared.history.size = block->shared_end;
    if (block->shared->count) running->shared.written = written_create(block->shared_end);
    block->tag = running;
    aliases_start_block(running);
}

static void on_block_end(void *context, VmBlock *block) {
    LOCKED(context);
    Running *running = block->tag;
    errors_end_block(check, running);
    undefined_end_block(running);
    copies_end_block(running);
    unwritten_end_block(running);
    shadow_free(check, &running->shared);
    if (running->block->work->blocks_left == 1) launches_ran(check, running->block->work);
    order_end_block(running->block);
    free(running->aliases);
    free(running->dead_frames);
    free(running->spin_starts);
    free(running->quiet_reads);
    free(running);
}

static void on_enter(void *context, const VmSite *where) {
    unwritten_enter(where);
    if (running_of(where)->doubts) undefined_enter(where);
    if (!where->frame->caller) return;
    LOCKED(context);
    stack_enter(check, where);
    serial_enter(where);
}

static void on_leave(void *context, const VmSite *where) {
    if (!where->frame->is_kept) return;
    LOCKED(context);
    stack_leave(check, where);
}

// These two touch nothing but their own block.
static void on_stack_allocate(void *context, const VmSite *where, uint32_t offset, uint32_t size) {
    (void)context;
    unwritten_new_locals(where, offset, size);
    stack_allocate(where);
}

static void on_exit_lanes(void *context, const VmSite *where) {
    (void)context;
    running_of(where)->block->clocks->warps[where->warp].alive &= ~where->lanes;
}

static void on_step(void *context, const VmSite *where, VmLanes active, const VmLanes unused[2]) {
    LOCKED(context);
    undefined_step(check, where, active, unused);
}

static void on_collective(void *context, const VmSite *where, const VmCollective *collective) {
    LOCKED(context);
    undefined_collective(check, where, collective);
}

static void on_split_barrier(void *context, const VmSite *where, const VmSite *other) {
    LOCKED(context);
    barriers_split(check, where, other);
}

static void on_copy_group(void *context, const VmSite *where) {
    LOCKED(context);
    copies_group(check, where);
}

static void on_fence(void *context, const VmSite *where, VmOrder order, VmScope scope) {
    LOCKED(context);
    if (scope == VM_SCOPE_SYSTEM) running_of(where)->block->work->root->has_system_fence = true;
    races_record_quiet_reads(check, running_of(where));
    order_fence(running_of(where)->block, where->warp, where->lanes, order, scope);
}

static void on_barrier(void *context, VmBlock *block, const VmLanes *arrived,
                       const VmLanes *released) {
    LOCKED(context);
    Running *running = block->tag;
    races_at_barrier(check, running, released);
    order_barrier(running->block, arrived, released);
}

static void on_warp_sync(void *context, const VmSite *where) {
    LOCKED(context);
    races_record_quiet_reads(check, running_of(where));
    order_warp_sync(running_of(where)->block, where->warp, where->lanes);
}

static void on_wait(void *context, const VmSite *where, uint64_t last_work) {
    (void)last_work; // what this run happened to cover, which may be more than is promised
    LOCKED(context);
    races_record_quiet_reads(check, running_of(where));
    order_wait(running_of(where)->block, where->warp, where->lanes);
    launches_wait(running_of(where));
}

static void on_spin(void *context, const VmSite *where) {
    LOCKED(context);
    deadlock_spin(check, where);
}

static void on_api_call(void *context, const VmSite *where, const VmApiCall *call) {
    LOCKED(context);
    if (call->misuse == VM_BAD_FREE)
        report_bad_free(check, where, call->name, call->culprit, call->target.region);
    else if (call->misuse == VM_BAD_POINTER) pointers_refused_copy(check, where, call);
    else if (call->misuse)
        launches_bad_handle(check, where, call->launch ? "launch" : call->name,
                            call->misuse == VM_BAD_EVENT);
    else if (!strcmp(call->name, "vprintf")) output_printed(check, where);
    else errors_device_call(check, where, call);
}

static void on_fault(void *context, const VmFault *fault) {
    LOCKED(context);
    faults_report(check, fault);
}

static uint32_t on_registers(void *context, const PtxFunction *kernel) {
    LOCKED(context);
    return launches_registers(check, kernel);
}

// Only the device's own events set it.
static const char *on_reason_to_stop(void *context) { return ((Check *)context)->stop_reason; }

VmObserver events_observer(Check *check) {
    return (VmObserver){
        .context = check,
        .red_zone = RED_ZONE_BYTES,
        .wants_owners = true,
        .address_range = on_address_range,
        .allocate = on_allocate,
        .free = on_free,
        .submit = on_submit,
        .order = on_order,
        .start = on_start,
        .complete = on_complete,
        .release = on_release,
        .host_wait = on_host_wait,
        .host_resumes = on_host_resumes,
        .block_start = on_block_start,
        .block_end = on_block_end,
        .enter = on_enter,
        .leave = on_leave,
        .exit = on_exit_lanes,
        .step = on_step,
        .stack_allocate = on_stack_allocate,
        .access = on_access,
        .fence = on_fence,
        .barrier = on_barrier,
        .warp_sync = on_warp_sync,
        .collective = on_collective,
        .split_barrier = on_split_barrier,
        .copy_group = on_copy_group,
        .wait = on_wait,
        .spin = on_spin,
        .api_call = on_api_call,
        .fault = on_fault,
        .registers = on_registers,
        .reason_to_stop = on_reason_to_stop,
    };
}
