// A task is a grid of one thread that launches only other tasks. A team of one warp runs them in
// rounds, one to a lane. A round takes each task to its end or its next wait, and then leaves the
// lane with what that has made ready. Work leaves the warp only when other teams have none.
//
// Tasks neither poll nor meet other threads, so every round ends.
#pragma once

#include "runtime/device/team/copy.cuh"
#include "runtime/device/team/local_queue.cuh"
#include "runtime/device/team/task_queue.cuh"

// A bundle is a record with up to 32 ready ones as its arguments, and their number in `grid_x`.
enum { BUNDLE_UNITS = (sizeof(Record) + 32 * sizeof(Ref) - 1) / BROOD_RECORD_UNIT + 1 };

// What the warp carries from round to round. The whole warp calls all that take this. The first
// lane has the results of atomics, which nothing waits for until the next round.
typedef struct Rounds {
    Ref ref;        // the lane's next record, or 0
    int32_t tasks;  // in the whole tree
    uint32_t needy; // the lanes that will take spare units
    uint32_t place; // and where in the pool
    uint32_t count;
} Rounds;

// ---- Spare units ----

INLINE void return_lane_spares(void) {
    Ref first = GET(LANE_SPARE);
    clear_bits(record_pool().map, first, first + GET(LANE_SPARES));
    SET(LANE_SPARES, 0);
}

INLINE uint32_t most_task_teams(void) {
    return SETTING(workers) * SETTING(worker_warps) / TASK_WIDTH;
}

// The pool's first round trip. Lanes that are idle keep their units, so a small pool gives none.
INLINE void propose_spares(Rounds *self) {
    uint32_t units = FACT(BROOD_TASK_UNITS);
    bool is_roomy = SETTING(records.capacity) / 4 >= most_task_teams() * 32 * LANE_SPARE_UNITS;
    self->needy = warp_votes(is_roomy & (units <= LANE_SPARE_UNITS) &
                             (GET(LANE_SPARES) < min(2 * units, LANE_SPARE_UNITS)));
    if (self->needy && lane_index() == 0)
        self->place = atomicAdd(&TREE->record_cursor.place, __popc(self->needy) * LANE_SPARE_UNITS);
}

// The second, which goes along with the loads of the round's records.
INLINE void claim_spares(const Rounds *self) {
    uint32_t place = __shfl_sync(ALL_LANES, self->place, 0);
    if (!(self->needy >> lane_index() & 1)) return;
    return_lane_spares();
    Pool pool = record_pool();
    Ref first = pool_place(pool, place + __popc(self->needy & lanes_below()) * LANE_SPARE_UNITS);
    SET(LANE_SPARE, first);
    SET(LANE_SPARES, pool_claim(pool, first, LANE_SPARE_UNITS) ? LANE_SPARE_UNITS : 0);
}

// ---- Taking work and giving it away ----

// Gives the lanes the members of a bundle, or else the record and `more` that lie after it.
INLINE Ref unpack(Ref ref, uint32_t kernel, uint32_t size, uint32_t count, uint32_t more) {
    uint32_t lane = lane_index();
    if (kernel != KERNEL_BUNDLE) return lane <= more ? ref + lane * size_units(size) : 0;
    Ref member = lane < count ? ((const Ref *)(record_at(ref) + 1))[lane] : 0;
    if (warp_votes(member) && lane == 0) free_record(ref, size); // the vote waits for the loads
    return member;
}

INLINE Ref unpack_held_back(Team *team) {
    Ref ref = BY_FIRST_LANE(pop_held_back(team));
    __syncwarp();
    uint4 launch = *(const uint4 *)&record_at(ref)->kernel;
    return unpack(ref, launch.x, launch.y, launch.z, 0);
}

// Takes up to `count` of the queue's oldest, as one record: a bundle, or else the oldest alone.
INLINE Ref pack_oldest(uint32_t count) {
    TaskQueue *queue = task_queue();
    uint32_t lane = lane_index(), oldest = queue->oldest;
    Ref bundle = count > 1 ? BY_FIRST_LANE(allocate_for_team(BUNDLE_UNITS)) : 0;
    Ref member = *queued_task(oldest + min(lane, count - 1));
    __syncwarp();
    if (bundle && lane < count) ((Ref *)(record_at(bundle) + 1))[lane] = member;
    if (bundle && lane == 0) {
        NOTE_PATH(bundle);
        uint32_t size = task_footprint() | TASK | BUNDLE_UNITS * ONE_UNIT;
        write_header(bundle, 0, make_uint4(KERNEL_BUNDLE, size, count, 0), 0, 0);
    }
    if (lane == 0) queue->oldest = oldest + (bundle ? count : 1);
    __syncwarp();
    return bundle ? bundle : member;
}

