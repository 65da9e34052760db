// Adds what runs real grids: the grid and batch forms of the kernels that need them, and each
// graph's finisher and dispatcher. Most kernels that launch nothing are their own grid form. Needs
// the workers, which the dispatcher starts.
#include "lower/passes/entry.h"

enum { LEAST_REGISTERS = 32 };
enum { THREADS_PER_ROUND = 128 }; // a warp for each quarter of a multiprocessor

// A bound on a block's threads would cost the grid its occupancy; see the scheduler's carveout.cuh.
// This gives the form the same registers by a bound on those.
static void bound_registers_instead(Program *program, PtxFunction *form, uint32_t threads) {
    const PtxAttribute *resident = ptx_find_attribute(form, "minnctapersm");
    threads =
        align_up(align_up(threads, 32) * (resident ? resident->values[0] : 1), THREADS_PER_ROUND);
    uint32_t registers = REGISTERS_PER_BLOCK / threads / 8 * 8;
    remove_attribute(form, "maxntid");
    remove_attribute(form, "reqntid");
    remove_attribute(form, "minnctapersm");
    if (registers < MAX_REGISTERS && !ptx_find_attribute(form, "maxnreg"))
        add_attribute(program, form, "maxnreg", larger(registers, LEAST_REGISTERS));
}

static bool gains_by_grid_form(const Program *program, const Kernel *kernel) {
    return kernel->is_child && kernel->graph->traits & BROOD_MAY_BE_REAL &&
           loses_by_bounds(kernel) && !kernel->needs_own_grid &&
           !(kernel->traits & (BROOD_LAUNCHES | BROOD_RECURSES)) &&
           has_space_for_settings(program, kernel);
}

static PtxFunction *build_form(Program *program, const Kernel *kernel, Virtual form) {
    Body body = duplicate_body(program, &kernel->flat);
    expand_runtime_calls(program, kernel, &body, BY_REAL_GRID, NULL);
    virtualise(program, kernel, &body, form);
    Entry entry;
    Builder *builder = &entry.builder;
    PtxFunction *function =
        start_entry(&entry, program, kernel->function->name, form == AS_BATCH ? "batch" : "grid",
                    form == AS_BATCH ? NULL : kernel->function);
    PtxLabel *past = new_label(builder);
    if (form == AS_BATCH)
        jump_if_equal(builder, call_scheduler(builder, "brood_batch_begin"), 0, past);
    else call_scheduler(builder, "brood_grid_begin");
    add_kernel_body(&entry, kernel, &body);
    place_label(builder, past);
    if (form == AS_BATCH) call_scheduler(builder, "brood_batch_end");
    finish_entry(&entry, kernel->graph, kernel);
    // Where a batch form cannot take a block, the grid goes alone. The grid form must take any.
    bool bounds_block = kernel->required_block || ptx_find_attribute(function, "maxntid");
    if (!kernel->needs_own_grid && bounds_block)
        bound_registers_instead(program, function, kernel->max_threads);
    else if (form == AS_GRID && !has_bounds(kernel->function))
        bound_registers_instead(program, function,
                                may_be_seeded(kernel) ? kernel->max_threads : kernel->most_threads);
    return function;
}

static void build_from_scheduler(Program *program, Graph *graph, PtxFunction **function,
                                 const char *suffix, const char *body) {
    Entry entry;
    *function = start_entry(&entry, program, graph->kernels.items[0]->function->name, suffix, NULL);
    call_scheduler(&entry.builder, body);
    finish_entry(&entry, graph, NULL);
}

void build_real_grids(Program *program) {
    VEC_EACH (member, &program->lowered) {
        Kernel *kernel = *member;
        if ((kernel->traits & BROOD_MAY_BE_REAL && kernel->traits & BROOD_LAUNCHES) ||
            gains_by_grid_form(program, kernel))
            kernel->grid = build_form(program, kernel, AS_GRID);
        if (kernel->traits & BROOD_BATCHES) kernel->batch = build_form(program, kernel, AS_BATCH);
    }
    VEC_EACH (member, &program->graphs) {
        Graph *graph = *member;
        // The host runtime tells by this name which architecture's code the driver has loaded.
        if (!program->marker)
            build_from_scheduler(program, graph, &program->marker,
                                 arena_format(program->arena, "marker_%s", program->module->target),
                                 "brood_mark");
        if (!program->primer)
            build_from_scheduler(program, graph, &program->primer, "primer", "brood_prime");
        if (graph->traits & BROOD_MAY_BE_REAL)
            build_from_scheduler(program, graph, &graph->finisher, "finisher", "brood_finish");
        if (graph->has_dispatcher) {
            build_from_scheduler(program, graph, &graph->dispatcher, "dispatcher",
                                 "brood_dispatch");
            if (!program->options->register_limit) // which a bound would override
                add_attribute(program, graph->dispatcher, "maxntid", BROOD_DISPATCHER_THREADS);
        }
    }
}
