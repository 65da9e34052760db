// A depth-first search finds the edges that lead back. A loop is what reaches those past its
// header.
#include "lower/analysis/loops.h"

typedef struct Visit {
    const PtxBlock *block;
    size_t followed; // of its successors
} Visit;

static void add_latch(const PtxFlow *flow, Loops *loops, const PtxBlock *header,
                      const PtxBlock *latch) {
    Loop *loop = NULL;
    VEC_EACH (known, loops)
        if (known->header == header) loop = known;
    if (!loop) {
        VEC_PUSH(
            flow->arena, loops,
            (Loop){.header = header, .has = ARENA_ARRAY(flow->arena, bool, flow->blocks.count)});
        loop = &loops->items[loops->count - 1];
        loop->has[header->index] = true;
        loop->size = 1;
    }
    VEC_PUSH(flow->arena, &loop->latches, latch);
    VEC(const PtxBlock *) work = {0};
    VEC_PUSH(flow->arena, &work, latch);
    while (work.count) {
        const PtxBlock *block = work.items[--work.count];
        if (loop->has[block->index] || block->cycle != header->cycle) continue;
        loop->has[block->index] = true;
        loop->size++;
        VEC_EACH (earlier, &block->predecessors) VEC_PUSH(flow->arena, &work, *earlier);
    }
}

Loops find_loops(const PtxFlow *flow) {
    enum { NEW, OPEN, CLOSED };
    Loops loops = {0};
    char *states = arena_alloc(flow->arena, flow->blocks.count + 1);
    VEC(Visit) path = {0};
    if (flow->blocks.count) VEC_PUSH(flow->arena, &path, (Visit){flow->blocks.items[0], 0});
    while (path.count) {
        Visit *visit = &path.items[path.count - 1];
        const PtxBlock *block = visit->block;
        states[block->index] = visit->followed < block->successors.count ? OPEN : CLOSED;
        if (states[block->index] == CLOSED) {
            path.count--;
            continue;
        }
        const PtxBlock *next = block->successors.items[visit->followed++];
        if (states[next->index] == OPEN) add_latch(flow, &loops, next, block);
        if (states[next->index] == NEW) VEC_PUSH(flow->arena, &path, (Visit){next, 0});
    }
    return loops;
}

const Loop *loop_around(const Loops *loops, const PtxBlock *block, const Loop *inner) {
    const Loop *found = NULL;
    VEC_EACH (loop, loops)
        if (loop->has[block->index] && (!inner || loop->size > inner->size) &&
            (!found || loop->size < found->size))
            found = loop;
    return found;
}

bool leaves(const Loop *loop, const PtxBlock *block) {
    VEC_EACH (next, &block->successors)
        if (!loop->has[(*next)->index]) return true;
    return false;
}