// How many more tasks each team may leave pending in its next two rounds, in units of a lane's
// launches. A task's parent may hold a record too, and spares take up to a quarter of the pool.
INLINE int32_t task_headroom(int32_t tasks) {
    int32_t most = SETTING(records.capacity) / 8 * 3 / FACT(BROOD_TASK_UNITS);
    return (most - tasks) >> (31 - __clz(most_task_teams() * 2 * BROOD_TASK_LAUNCHES));
}

INLINE bool others_want_work(const Rounds *self) {
    return VOLATILE(uint32_t, brood_worker.hungry) ||
           (self->count % ROUNDS_BETWEEN_LOOKS == 0 && ring_backlog() < 0);
}

// Moves records between the lanes and the queue until `width` lanes have one, or all that can.
// Returns how many the queue has then.
INLINE uint32_t fill_lanes(Rounds *self, uint32_t width) {
    TaskQueue *queue = task_queue();
    uint32_t busy = warp_votes(self->ref), count = __popc(busy), end = queue->end;
    uint32_t rank = __popc(busy & lanes_below()), idle_rank = lane_index() - rank;
    uint32_t queued = end - queue->oldest;
    int32_t taken = min((int32_t)(width - count), (int32_t)queued);
    if (self->ref && rank >= width) *queued_task(end + rank - width) = self->ref, self->ref = 0;
    else if (!self->ref && (int32_t)idle_rank < taken)
        self->ref = *queued_task(end - 1 - idle_rank);
    __syncwarp();
    if (lane_index() == 0) queue->end = end - taken;
    __syncwarp();
    return queued - taken;
}

// Chooses the next round's tasks, and sees to the rest. Brief tasks fill a warp before any goes to
// another. Others could hold each other up, so they share one only when no team is idle.
INLINE void choose_round(Rounds *self, Team *team) {
    TaskQueue *queue = task_queue();
    int32_t headroom = task_headroom(__shfl_sync(ALL_LANES, self->tasks, 0));
    uint32_t width = min(max(headroom, 1), 32);
    bool is_brief = FACT(BROOD_TASKS_ARE_BRIEF);
#pragma unroll 1
    for (bool gives = true; gives; gives &= !is_brief) {
        uint32_t ready = __popc(warp_votes(self->ref)) + queue->end - queue->oldest;
        gives = BY_FIRST_LANE(headroom >= 0 &&
                              (ready > (is_brief ? width : 1) || (ready && team->stack)) &&
                              others_want_work(self));
        uint32_t queued =
            fill_lanes(self, gives && !is_brief ? min(width, (ready + 1) / 2) : width);
        if (gives && lane_index() == 0 && team->stack)
            ring_push(opening_entry(pop_held_back(team), task_footprint()));
#pragma unroll 1
        for (; queued > (gives ? 0 : MOST_QUEUED_TASKS); queued = queue->end - queue->oldest) {
            Ref ref = pack_oldest(min(queued, 32));
            if (lane_index() != 0) continue;
            if (gives) ring_push(opening_entry(ref, task_footprint()));
            else record_at(ref)->link = team->stack, team->stack = ref;
        }
        __syncwarp();
    }
    if (lane_index() == 0) queue->launches = 0, queue->allowed = width * BROOD_TASK_LAUNCHES;
    __syncwarp();
}

// ---- One task ----

// Whether the record must count the task's children. Otherwise they stand in for it.
INLINE bool counts_children(Links links, uint32_t kernel) {
    return FACT(BROOD_TASKS_PAUSE) || links.next || links.pending & HAS_LEFTOVERS ||
           kernel >> 16 & (BROOD_TAILS | BROOD_SUSPENDS);
}

