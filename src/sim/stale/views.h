// Which stores a warp is sure to see, and how fences, flags and barriers pass that on.
#pragma once

#include "sim/check/order/facts.h"
#include "sim/vm/observer.h"

// The key of a warp is its block's number, from 1, and then its own. That leaves 0 to hold the time
// up to which ended blocks are known.
enum { KEY_OF_ENDS, WARP_BITS = 5 };
enum { IN_BLOCK, ON_DEVICE, SCOPES };

// Each set has, for some warps, the clock before which their stores belong to it.
typedef struct View {
    uint32_t key, clock;
    Facts *acquired;         // what even a plain load sees
    Facts *heard[SCOPES];    // in the flags that it has read; the next acquire takes these
    Facts *released[SCOPES]; // by its last release; each flag that it writes carries these
} View;

// What strong writes have left in a word. All zero is nothing.
typedef struct Signal {
    Facts *released[SCOPES];
    uint32_t block; // the last to write, which alone may hear released[IN_BLOCK]
} Signal;

static inline uint32_t block_of_key(uint32_t key) { return key >> WARP_BITS; }

// `inherited` is what the warp's grid knew when it started.
void view_start(View *view, uint32_t key, Facts *inherited);
void view_end(View *view);
// Adds all that the warp has done and acquired.
void view_publish(View *view, Facts **facts);
void view_acquire(View *view, VmOrder order, VmScope scope);
void view_release(View *view, VmOrder order, VmScope scope);
void view_read(View *view, const Signal *signal);
// A write that `relays` also carries what the warp has only heard.
void view_write(const View *view, Signal *signal, bool relays);
// A barrier. The masks have a bit for each of the block's `views`.
void views_meet(View *views, uint32_t arrived, uint32_t released);
void signal_clear(Signal *signal);
