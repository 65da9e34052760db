// Adds each graph's worker, with the graph's twins inside. Needs the finished twins.
#include <stddef.h>

#include "lower/passes/entry.h"

enum { MOST_COPIED_SITES = 8 };

// Puts the twins or the tasks in place of `run`, whose operand is a kernel's index.
static void place_bodies(Entry *entry, const Graph *graph, PtxInst *run) {
    Program *program = entry->builder.program;
    Builder builder = builder_at(program, &entry->body, run);
    PtxLabel *past = new_label(&builder);
    bool takes_tasks = ptx_has_modifier(run, "task");
    Kernels kernels = {0};
    VEC_EACH (kernel, &graph->kernels)
        if (takes_tasks ? (*kernel)->is_task : (*kernel)->has_twin)
            VEC_PUSH(program->arena, &kernels, *kernel);
    for (size_t i = 0; i < kernels.count; i++) {
        const Kernel *kernel = kernels.items[i];
        PtxLabel *other = new_label(&builder);
        if (i + 1 < kernels.count)
            jump_unless_equal(&builder, run->operands[0], kernel->index, other);
        const Body *body = takes_tasks ? &kernel->task : &kernel->twin;
        Copy copy = start_copy(&builder, body->function);
        copy_body(&copy);
        share_locals(&entry->body, body);
        entry->has_stack |= (kernel->traits & BROOD_RECURSES) != 0;
        jump_if(&builder, NO_OPERAND, past);
        place_label(&builder, other);
    }
    place_label(&builder, past);
    ptx_remove(entry->body.function, run);
}

typedef enum StartedBy { BY_HOST, BY_DISPATCHER, BY_EITHER } StartedBy;

static PtxFunction *build_worker(Program *program, Graph *graph, const char *suffix, StartedBy by) {
    Entry entry;
    PtxFunction *worker =
        start_entry(&entry, program, graph->kernels.items[0]->function->name, suffix, NULL);

    call_scheduler(&entry.builder, "brood_work");
    PTX_EACH (inst, worker)
        if (inst->op == PTX_OP_BROOD_TELL && !ptx_has_modifier(inst, "set"))
            place_bodies(&entry, graph, inst);
    // A worker that only the host starts then has no code for real grids.
    if (by != BY_EITHER)
        answer_with(program, &entry.body, "setting", offsetof(BroodSettings, has_dispatcher),
                    by == BY_DISPATCHER);
    if (!graph->may_overlap)
        answer_with(program, &entry.body, "setting", offsetof(BroodSettings, overlaps_root), false);
    finish_entry(&entry, graph, NULL);
    add_attribute(program, worker, "maxnreg", graph->registers);
    return worker;
}

static size_t count_sites_in_twins(const Graph *graph) {
    size_t count = 0;
    VEC_EACH (kernel, &graph->kernels) count += (*kernel)->has_twin ? (*kernel)->sites.count : 0;
    return count;
}

// ptxas 13.0 keeps less of a kernel like this in uniform registers once its address is taken, which
// costs up to a fifth of its speed. So the dispatcher gets a copy, if the host starts workers too.
// A large worker gets none, since ptxas's time grows faster than its launch sites.
void build_workers(Program *program) {
    VEC_EACH (member, &program->graphs) {
        Graph *graph = *member;
        bool is_shared = graph->traits & BROOD_NEEDS_DISPATCHER ||
                         count_sites_in_twins(graph) > MOST_COPIED_SITES;
        bool has_two = graph->has_dispatcher && !is_shared;
        graph->worker = build_worker(program, graph, "worker", is_shared ? BY_EITHER : BY_HOST);
        graph->dispatched_worker =
            has_two ? build_worker(program, graph, "dispatched_worker", BY_DISPATCHER)
                    : graph->worker;
        PtxVariable *slices = ptx_find_variable(program->module, "brood_slices");
        slices->alignment = larger(slices->alignment, graph->slice_alignment);
    }
}
