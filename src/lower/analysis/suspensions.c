// Decides which twins can suspend, and where the leaves run that poll and cannot. The hardware may
// leave a block waiting for a multiprocessor to empty, which a poller does not let it. So such a
// twin must not wait for a real grid, nor a real grid on every multiprocessor for a worker.
#include "lower/analysis/analysis.h"

// A listener seems to poll for another grid.
typedef struct Children {
    bool need_workers, some_launch, some_are_real;
    uint32_t pollers;
    bool has_wide_poller, has_wide_locker, has_listener, has_wide_listener, has_listening_twin;
} Children;

bool may_poll_for_later_work(const Kernel *kernel) {
    return has_all(kernel, BROOD_POLLS) && kernel->awaits != AWAITS_RUNNING_BLOCKS;
}

static bool may_have_several_blocks(const Graph *graph, const Kernel *child) {
    VEC_EACH (kernel, &graph->kernels)
        VEC_EACH (site, &(*kernel)->sites)
            VEC_EACH (target, &site->targets)
                if (*target == child && site->blocks != 1) return true;
    return false;
}

static Children survey_children(const Graph *graph) {
    Children children = {0};
    VEC_EACH (member, &graph->kernels) {
        const Kernel *kernel = *member;
        children.need_workers |= has_all(kernel, BROOD_EVENTS);
        if (!kernel->is_child && !must_be_seeded(kernel)) continue;
        bool polls = may_poll_for_later_work(kernel),
             is_wide = may_have_several_blocks(graph, kernel);
        bool listens = kernel->awaits == AWAITS_OTHER_GRID;
        children.need_workers |= must_keep_twin(kernel);
        children.some_launch |= has_all(kernel, BROOD_LAUNCHES);
        children.some_are_real |= !kernel->has_twin;
        children.pollers += polls;
        children.has_wide_poller |= polls && is_wide;
        children.has_wide_locker |= has_all(kernel, BROOD_POLLS) && !polls && is_wide;
        children.has_listener |= listens;
        children.has_wide_listener |= listens && is_wide;
        children.has_listening_twin |= listens && kernel->has_twin;
    }
    return children;
}

// Makes real grids of the leaves that must be. False if the pollers must yield instead.
static bool keep_pollers_apart(const Graph *graph) {
    Children children = survey_children(graph);
    // Those that poll may be real when they are wide; see real_traits().
    bool is_mixed = children.some_are_real || (children.has_wide_poller && children.pollers > 1) ||
                    (children.has_wide_locker && !children.some_launch);
    bool is_at_risk = children.has_wide_listener || (is_mixed && children.has_listener);
    bool keeps_workers = children.need_workers || children.some_launch;
    if (is_at_risk && keeps_workers && children.has_listening_twin) return false;
    VEC_EACH (kernel, &graph->kernels)
        if ((is_at_risk && !keeps_workers) ||
            (is_mixed && may_poll_for_later_work(*kernel) && !must_keep_twin(*kernel)))
            (*kernel)->has_twin = false;
    return true;
}

// See the scheduler's pollers.cuh.
static bool keeps_team(const Kernel *kernel) {
    return kernel->has_twin && may_poll_for_later_work(kernel) && !has_all(kernel, BROOD_YIELDS);
}

bool reserves_teams(const Kernel *kernel) {
    return keeps_team(kernel) && has_all(kernel, BROOD_REAL_IF_WIDE);
}

// A block that suspends may hold a lock, so then all twins that poll must give it its turn.
void choose_suspensions(Graph *graph) {
    bool some_suspend = false;
    VEC_EACH (kernel, &graph->kernels)
        some_suspend |= (*kernel)->has_twin &&
                        ((*kernel)->waits || has_all(*kernel, BROOD_LAUNCHES | BROOD_POLLS));
    if (!some_suspend) some_suspend = !keep_pollers_apart(graph);
    VEC_EACH (member, &graph->kernels) {
        Kernel *kernel = *member;
        if (kernel->has_twin && some_suspend && has_all(kernel, BROOD_POLLS))
            kernel->traits |= BROOD_YIELDS | (has_all(kernel, BROOD_IMPLICIT) ? BROOD_STREAMS : 0);
        graph->twins_keep_teams |= keeps_team(kernel);
        if (!kernel->waits && !has_all(kernel, BROOD_YIELDS)) continue;
        kernel->traits |= BROOD_SUSPENDS;
        if (kernel->shared.count && kernel->exposes_shared) kernel->traits |= BROOD_PINNED;
        else kernel->uses_shared_offsets = kernel->shared.count > 0;
    }
}
