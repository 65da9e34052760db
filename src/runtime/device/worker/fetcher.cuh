// What a warp does while it is in no team. One idle warp of each worker, the fetcher, holds a
// ticket for the ring and forms teams for what arrives. Fetchers also find the end of the tree: it
// has come when every entry ever pushed has been retired by a worker with nothing left to do.
#pragma once

#include "runtime/device/opt/persistent.cuh"
#include "runtime/device/team/inbox.cuh"
#include "runtime/device/worker/wakeup.cuh"

// An order tells a warp its team: the first warp, and how many there are.
#define ORDER_EXIT 0xffffffffu
#define ORDER_FETCH 0xfffffffeu // the post may be vacant
INLINE uint32_t make_order(uint32_t first, uint32_t warps) { return first | warps << 8; }
INLINE uint32_t order_first(uint32_t order) { return order % 32; }
INLINE uint32_t order_warps(uint32_t order) { return order >> 8; }

// The whole warp calls. Each lane has the order for the warp of its own number, or 0.
INLINE void give_orders(uint32_t order) {
    if (order) VOLATILE(uint32_t, brood_worker.orders[lane_index()]) = order;
    sync_warp();
    if (lane_index() == 0) wake_idle_warps();
    sync_warp();
}

INLINE uint32_t idle_warps(void) { return VOLATILE(uint32_t, brood_worker.idle); }

INLINE bool are_all_idle(void) { return idle_warps() == low_bits(SETTING(worker_warps)); }

// Returns the count before. The fence pairs with the acquire in fetch_one() or take_look().
INLINE uint64_t retire(uint32_t entries) {
    if (GRAPH_HAS(BROOD_TAILS) && brood_worker.root_has_tails) fence_device();
    return add_wide(&TREE->retired, entries);
}

// Whether a worker that has drawn a dismissal leaves. It then retires all its entries.
INLINE bool accepts_dismissal(void) {
    if (!are_all_idle() || atomicSub(&TREE->permits, 1) <= 0) return false;
    retire(brood_worker.credit + 1);
    return true;
}

// Waits for one entry; false when the worker is to leave instead. The fetcher's first lane calls.
INLINE bool fetch_one(void) {
    BroodTree *tree = TREE;
    uint64_t ticket = add_wide(&tree->tickets, 1), pushed = load_relaxed_wide(&tree->pushed);
    uint64_t retired = 0; // when not 0, the count just after we retired
    VOLATILE(int32_t, brood_worker.backlog) = (int32_t)(pushed - ticket - 1);
    Entry entry = exchange_wide(ring_slot(ticket), 0);
    if (!entry) VOLATILE(uint32_t, brood_worker.hungry) = true;
#pragma unroll 1
    for (uint32_t polls = 0; !entry; polls++) {
        // Retiring takes two round trips, which each go along with a look at the ring.
        uint32_t credit = are_all_idle() ? brood_worker.credit : 0;
        uint64_t before = 0;
        if (credit) {
            before = retire(credit);
            brood_worker.credit = 0;
        }
        if (retired) pushed = load_relaxed_wide(&tree->pushed);
        uint32_t done = load_relaxed(&tree->done);
        entry = exchange_wide(ring_slot(ticket), 0);
        if (done) return false;
        if (retired && retired == pushed + SETTING(overlaps_root) && !SETTING(has_dispatcher)) {
            if (GRAPH_HAS(BROOD_TAILS)) fence_acquire();
            end_or_start_tails();
        }
        retired = credit ? before + credit : 0;
        if (!entry && !retired) __nanosleep(polls < 64 ? 0 : 200);
    }
    if (SETTING(has_dispatcher) && entry & ENTRY_DISMISSES && accepts_dismissal()) return false;
    VOLATILE(uint32_t, brood_worker.hungry) = false;
    *inbox_past_tail(0) = entry;
    VOLATILE(uint32_t, brood_worker.batch_share) = 1;
    inbox_commit(1);
    return true;
}

// Takes as many of the inbox's first shares as fit side by side in the lowest idle warps. Returns
// the warps that they take up, or 0 if there is no share or no space. The fetcher's first lane
// calls.
INLINE uint32_t take_shares(Entry *entry) {
#pragma unroll 1
    for (;;) {
        Front front = inbox_front();
        if (!front.entry) return 0;
        uint32_t width = footprint_width(entry_footprint(front.entry)), idle = idle_warps();
        uint32_t places = run_starts(idle, width), shares = entry_shares(front.entry);
        if (!places) return 0;
        uint32_t first = lowest_bit(places), free = __clz(__brev(~(idle >> first)));
        if (shares * width > free) shares = free / width;
        if (!inbox_take(front, shares) || !shares) continue;
        uint32_t taken = low_bits(shares * width) << first;
        atomicAnd(&brood_worker.idle, ~taken);
        *entry = front.entry;
        return taken;
    }
}

