// Keeps the last store to each word, and holds every access to it against the warp's view.
#include "sim/stale/stale.h"

#include "base/map.h"
#include "sim/check/order/heap.h"
#include "sim/stale/views.h"

enum { WORD_BYTES = 4 };

typedef struct Word {
    const PtxInst *store; // NULL if the device has not written it
    uint32_t key, clock;  // of the warp that did
    uint8_t bytes;        // a bit for each that it wrote
    bool is_strong, is_atomic;
    Signal *signal;
} Word;

// The words of an allocation, or of a block's shared memory.
typedef struct Shadow {
    const char *name;
    uint64_t size;
    bool is_shared;
    Arena *arena;
    VEC(Signal *) signals;
    Word words[];
} Shadow;

typedef struct Running {
    Shadow *shared;
    uint32_t leaving; // a bit for each warp that has lost lanes
    View views[1 << WARP_BITS];
} Running;

// What is kept of a block that has started.
typedef struct Author {
    const PtxFunction *kernel;
    uint64_t ended_at; // UINT64_MAX while it runs
} Author;

typedef struct Stale {
    Arena *arena;
    VEC(Author) authors; // by block_of_key()
    uint64_t ends;       // of blocks so far, which serves as the time
    Map reported;        // for an instruction, the Map of the stores that it was named with
} Stale;

static Shadow *shadow_create(const char *name, uint64_t size, bool is_shared) {
    Shadow *shadow = heap_zeroed(1, sizeof(Shadow) + (size / WORD_BYTES + 1) * sizeof(Word));
    *shadow = (Shadow){.name = name, .size = size, .is_shared = is_shared};
    return shadow;
}

static void shadow_destroy(Shadow *shadow) {
    if (!shadow) return;
    VEC_EACH (signal, &shadow->signals) signal_clear(*signal);
    if (shadow->arena) arena_destroy(shadow->arena);
    free(shadow);
}

static Signal *signal_of(Shadow *shadow, Word *word) {
    if (word->signal) return word->signal;
    if (!shadow->arena) shadow->arena = arena_create();
    word->signal = ARENA_NEW(shadow->arena, Signal);
    VEC_PUSH(shadow->arena, &shadow->signals, word->signal);
    return word->signal;
}

static View *view_at(const VmSite *site) {
    return &((Running *)site->block->tag)->views[site->warp];
}

static Author *author_of(const Stale *stale, uint32_t key) {
    return &stale->authors.items[block_of_key(key)];
}

// ---- Reports ----

static void print_place(const PtxInst *inst) {
    fprintf(stderr, "%s", inst->name);
    for (uint32_t i = 0; i < inst->modifier_count; i++) fprintf(stderr, ".%s", inst->modifiers[i]);
    for (const PtxLocation *at = inst->location; at; at = at->inlined_at)
        fprintf(stderr, "%s%s:%u", at == inst->location ? " at " : ", ", at->file, at->line);
}

static void report(Stale *stale, const PtxInst *inst, uint32_t lane, const Shadow *shadow,
                   const Word *word) {
    Map *stores = map_get_pointer(&stale->reported, inst);
    if (!stores) {
        stores = ARENA_NEW(stale->arena, Map);
        map_put_pointer(stale->arena, &stale->reported, inst, stores);
    }
    // A pair is named again if a lower lane has it.
    uint32_t *lowest = map_get_pointer(stores, word->store);
    if (lowest && *lowest <= lane) return;
    if (!lowest) lowest = ARENA_NEW(stale->arena, uint32_t);
    *lowest = lane;
    map_put_pointer(stale->arena, stores, word->store, lowest);
    fprintf(stderr, "brood: stale: in %s, lane %u of ", shadow->name, lane);
    print_place(inst);
    fprintf(stderr, " may miss ");
    print_place(word->store);
    fprintf(stderr, " by %s\n", author_of(stale, word->key)->kernel->name);
}

// ---- Accesses ----

