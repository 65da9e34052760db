// Decides which kernels run as tasks, one to a lane; see runtime/device/opt/tasks.cuh. A kernel may
// if nothing in it could tell, and all that it launches are tasks too. It does if it forks, or is
// launched by a task: a lone chain or a driver of wide grids is faster on a team.
#include "lower/analysis/analysis.h"
#include "lower/analysis/loops.h"

enum { MOST_TASK_BYTES = 1024 }; // of the arguments and all that it could keep at a wait

static bool launches_tails_in_loop(const Program *program, const Kernel *kernel) {
    PtxFunction *flat = kernel->flat.function;
    const PtxFlow *flow = ptx_flow(program->arena, flat);
    Uses uses = find_uses(program->arena, flat);
    PTX_EACH (inst, flat) {
        if (runtime_call(inst) != CALL_LAUNCH || !block_of(flow, inst)->cycle) continue;
        Values streams = argument_values(&uses, inst, 1, 0);
        for (uint32_t i = 0; i < streams.count; i++)
            if (streams.items[i].value == STREAM_TAIL) return true;
    }
    return false;
}

static bool must_pause(const Kernel *kernel) {
    return kernel->traits & BROOD_LAUNCHES_IN_LOOP || kernel->sites.count > BROOD_TASK_LAUNCHES;
}

// A task's children start only when it stops, so one that lingers would hold them up. A pause is a
// wait for them, which costs a kernel that has none of its own if they are slow; and it would not
// bound the records of tails.
static bool suits_lane(const Program *program, const Kernel *kernel) {
    const uint32_t unsuited =
        BROOD_STREAMS | BROOD_POLLS | BROOD_COLLECTIVES | BROOD_RECURSES | BROOD_MEASURES_SHARED;
    uint32_t bytes = kernel->argument_bytes + kernel->flat.local_bytes + kernel->pressure * 4;
    return kernel->has_twin && !kernel->twin_obstacle && !(kernel->traits & unsuited) &&
           !kernel->lingers && !kernel->counts_votes && !kernel->shared.count &&
           !kernel->reads_lane && bytes <= MOST_TASK_BYTES &&
           !launches_tails_in_loop(program, kernel) &&
           (kernel->waits || !must_pause(kernel) || !(kernel->has_quiet_loop || kernel->has_calls));
}

static bool launches_only_tasks(const Kernel *kernel) {
    VEC_EACH (site, &kernel->sites) {
        if (!has_one_thread(site)) return false;
        VEC_EACH (target, &site->targets)
            if (!(*target)->is_task) return false;
    }
    return true;
}

static void add_with_children(Arena *arena, Map *chosen, Kernel *kernel) {
    if (map_get_pointer(chosen, kernel)) return;
    map_put_pointer(arena, chosen, kernel, kernel);
    VEC_EACH (site, &kernel->sites)
        VEC_EACH (target, &site->targets) add_with_children(arena, chosen, *target);
}

static void keep_forks(const Program *program, Graph *graph) {
    Map chosen = {0};
    VEC_EACH (kernel, &graph->kernels)
        VEC_EACH (site, &(*kernel)->sites)
            VEC_EACH (target, &site->targets)
                if (has_one_thread(site) && (*target)->is_task &&
                    (*target)->traits & BROOD_UNORDERED)
                    add_with_children(program->arena, &chosen, *target);
    VEC_EACH (kernel, &graph->kernels) (*kernel)->is_task = map_get_pointer(&chosen, *kernel);
}

void choose_tasks(const Program *program, Graph *graph) {
    if (!is_enabled(program, BROOD_OPT_TASKS)) return;
    VEC_EACH (kernel, &graph->kernels) (*kernel)->is_task = suits_lane(program, *kernel);
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        VEC_EACH (kernel, &graph->kernels)
            if ((*kernel)->is_task && !launches_only_tasks(*kernel))
                (*kernel)->is_task = false, has_changed = true;
    }
    keep_forks(program, graph);

    VEC_EACH (member, &graph->kernels) {
        const Kernel *kernel = *member;
        if (!kernel->is_task) continue;
        graph->tasks_pause |= must_pause(kernel);
        graph->warp_shared = BROOD_TASK_SLICE;
    }
}
