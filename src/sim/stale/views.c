// PTX's release and acquire patterns, with a warp as the unit.
#include "sim/stale/views.h"

enum { REMEMBERED_JOINS = 4096 };

// A join that skips what it has lately found to add nothing, as each round of a polling loop would.
static void absorb(Facts **holder, Facts *other) {
    static struct { uint64_t whole, part; } joins[REMEMBERED_JOINS];
    if (!other || other == *holder) return;
    uint64_t whole = *holder ? (*holder)->serial : 0;
    size_t slot = (31 * whole + other->serial) % REMEMBERED_JOINS;
    if (joins[slot].whole == whole && joins[slot].part == other->serial) return;
    facts_join(holder, other);
    slot = (31 * (*holder)->serial + other->serial) % REMEMBERED_JOINS;
    joins[slot].whole = (*holder)->serial;
    joins[slot].part = other->serial;
}

static int widest(VmScope scope) { return scope == VM_SCOPE_BLOCK ? IN_BLOCK : ON_DEVICE; }

void view_start(View *view, uint32_t key, Facts *inherited) {
    *view = (View){.key = key};
    facts_assign(&view->acquired, inherited);
    facts_assign(&view->released[ON_DEVICE], inherited);
}

void view_end(View *view) {
    facts_clear(&view->acquired);
    for (int scope = 0; scope < SCOPES; scope++) {
        facts_clear(&view->heard[scope]);
        facts_clear(&view->released[scope]);
    }
}

void view_publish(View *view, Facts **facts) {
    facts_raise(&view->acquired, view->key, ++view->clock);
    absorb(facts, view->acquired);
}

void view_acquire(View *view, VmOrder order, VmScope scope) {
    if (order < VM_ACQUIRE || order == VM_RELEASE) return;
    for (int i = 0; i <= widest(scope); i++) absorb(&view->acquired, view->heard[i]);
}

void view_release(View *view, VmOrder order, VmScope scope) {
    if (order < VM_RELEASE) return;
    view_publish(view, &view->released[IN_BLOCK]);
    if (scope != VM_SCOPE_BLOCK) absorb(&view->released[ON_DEVICE], view->acquired);
}

void view_read(View *view, const Signal *signal) {
    if (signal->block == block_of_key(view->key))
        absorb(&view->heard[IN_BLOCK], signal->released[IN_BLOCK]);
    absorb(&view->heard[ON_DEVICE], signal->released[ON_DEVICE]);
}

void view_write(const View *view, Signal *signal, bool relays) {
    if (signal->block != block_of_key(view->key)) facts_clear(&signal->released[IN_BLOCK]);
    signal->block = block_of_key(view->key);
    for (int scope = 0; scope < SCOPES; scope++)
        absorb(&signal->released[scope], view->released[scope]);
    // The warps of a block have one cache, so any of them may acquire what another has heard of.
    if (relays) absorb(&signal->released[ON_DEVICE], view->heard[ON_DEVICE]);
}

static void join_views(View *view, const View *other) {
    absorb(&view->acquired, other->acquired);
    for (int scope = 0; scope < SCOPES; scope++) {
        absorb(&view->heard[scope], other->heard[scope]);
        absorb(&view->released[scope], other->released[scope]);
    }
}

void views_meet(View *views, uint32_t arrived, uint32_t released) {
    View all = {0};
    EACH_LANE (i, arrived) {
        view_publish(&views[i], &all.acquired);
        join_views(&all, &views[i]);
    }
    EACH_LANE (i, released) join_views(&views[i], &all);
    view_end(&all);
}

void signal_clear(Signal *signal) {
    for (int scope = 0; scope < SCOPES; scope++) facts_clear(&signal->released[scope]);
}
