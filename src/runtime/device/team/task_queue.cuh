// What a task launches stays in its warp: the first chain with its lane, and the others in a queue
// in the team's slices. Nothing runs them before the round ends, so no launch needs a fence.
#pragma once

#include "runtime/device/team/spares.cuh"

enum {
    TASK_QUEUE_SIZE = 256,
    MOST_QUEUED_TASKS = TASK_QUEUE_SIZE - 32 * (BROOD_TASK_LAUNCHES + 1), // between rounds
};

// Lanes take the newest, which keeps a recursion's records few. Other teams get the oldest.
typedef struct __align__(16) TaskQueue {
    uint32_t oldest, end;
    int32_t spares;  // within a round, less the launches that found none
    int32_t allowed; // further launches in this round, where tasks ask
    Ref refs[TASK_QUEUE_SIZE];
    Ref spare_refs[TASK_QUEUE_SIZE];
}
TaskQueue;

static_assert(sizeof(TaskQueue) <= TASK_WIDTH * BROOD_TASK_SLICE, "it lies in the team's slices");

INLINE TaskQueue *task_queue(void) { return (TaskQueue *)__cvta_shared_to_generic(GET(SLICE)); }
INLINE Ref *queued_task(uint32_t place) { return &task_queue()->refs[place % TASK_QUEUE_SIZE]; }

INLINE Ref allocate_for_task(uint32_t units) {
    int32_t left = atomicSub(&task_queue()->spares, 1) - 1;
    if (left < 0) return allocate_for_team(units);
    count_units(units);
    return task_queue()->spare_refs[left];
}

INLINE void start_task_chain(Ref head) {
    if (GET(TASK_CHAINS)) *queued_task(atomicAdd(&task_queue()->end, 1)) = head;
    else SET(TASK_NEXT, head);
    SET(TASK_CHAINS, GET(TASK_CHAINS) + 1);
    record_at(head)->links.parent = GET(TASK_OWNER);
}

// The lowering lets a task use no other streams than these.
INLINE void submit_in_task(Ref ref, cudaStream_t stream) {
    if (takes_turns()) record_at(ref)->generation = record_at(GET(GRID))->generation;
    if (stream == cudaStreamTailLaunch) {
        if (link_after(GET(TAIL_LAST), ref)) record_at(GET(GRID))->links.tail_first = ref;
        SET(TAIL_LAST, ref);
    } else if (stream == cudaStreamFireAndForget) {
        start_task_chain(ref);
    } else {
        if (link_after(GET(IMPLICIT_LAST), ref)) start_task_chain(ref);
        SET(IMPLICIT_LAST, ref);
    }
}

// Where tasks may launch many, each asks before it does. If it may not, it waits for its children.
EXPORT uint32_t brood_task_may_launch(void) { return atomicSub(&task_queue()->allowed, 1) > 0; }

// A task that has read a flag calls when it stops, for the reason in acquire_for_followers().
EXPORT void brood_task_acquire(void) { fence_acquire(); }