static bool holds(const Stale *stale, const Facts *facts, const Word *word) {
    return facts_get(facts, word->key) > word->clock ||
           facts_get(facts, KEY_OF_ENDS) >= author_of(stale, word->key)->ended_at;
}

static bool is_cached(const PtxInst *load) {
    return !ptx_has_modifier(load, "cg") && !ptx_has_modifier(load, "cv");
}

// Only a plain load can be served by a stale cache. Any other access just has to come after the
// store's release, and an atomic needs none.
static bool may_miss(const Stale *stale, const VmSite *site, const VmAccess *access,
                     const Word *word) {
    const View *view = view_at(site);
    bool is_strong = access->order != VM_WEAK;
    if (word->key == view->key || (is_strong && word->is_strong)) return false;
    if (holds(stale, view->acquired, word)) return false;
    if (!is_strong && access->kind == VM_LOAD && is_cached(site->inst)) return true;
    if (word->is_atomic) return false;
    return !holds(stale, view->heard[IN_BLOCK], word) &&
           !holds(stale, view->heard[ON_DEVICE], word);
}

// A bit for each byte of the word `index` that lies in the range.
static uint8_t bytes_within(uint64_t index, uint64_t offset, uint32_t size) {
    uint8_t bytes = 0;
    for (uint64_t i = 0; i < WORD_BYTES; i++)
        bytes |= (index * WORD_BYTES + i - offset < size) << i;
    return bytes;
}

static void access_words(Stale *stale, const VmSite *site, const VmAccess *access, uint32_t lane,
                         Shadow *shadow, uint64_t offset) {
    if (offset >= shadow->size || access->size > shadow->size - offset) return;
    View *view = view_at(site);
    bool is_strong = access->order != VM_WEAK;
    for (uint64_t i = offset / WORD_BYTES; i * WORD_BYTES < offset + access->size; i++) {
        Word *word = &shadow->words[i];
        uint8_t bytes = bytes_within(i, offset, access->size);
        if (word->bytes & bytes && may_miss(stale, site, access, word))
            report(stale, site->inst, lane, shadow, word);
        if (word->signal && access->kind == VM_STORE) signal_clear(word->signal);
        else if (word->signal) view_read(view, word->signal);
        if (access->kind == VM_LOAD) continue;
        if (is_strong)
            view_write(view, signal_of(shadow, word),
                       shadow->is_shared && access->kind == VM_STORE);
        *word =
            (Word){site->inst,  view->key, view->clock, bytes, is_strong, access->kind == VM_ATOMIC,
                   word->signal};
    }
}

static void access_lane(Stale *stale, const VmSite *site, const VmAccess *access, uint32_t lane) {
    const VmTarget *target = access->is_plain ? NULL : &access->targets[lane];
    VmRegion region = target ? target->region : access->region;
    VmAllocation *allocation = target ? target->allocation : access->allocation;
    uint64_t offset =
        target ? target->address - (allocation ? allocation->address : 0) : access->offsets[lane];
    if (region == VM_REGION_SHARED) {
        Running *running = (target && target->neighbour ? target->neighbour : site->block)->tag;
        if (running) access_words(stale, site, access, lane, running->shared, offset);
    } else if (allocation && !allocation->freed) {
        const char *name = allocation->variable ? allocation->variable->name : "global memory";
        if (!allocation->tag) allocation->tag = shadow_create(name, allocation->size, false);
        access_words(stale, site, access, lane, allocation->tag, offset);
    }
}

static bool on_access(void *context, const VmSite *site, const VmAccess *access) {
    if (access->failed || (access->is_plain && access->region > VM_REGION_SHARED)) return false;
    if (access->kind != VM_LOAD) view_release(view_at(site), access->order, access->scope);
    EACH_LANE (lane, site->lanes) access_lane(context, site, access, lane);
    if (access->kind != VM_STORE) view_acquire(view_at(site), access->order, access->scope);
    return false;
}

