// Splits a function into blocks, joins them, and finds which are reachable and which lie on cycles.
#include "ptx/analysis/flow.h"

static bool ends_block(const PtxInst *inst) {
    return inst->op != PTX_OP_CALL && (ptx_effects(inst) & PTX_CONTROL);
}

static void split(PtxFlow *flow) {
    PtxBlock *block = NULL;
    PTX_EACH (inst, flow->function) {
        if (!block || inst->op == PTX_OP_LABEL || ends_block(block->last)) {
            block = ARENA_NEW(flow->arena, PtxBlock);
            *block = (PtxBlock){.index = (uint32_t)flow->blocks.count, .first = inst};
            VEC_PUSH(flow->arena, &flow->blocks, block);
        }
        block->last = inst;
        map_put_pointer(flow->arena, &flow->block_of, inst, block);
    }
}

// All edges of one block are added together, so a repeat is always the latest predecessor.
static void join(PtxFlow *flow, PtxBlock *from, PtxBlock *to) {
    if (to->predecessors.count && to->predecessors.items[to->predecessors.count - 1] == from)
        return;
    VEC_PUSH(flow->arena, &from->successors, to);
    VEC_PUSH(flow->arena, &to->predecessors, from);
}

static void join_label(PtxFlow *flow, PtxBlock *from, const PtxLabel *label) {
    PtxBlock *to = map_get_pointer(&flow->block_of, label->place);
    INVARIANT(to);
    join(flow, from, to);
}

static void add_edges(PtxFlow *flow, PtxBlock *block) {
    const PtxInst *last = block->last;
    if (last->op == PTX_OP_BRA) join_label(flow, block, last->operands[0].label);
    if (last->op == PTX_OP_BRX) {
        VEC_EACH (target, &last->operands[1].label->targets) join_label(flow, block, *target);
    }
    bool falls_through = !ends_block(last) || last->guard.kind != PTX_NONE;
    if (falls_through && last->next) join(flow, block, flow->blocks.items[block->index + 1]);
}

// Tarjan's algorithm, without recursion: a function may have any number of blocks.
typedef struct Visit {
    uint32_t number, lowest; // `number` is 0 until the block is reached
    size_t next_successor;
    PtxBlock *parent, *below; // `below` is the next on the stack of open blocks
    bool is_open;
} Visit;

typedef struct Search {
    Visit *visits;
    PtxBlock *top;
    uint32_t visit_count, cycle_count;
} Search;

static void enter(Search *search, PtxBlock *block, PtxBlock *parent) {
    uint32_t number = ++search->visit_count;
    search->visits[block->index] = (Visit){number, number, 0, parent, search->top, true};
    search->top = block;
}

static void close_component(Search *search, PtxBlock *root) {
    bool is_cycle = search->top != root;
    VEC_EACH (successor, &root->successors) is_cycle |= *successor == root;
    search->cycle_count += is_cycle;
    for (PtxBlock *member = NULL; member != root;) {
        member = search->top;
        member->cycle = is_cycle ? search->cycle_count : 0;
        search->visits[member->index].is_open = false;
        search->top = search->visits[member->index].below;
    }
}

static void lower_to(Visit *visit, uint32_t number) {
    if (number < visit->lowest) visit->lowest = number;
}

static void search_from(Search *search, PtxBlock *root) {
    enter(search, root, NULL);
    for (PtxBlock *block = root; block;) {
        Visit *visit = &search->visits[block->index];
        block->reachable = root->index == 0;
        if (visit->next_successor == block->successors.count) {
            if (visit->lowest == visit->number) close_component(search, block);
            block = visit->parent;
            if (block) lower_to(&search->visits[block->index], visit->lowest);
            continue;
        }
        PtxBlock *successor = block->successors.items[visit->next_successor++];
        const Visit *next = &search->visits[successor->index];
        if (!next->number) {
            enter(search, successor, block);
            block = successor;
        } else if (next->is_open) {
            lower_to(visit, next->number);
        }
    }
}

PtxFlow *ptx_flow(Arena *arena, PtxFunction *function) {
    PtxFlow *flow = ARENA_NEW(arena, PtxFlow);
    *flow = (PtxFlow){.arena = arena, .function = function};
    split(flow);
    VEC_EACH (block, &flow->blocks) add_edges(flow, *block);
    Search search = {.visits = ARENA_ARRAY(arena, Visit, flow->blocks.count)};
    VEC_EACH (block, &flow->blocks)
        if (!search.visits[(*block)->index].number) search_from(&search, *block);
    return flow;
}

static bool is_open(PtxDetour detour, const PtxBlock *from, const PtxBlock *to) {
    if (detour.within && !detour.within[to->index]) return false;
    return to != detour.avoided || (detour.avoided_after && from != detour.avoided_after);
}

bool *ptx_blocks_after(const PtxFlow *flow, const PtxBlock *start, PtxDetour detour) {
    bool *is_after = ARENA_ARRAY(flow->arena, bool, flow->blocks.count);
    VEC(const PtxBlock *) work = {0};
    VEC_PUSH(flow->arena, &work, start);
    while (work.count) {
        const PtxBlock *block = work.items[--work.count];
        VEC_EACH (next, &block->successors) {
            if (is_after[(*next)->index] || !is_open(detour, block, *next)) continue;
            is_after[(*next)->index] = true;
            VEC_PUSH(flow->arena, &work, *next);
        }
    }
    return is_after;
}