// Gives up the task's count, and returns what that has made ready. `links` are from its start.
INLINE Ref end_task(Ref ref, Links links, uint32_t size) {
    Record *record = record_at(ref);
    Ref owner = GET(TASK_OWNER), tail_last = GRAPH_HAS(BROOD_TAILS) ? GET(TAIL_LAST) : 0;
    uint32_t chains = GET(TASK_CHAINS), site = GET(TASK_SITE);
    if (site) record->frame = site, record->tail_last = tail_last;
    if (site && !chains) return ref;
    if (chains) {
        uint32_t added = chains - 1 + (site ? SUSPENDED : 0);
        if (owner && added) atomicAdd(&record_at(owner)->links.pending, added);
        if (owner != ref) free_record(ref, size);
        return GET(TASK_NEXT);
    }
    bool is_last = !(links.next | tail_last | links.pending & HAS_LEFTOVERS);
    if (is_last) {
        // complete() would first look whether the parent has other children. It usually has.
        free_record(ref, size);
        if (!(ref = links.parent)) return 0;
        fence_release(); // pairs with the acquire of the last to end
        links.pending = atomicSub(&record_at(ref)->links.pending, 1);
        CHECK((links.pending & COUNT_MASK) > 0);
        if ((links.pending & COUNT_MASK) > 1) return 0;
        fence_acquire();
    }
    if (!(links.pending & SUSPENDED)) links = record_at(ref)->links, size = record_at(ref)->size;
    Ready ready = complete(ref, links, size, false);
    if (ready.ref && ready.parent != PARENT_KEPT) record_at(ready.ref)->links.parent = ready.parent;
    if (ready.acquire) fence_acquire(); // pairs with the fence in append_to_stream()
    return ready.ref;
}

// The lowering puts the tasks' code at `brood_tell.task`.
INLINE void run_round(Rounds *self) {
    Ref ref = self->ref;
    const Record *record = record_at(ref);
    Links links = record->links;
    uint2 launch = *(const uint2 *)&record->kernel;
    SET(TASK_SITE, record->frame);
    SET(TAIL_LAST, GRAPH_HAS(BROOD_TAILS) ? record->tail_last : 0);
    bool is_there = touch_arguments(record);
    claim_spares(self);
    bool runs = ref && launch.y & TASK && is_there;
    if (ref && !runs) push_ready(ref, launch.y);
    if (runs) {
        NOTE_PATH(task);
        SET(GRID, ref);
        SET(TASK_OWNER, counts_children(links, launch.x) ? ref : links.parent);
        SET(TASK_CHAINS, 0);
        SET(IMPLICIT_LAST, 0);
        trace_record(BROOD_EVENT_START, ref);
        asm volatile("brood_tell.task %0;" ::"r"(launch.x % 0x10000) : "memory");
        trace_record(BROOD_EVENT_END, ref);
    }
    __syncwarp();
    uint32_t added = task_queue()->launches - __popc(warp_votes(runs && !GET(TASK_SITE)));
    if (lane_index() == 0) self->tasks = atomicAdd(&TREE->tasks, added);
    propose_spares(self);
    self->ref = runs ? end_task(ref, links, launch.y) : 0;
    __syncwarp();
}

// The team's one warp calls, with a copy of its first record.
INLINE void run_tasks(Team *team) {
    uint32_t lane = lane_index();
    SET(SLICE, __cvta_generic_to_shared(brood_slices) + GET(TEAM) * SETTING(slice_bytes));
    SET(LANE_SPARE, 0);
    SET(LANE_SPARES, 0);
    Rounds self = {};
    if (lane == 0) self.tasks = load_relaxed((uint32_t *)&TREE->tasks);
    if (lane == 0) task_queue()->oldest = task_queue()->end = 0;
    propose_spares(&self);
    const Record *first = &team->record;
    self.ref = unpack(team->grid, first->kernel, first->size, first->grid_x, team->block_x);
    __syncwarp();
#pragma unroll 1
    for (self.count = 1;; self.count++) {
        choose_round(&self, team);
        if (warp_votes(self.ref)) run_round(&self);
        else if (BY_FIRST_LANE(team->stack)) self.ref = unpack_held_back(team);
        else break;
    }
    return_lane_spares();
    if (lane == 0) change_state(team, STATE(AT_TASKS), TEAM_UNASSIGNED);
    __syncwarp();
}
