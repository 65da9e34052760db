// One host launch of a lowered kernel, as plan.c prepares it for launch.c.
#pragma once

#include "runtime/host/module/runtime.h"

enum { MOST_ATTRIBUTES = 32 };

typedef struct Tree {
    Context *context;
    Launch *launch;
    uint32_t index;
    const BroodKernelEntry *kernel;
    const BroodGraphEntry *graph;
    BroodName first; // its root or its seed; 0 for the user's own kernel
    size_t first_shared;
    Booking booking;
    TrialPlan trial;
    bool is_only_root, has_limited_children;
    BroodSettings settings;
} Tree;

// Needs a visit. cudaErrorNotSupported leaves the launch to the kernel's own code.
cudaError_t plan_tree(Tree *tree);

static inline bool is_lazy(const Tree *tree) {
    return tree->first &&
           (tree->first == tree->kernel->lazy_root || tree->first == tree->kernel->direct_root);
}

static inline bool launches_rest(const Tree *tree) {
    return tree->first && !is_lazy(tree) && !tree->is_only_root;
}

// Workers that wait for their root fill the GPU, which a rival could use.
static inline bool may_start_early(const Tree *tree) {
    const Booking *booking = &tree->booking;
    return tree->context->manifest->architecture >= 90 && !booking->is_contended &&
           !(tree->settings.has_dispatcher && booking->is_captured);
}
