// Adds the kernels that stand for a launch from the host. A root is the user's kernel with launches
// that make records; a seed makes one record of the host's own launch. Needs the workers and the
// dispatchers, which a lazy root starts.
#include <stddef.h>

#include "lower/passes/entry.h"

// A kernel with more is seldom so quick that a second launch from the host would show.
enum { MOST_LAZY_INSTRUCTIONS = 1000 };

static PtxFunction *build_root(Program *program, const Kernel *kernel, const Body *expanded,
                               const char *suffix, bool is_lazy) {
    Entry entry;
    PtxFunction *root =
        start_entry(&entry, program, kernel->function->name, suffix, kernel->function);
    call_scheduler(&entry.builder, is_lazy ? "brood_lazy_begin" : "brood_admit_workers");
    if (kernel->traits & BROOD_IMPLICIT) call_scheduler(&entry.builder, "brood_root_begin");
    add_kernel_body(&entry, kernel, expanded);
    if (is_lazy) call_scheduler(&entry.builder, "brood_lazy_end");
    if (!kernel->overlap || is_lazy)
        answer_with(program, &entry.body, "setting", offsetof(BroodSettings, overlaps_root), false);
    finish_entry(&entry, kernel->graph, kernel);
    if (is_lazy && !has_bounds(kernel->function))
        add_attribute(program, root, "maxnreg", ANY_BLOCK_REGISTERS);
    return root;
}

static void build_seed(Program *program, Kernel *kernel) {
    Entry entry;
    kernel->seed = start_entry(&entry, program, kernel->function->name, "seed", kernel->function);
    call_scheduler(&entry.builder, "brood_admit_workers");
    store_arguments(&entry.builder, kernel, kernel->seed,
                    call_scheduler(&entry.builder, "brood_seed_open"));
    answer_with(program, &entry.body, "setting", offsetof(BroodSettings, overlaps_root), false);
    Kernel lone = *kernel; // it launches once, whatever its kernel does
    lone.traits &= ~(uint32_t)BROOD_LAUNCHES_IN_LOOP;
    finish_entry(&entry, kernel->graph, &lone);
}

// It has no use for the shared memory of an implicit stream, which would keep its children off its
// multiprocessor.
static PtxFunction *build_direct_root(Program *program, const Kernel *kernel) {
    Kernel plain = *kernel;
    plain.traits &= ~(uint32_t)BROOD_IMPLICIT;
    Body body = duplicate_body(program, &kernel->flat);
    Map direct = {0};
    PTX_EACH (inst, body.function)
        if (runtime_row(runtime_call(inst))->handling == HANDLING_RECORDS)
            map_put_pointer(program->arena, &direct, inst,
                            scheduler_function(program, "brood_direct_", runtime_call(inst)));
    expand_runtime_calls(program, kernel, &body, BY_ROOT, &direct);
    call_scheduler((Builder[]){builder_at(program, &body, NULL)}, "brood_direct_end");
    return build_root(program, &plain, &body, "direct_root", true);
}

static bool is_slim(const Kernel *kernel) {
    return kernel->pressure <= ANY_BLOCK_REGISTERS / 2 && !kernel->has_calls;
}

// Children are left out, since they would all take time to build, and the host launches few.
static bool is_worth_lazy_root(const Program *program, const Kernel *kernel) {
    uint32_t instructions = 0;
    PTX_EACH (inst, kernel->flat.function) instructions += inst->space != PTX_PARAM;
    return is_enabled(program, BROOD_OPT_LAZINESS) && is_enabled(program, BROOD_OPT_TIMING) &&
           !program->options->traces && !kernel->is_child && is_slim(kernel) &&
           !(kernel->traits & BROOD_RECURSES) && instructions <= MOST_LAZY_INSTRUCTIONS;
}

void build_roots(Program *program) {
    VEC_EACH (member, &program->lowered) {
        Kernel *kernel = *member;
        if (may_be_seeded(kernel)) build_seed(program, kernel);
        if (must_be_seeded(kernel) || !(kernel->traits & BROOD_LAUNCHES)) continue;
        Body expanded = duplicate_body(program, &kernel->flat);
        expand_root(program, kernel, &expanded);
        kernel->root = build_root(program, kernel, &expanded, "root", false);
        if (kernel->may_be_direct) kernel->direct_root = build_direct_root(program, kernel);
        else if (is_worth_lazy_root(program, kernel))
            kernel->lazy_root = build_root(program, kernel, &expanded, "lazy_root", true);
        // Our registers must not make a valid launch fail, nor a limit slow the others down.
        if (has_bounds(kernel->function)) continue;
        if (!is_slim(kernel))
            kernel->capped_root = build_root(program, kernel, &expanded, "capped_root", false);
        add_attribute(program, kernel->capped_root ? kernel->capped_root : kernel->root, "maxnreg",
                      ANY_BLOCK_REGISTERS);
    }
}
