// Adds the kernels that stand for a launch from the host. A root is the user's kernel with launches
// that make records; a seed makes one record of the host's own launch. Needs the executors.
#include <stddef.h>

#include "lower/passes/entry.h"

static PtxFunction *build_root(Program *program, const Kernel *kernel, const Body *expanded,
                               const char *suffix) {
    Entry entry;
    PtxFunction *root =
        start_entry(&entry, program, kernel->function->name, suffix, kernel->function);
    call_scheduler(&entry.builder, "brood_admit_workers");
    if (kernel->traits & BROOD_IMPLICIT) call_scheduler(&entry.builder, "brood_root_begin");
    add_kernel_body(&entry, kernel, expanded);
    if (!kernel->overlap)
        answer_with(program, &entry.body, "setting", offsetof(BroodSettings, overlaps_root), false);
    finish_entry(&entry, kernel->graph, kernel);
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

void build_roots(Program *program) {
    VEC_EACH (member, &program->lowered) {
        Kernel *kernel = *member;
        if (may_be_seeded(kernel)) build_seed(program, kernel);
        if (must_be_seeded(kernel) || !(kernel->traits & BROOD_LAUNCHES)) continue;
        Body expanded = duplicate_body(program, &kernel->flat);
        expand_root(program, kernel, &expanded);
        kernel->root = build_root(program, kernel, &expanded, "root");
        // Our registers must not make a valid launch fail, nor a limit slow the others down.
        if (has_bounds(kernel->function)) continue;
        if (kernel->pressure > ANY_BLOCK_REGISTERS / 2 || kernel->has_calls)
            kernel->capped_root = build_root(program, kernel, &expanded, "capped_root");
        add_attribute(program, kernel->capped_root ? kernel->capped_root : kernel->root, "maxnreg",
                      ANY_BLOCK_REGISTERS);
    }
}
