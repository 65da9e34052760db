// Adds each graph's worker, with the graph's twins inside. Needs the finished twins.
#include <stddef.h>

#include "lower/passes/entry.h"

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

static void build_worker(Program *program, Graph *graph) {
    Entry entry;
    graph->worker =
        start_entry(&entry, program, graph->kernels.items[0]->function->name, "worker", NULL);
    call_scheduler(&entry.builder, "brood_work");
    PTX_EACH (inst, graph->worker)
        if (inst->op == PTX_OP_BROOD_TELL && !ptx_has_modifier(inst, "set"))
            place_bodies(&entry, graph, inst);
    if (!graph->has_dispatcher)
        answer_with(program, &entry.body, "setting", offsetof(BroodSettings, has_dispatcher),
                    false);
    if (!graph->may_overlap)
        answer_with(program, &entry.body, "setting", offsetof(BroodSettings, overlaps_root), false);
    finish_entry(&entry, graph, NULL);
    add_attribute(program, graph->worker, "maxnreg", graph->registers);
}

void build_workers(Program *program) {
    VEC_EACH (graph, &program->graphs) {
        build_worker(program, *graph);
        PtxVariable *slices = ptx_find_variable(program->module, "brood_slices");
        slices->alignment = larger(slices->alignment, (*graph)->slice_alignment);
    }
}