static void on_fence(void *context, const VmSite *site, VmOrder order, VmScope scope) {
    (void)context;
    view_acquire(view_at(site), order, scope);
    view_release(view_at(site), order, scope);
}

static uint32_t warps_of(const VmBlock *block) {
    return (block->thread_count - 1) / VM_WARP_SIZE + 1;
}

static void on_barrier(void *context, VmBlock *block, const VmLanes *arrived,
                       const VmLanes *released) {
    (void)context;
    Running *running = block->tag;
    uint32_t givers = running->leaving, takers = 0; // a warp may arrive and then exit
    for (uint32_t i = 0; i < warps_of(block); i++) {
        givers |= (uint32_t)(arrived[i] != 0) << i;
        takers |= (uint32_t)(released[i] != 0) << i;
    }
    views_meet(running->views, givers, takers);
}

static void on_exit_lanes(void *context, const VmSite *site) {
    (void)context;
    ((Running *)site->block->tag)->leaving |= 1U << site->warp;
}

static void on_free(void *context, const VmSite *site, VmAllocation *allocation) {
    (void)context, (void)site;
    shadow_destroy(allocation->tag);
    allocation->tag = NULL;
}

// ---- Grids and blocks ----

// A work's tag is the Facts that it inherits: from its launcher, and from all ended blocks.
static void on_submit(void *context, const VmSite *site, VmWork *work) {
    (void)context;
    Facts *inherited = NULL;
    if (site) view_publish(view_at(site), &inherited);
    work->tag = inherited;
}

static void on_start(void *context, VmWork *work) {
    Facts *inherited = work->tag;
    facts_raise(&inherited, KEY_OF_ENDS, ((Stale *)context)->ends);
    work->tag = inherited;
}

static void on_release(void *context, VmWork *work) {
    (void)context;
    Facts *inherited = work->tag;
    facts_clear(&inherited);
}

static void acquire_ended_blocks(void *context, const VmSite *site) {
    facts_raise(&view_at(site)->acquired, KEY_OF_ENDS, ((Stale *)context)->ends);
}

static void on_wait(void *context, const VmSite *site, uint64_t last_work) {
    (void)last_work;
    acquire_ended_blocks(context, site);
}

static void on_block_start(void *context, VmBlock *block) {
    Stale *stale = context;
    Running *running = block->tag = HEAP_NEW(Running);
    uint32_t id = (uint32_t)stale->authors.count;
    VEC_PUSH(stale->arena, &stale->authors, (Author){block->grid->function, UINT64_MAX});
    running->shared = shadow_create("shared memory", block->shared_end, true);
    for (uint32_t i = 0; i < warps_of(block); i++)
        view_start(&running->views[i], id << WARP_BITS | i, block->grid->tag);
}

static void on_block_end(void *context, VmBlock *block) {
    Stale *stale = context;
    Running *running = block->tag;
    author_of(stale, running->views[0].key)->ended_at = ++stale->ends;
    for (uint32_t i = 0; i < warps_of(block); i++) view_end(&running->views[i]);
    shadow_destroy(running->shared);
    free(running);
    block->tag = NULL;
}

const VmObserver *stale_observer(void) {
    static Stale stale;
    static const VmObserver observer = {
        .context = &stale,
        .wants_slow_fences = true,
        .free = on_free,
        .submit = on_submit,
        .start = on_start,
        .release = on_release,
        .block_start = on_block_start,
        .block_end = on_block_end,
        .exit = on_exit_lanes,
        .access = on_access,
        .fence = on_fence,
        .barrier = on_barrier,
        .wait = on_wait,
        .overlap_end = acquire_ended_blocks,
    };
    if (stale.arena) arena_destroy(stale.arena);
    stale = (Stale){.arena = arena_create()};
    VEC_PUSH(stale.arena, &stale.authors, (Author){0}); // for KEY_OF_ENDS
    return &observer;
}
