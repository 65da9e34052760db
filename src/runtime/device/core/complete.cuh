// Completion: what happens when a record's count reaches zero, and when the whole tree has ended.
// Counts are kept only where something can observe them.
#pragma once

#include "runtime/device/core/handle.cuh"
#include "runtime/device/core/trace.cuh"

// A record whose turn has come.
typedef struct Ready {
    Ref ref;          // 0 for none
    Ref parent;       // or PARENT_KEPT, when the record has it already
    uint32_t acquire; // it comes after work of other multiprocessors
    uint32_t share;
} Ready;

#define PARENT_KEPT 0xffffffffu
#define NOTHING_READY (Ready{})

INLINE Links as_links(uint4 quad) { return Links{quad.x, quad.y, quad.z, quad.w}; }

INLINE bool has_open_chains(void) { return GRAPH_HAS(BROOD_STREAMS) || FACT(BROOD_HAS_PIECES); }

// Gives up one count on a record that others hold too. True for the last, who has then seen
// everything that the others did.
INLINE bool drop_count(Ref ref, uint32_t flags) {
    fence_release(); // pairs with the last one's acquire of the links
    uint32_t count = atomicAdd(&record_at(ref)->links.pending, flags - 1) & COUNT_MASK;
    CHECK(count > 0);
    return count == 1;
}

// The count on `ref` has ended. Frees it, and each ancestor that thereby completes.
INLINE Ready complete(Ref ref, Links links, uint32_t size, bool acquire) {
#pragma unroll 1
    for (;;) {
        Record *record = record_at(ref);
        if ((GRAPH_HAS(BROOD_SUSPENDS) || FACT(BROOD_TASKS_PAUSE)) && links.pending & SUSPENDED) {
            record->links.pending = (links.pending & HAS_LEFTOVERS) + 1;
            return Ready{ref, PARENT_KEPT, acquire};
        }
        if (GRAPH_HAS(BROOD_STREAMS) && links.pending & HAS_LEFTOVERS)
            free_leftovers(load_relaxed(&record->leftovers));
        if (GRAPH_HAS(BROOD_TAILS) && links.tail_first) {
            if (!links.next) { // the tails stand in for it
                free_record(ref, size);
                return Ready{links.tail_first, links.parent, acquire};
            }
            record->links.pending = 1;
            record->links.tail_first = 0;
            return Ready{links.tail_first, ref, acquire};
        }
        if (has_open_chains() && links.next == NEXT_OPEN) {
            fence_device(); // pairs with the fence in settle_successor()
            links.next = atomicExch(&record->links.next, NEXT_DONE);
            if (links.next != NEXT_OPEN) fence_acquire(); // pairs with replace_last()
        }
        if (has_open_chains() && links.next == NEXT_OPEN) links.next = 0;
        else free_record(ref, size);
        if (links.next) return Ready{links.next, links.parent, acquire || size & IN_NAMED_STREAM};
        if (!links.parent) return NOTHING_READY;

        ref = links.parent;
        record = record_at(ref);
        size = load_relaxed(&record->size);
        links = as_links(load_acquire_quad(record));
        acquire = true;
        if ((links.pending & COUNT_MASK) == 1) continue; // the one count left is ours
        if (!drop_count(ref, 0)) return NOTHING_READY;
        links = as_links(load_acquire_quad(record));
    }
}

// Hands on what the caller will not run itself.
INLINE void publish_ready(Ready ready) {
    Record *record = record_at(ready.ref);
    if (ready.parent != PARENT_KEPT) record->links.parent = ready.parent;
    push_ready(ready.ref, load_relaxed(&record->size));
}

// On Hopper the workers or the dispatcher may have started before the host's grid ended.
INLINE void await_root(void) {
    if (FACT(BROOD_TARGET_SM) >= 90) asm volatile("griddepcontrol.wait;" ::: "memory");
}

// Whether the root is one more entry to retire. A dispatcher waits for it instead.
INLINE bool counts_root(void) { return SETTING(overlaps_root) && !SETTING(has_dispatcher); }

// Nothing runs and nothing is ready, so the host's grid is complete but for its tails. Starts them,
// or ends the tree and returns true. The caller has acquired what was retired.
INLINE bool end_or_start_tails(void) {
    BroodTree *tree = TREE;
    if (GRAPH_HAS(BROOD_TAILS)) {
        Ref tail = atomicExch(&tree->tail_first, 0);
        if (tail) {
            push_when_idle(tail);
            return false;
        }
    }
    atomicExch(&tree->done, 1);
    return true;
}

// One whole warp calls, once nobody else looks at the tree. It leaves the slot for the next.
INLINE void clear_tree(void) {
    BroodTree *tree = TREE;
    uint32_t lane = lane_index();
    if (GRAPH_HAS(BROOD_STREAMS)) {
        free_leftovers(tree->leftovers[lane]);
        tree->leftovers[lane] = 0;
    }
    sync_warp();
    if (lane != 0) return;
    CHECK(load_relaxed((uint32_t *)&tree->units_in_use) == 0);
    CHECK(load_relaxed_wide(&tree->retired) == load_relaxed_wide(&tree->pushed) + counts_root());
    tree->pushed = tree->tickets = tree->retired = 0;
    tree->record_cursor.place = tree->frame_cursor.place = SETTING(first_cursor);
    tree->record_cursor.missed_units = tree->frame_cursor.missed_units = 0;
    if (GRAPH_HAS(BROOD_STREAMS)) tree->handle_cursor.place = tree->handle_cursor.missed_units = 0;
    tree->done = tree->demand = tree->tail_demand = tree->tail_last = 0;
    tree->census = tree->workers_gone = 0;
    tree->has_started_rest = tree->direct_last = 0;
    if (has_tasks()) tree->tasks = 0;
    if (USES(PERSISTENT)) tree->chances = tree->next_chance = 0;
    if (!SETTING(has_dispatcher)) return;
    tree->real_pushed = tree->real_taken = tree->real_retired = 0;
    tree->workers_started = tree->permits = tree->evictions = 0;
    CHECK(load_relaxed_wide(&tree->reservations) == 0);
}