// The fetcher's whole warp calls. Each lane sees to the warp of its own number.
INLINE bool form_teams(void) {
    Entry entry = 0;
    uint32_t lane = lane_index(), taken = BY_FIRST_LANE(take_shares(&entry));
    if (!taken) return false;
    entry = FROM_LANE(entry, 0);
    uint32_t footprint = entry_footprint(entry), place = __popc(taken & lanes_below());
    uint32_t share = place / footprint_width(footprint), rank = place % footprint_width(footprint);
    bool is_taken = taken >> lane & 1;
    if (is_taken && rank == 0) {
        brood_worker.teams[lane].assignment = first_shares_of(entry_without(entry, share), 1);
        brood_worker.teams[lane].footprint = footprint;
    }
    fence_block(); // pairs with the fence in wait_for_order()
    bool has_part = is_taken && rank < footprint_warps(footprint);
    give_orders(has_part ? make_order(lane - rank, footprint_warps(footprint)) : 0);
    return true;
}

INLINE void put_back(Front front) {
    if (!inbox_take(front, entry_shares(front.entry)) || !(Ref)front.entry) return;
    fence_acquire(); // our release hands on only what we have acquired
    if (!is_late_invitation(front.entry)) return ring_push(front.entry);
    let_go_of_persistent(entry_ref(front.entry), entry_shares(front.entry));
}

// Puts back what has no space here, if other fetchers are waiting for work. An invitation that is
// too late may never find space, and what is behind it must not wait for that.
INLINE void pass_on_front(void) {
    Front front = inbox_front();
    if ((Ref)front.entry && (ring_backlog() < 0) | is_late_invitation(front.entry)) put_back(front);
}

// Long chains may be in the way in every worker, so that what is passed on never finds space. A
// worker that keeps it fetches no more of them, and empties as their turns end.
INLINE bool keeps_front(uint32_t waits) {
    return takes_turns() && VOLATILE(uint32_t, brood_worker.has_long_chains) &&
           waits < WAITS_FOR_SPACE;
}

// A worker that is evicted puts its inbox back, and leaves once its blocks have ended or yielded.
INLINE bool packs_up(void) {
    Front front = inbox_front();
    if (front.entry) put_back(front);
    if (front.entry || !are_all_idle()) return false;
    retire(brood_worker.credit);
    return true;
}

// Fetches until this warp is taken up itself, or the tree ends. The whole warp calls.
INLINE void fetch_and_form(uint32_t warp) {
    uint32_t lane = lane_index();
#pragma unroll 1
    for (uint32_t waits = 0;;) {
        if (may_be_evicted() && BY_FIRST_LANE(is_evicted() && idle_warps() >> warp & 1)) {
            if (BY_FIRST_LANE(packs_up())) return give_orders(ORDER_EXIT);
            __nanosleep(100);
            continue;
        }
        Entry front = FROM_LANE(inbox_front().entry, 0);
        // A batch would take up every warp, and leave nobody to fetch the rest.
        if (entry_stride(front)) fetch_entries();
        if (front && form_teams()) {
            if (takes_turns() && lane == 0)
                VOLATILE(uint32_t, brood_worker.has_long_chains) = false;
            waits = 0;
            continue;
        }
        uint32_t idle = FROM_LANE(idle_warps(), 0);
        bool is_empty = FROM_LANE(!inbox_front().entry, 0);
        if (!(idle >> warp & 1)) {
            if (!idle && !is_empty && lane == 0 && VOLATILE(int32_t, brood_worker.backlog) <= 0)
                pass_on_front(); // nobody is left here to do it
            return;
        }
        if (!is_empty) {
            if (++waits % 4 == 0 && lane == 0 && !keeps_front(waits)) pass_on_front();
            __nanosleep(100);
        } else if (!fetch_entries() && !BY_FIRST_LANE(fetch_one())) {
            give_orders(ORDER_EXIT);
            return;
        }
    }
}

// The whole warp calls.
INLINE bool try_to_fetch(void) {
    if (!BY_FIRST_LANE(!atomicExch(&brood_worker.fetching, 1))) return false;
    fence_block(); // pairs with the fence in stop_fetching()
    sync_warp();
    return true;
}

// The post goes to the highest idle warp, the last that a team would take. A warp that falls idle
// after we look tries for the post by itself.
INLINE void stop_fetching(void) {
    sync_warp();
    if (lane_index() != 0) return;
    fence_block();
    atomicExch(&brood_worker.fetching, 0);
    uint32_t idle = idle_warps(), successor = 31 - __clz(idle);
    if (idle && !atomicCAS(&brood_worker.orders[successor], 0, ORDER_FETCH)) wake_idle_warps();
}

// The whole warp calls. It ends since the tree does, and then the fetcher tells everybody.
INLINE uint32_t wait_for_order(uint32_t warp, bool may_fetch) {
    volatile uint32_t *orders = &brood_worker.orders[warp];
#pragma unroll 1
    for (;; may_fetch = true) {
        if (may_fetch && try_to_fetch()) {
            // The fetcher before us may have placed this warp just before it left.
            if (!BY_FIRST_LANE(*orders)) fetch_and_form(warp);
            stop_fetching();
        }
        sleep_until_ordered(warp);
        uint32_t order = BY_FIRST_LANE(atomicExch((uint32_t *)orders, 0));
        if (order == ORDER_FETCH) continue;
        fence_block();
        return order;
    }
}
