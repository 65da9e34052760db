// Finds the graphs in which wide grids may come one after another, with little beside them; see
// runtime/device/opt/persistent.cuh. In any other, that code would only take registers from the
// rest of the scheduler. It also finds how members are to share each kernel's blocks. Needs the
// executors, and changes no code.
#include "lower/opt/opt.h"

// Warps that stride through a grid on their own drift apart, and their neighbours' data has left
// the cache when they need it. A claim for each block keeps them in step, and costs one more trip
// to memory. A block can bear that if it has this many of its own, or its threads store this much.
enum { PACED_TRIPS = 3, PACED_BYTES = 16 };

typedef struct Trips {
    uint32_t *of_register; // that it takes to know the value
    uint32_t current;      // the same for the instruction at hand
} Trips;

static void await_source(PtxOperand *leaf, unsigned access, void *context) {
    Trips *trips = context;
    if (leaf->kind == PTX_REGISTER && access & PTX_READ)
        trips->current = larger(trips->current, trips->of_register[leaf->reg->index]);
}

static void note_result(PtxOperand *leaf, unsigned access, void *context) {
    Trips *trips = context;
    if (leaf->kind == PTX_REGISTER && access & PTX_WRITTEN)
        trips->of_register[leaf->reg->index] = trips->current;
}

// The most loads of a function without loops that each wait for the one before: for their address,
// or behind a store that may alias them.
static uint32_t memory_trips(Program *program, PtxFunction *function) {
    Trips trips = {ARENA_ARRAY(program->arena, uint32_t, function->registers.count + 1), 0};
    uint32_t most = 0, before_store = 0;
    PTX_EACH (inst, function) {
        uint32_t effects = inst->space <= PTX_GLOBAL ? ptx_effects(inst) : 0;
        bool loads = effects & PTX_READS_MEMORY;
        trips.current = loads && !ptx_has_modifier(inst, "nc") ? before_store : 0;
        ptx_visit_operands(inst, await_source, &trips);
        if (effects & PTX_WRITES_MEMORY) before_store = larger(before_store, trips.current);
        most = larger(most, trips.current);
        trips.current += loads;
        ptx_visit_operands(inst, note_result, &trips);
    }
    return most;
}

// A launch's arguments go to generic addresses, and few threads store them.
static uint32_t stored_bytes(const Kernel *kernel) {
    uint32_t bytes = 0;
    PTX_EACH (inst, kernel->flat.function)
        if (inst->op == PTX_OP_ST &&
            (inst->space == PTX_GLOBAL || (inst->space == PTX_GENERIC && !kernel->sites.count)))
            bytes += accessed_bytes(inst);
    return bytes;
}

static bool is_paced(Program *program, const Kernel *kernel) {
    PtxFunction *flat = kernel->flat.function;
    return kernel->traits & BROOD_BRIEF && kernel->traits & BROOD_LOOSE &&
           (memory_trips(program, flat) >= PACED_TRIPS || stored_bytes(kernel) >= PACED_BYTES);
}

// A recursion that forks has many chains side by side.
static bool forks(Program *program, const Kernel *kernel) {
    VEC_EACH (site, &kernel->sites)
        VEC_EACH (target, &site->targets)
            if (*target == kernel)
                return kernel->traits & BROOD_UNORDERED ||
                       (kernel->traits & BROOD_WIDE && !(kernel->traits & BROOD_TAILS) &&
                        !launches_from_one_block(program, kernel));
    return false;
}

static bool reads_thread_index(const Kernel *kernel) {
    PTX_EACH (inst, kernel->flat.function)
        if (inst->ptx_line && inst->op == PTX_OP_MOV && inst->operands[1].kind == PTX_SPECIAL &&
            starts_with(inst->operands[1].name, "%tid."))
            return true;
    return false;
}

static bool starts_many_at_once(Program *program, const Kernel *parent) {
    const uint32_t streams = BROOD_UNORDERED | BROOD_IMPLICIT | BROOD_TAILS | BROOD_STREAMS;
    return (parent->traits & streams) == BROOD_UNORDERED &&
           (has_all(parent, BROOD_LAUNCHES_IN_LOOP) ||
            (reads_thread_index(parent) && !launches_from_one_thread(program, parent)));
}

// So has a kernel whose other parents all start many of it at once.
static bool is_one_of_many(Program *program, const Kernel *kernel) {
    bool has_parent = false;
    VEC_EACH (parent, &kernel->graph->kernels)
        VEC_EACH (site, &(*parent)->sites)
            VEC_EACH (target, &site->targets) {
                if (*target != kernel || *parent == kernel) continue;
                if (!starts_many_at_once(program, *parent)) return false;
                has_parent = true;
            }
    return has_parent;
}

static bool is_for_members(const LaunchSite *site) {
    VEC_EACH (target, &site->targets)
        if (site->blocks != 1 && has_all(*target, BROOD_WIDE | BROOD_DETACHED)) return true;
    return false;
}

// A root that launches one such grid from each block has no chain of them.
static bool launches_for_members(const Kernel *kernel) {
    uint32_t sites = 0;
    VEC_EACH (site, &kernel->sites) sites += is_for_members(site);
    bool repeats =
        kernel->has_twin || !kernel->has_one_caller || has_all(kernel, BROOD_LAUNCHES_IN_LOOP);
    return sites > (repeats ? 0 : 1);
}

// Members must split where blocks differ in size. They had better where several long ones fit a
// worker, which then spread evenly. A lone warp is left to the coordinator.
static bool splits_members(const Graph *graph) {
    uint32_t usual = 0;
    VEC_EACH (member, &graph->kernels) {
        const Kernel *kernel = *member;
        uint32_t warps = (kernel->most_threads + 31) / 32;
        if (!(kernel->traits & BROOD_DETACHED) || (warps <= 1 && !(kernel->traits & BROOD_WIDE)))
            continue;
        if (!(kernel->traits & BROOD_WIDE) || !kernel->block || (usual && warps != usual))
            return true;
        if (!(kernel->traits & BROOD_BRIEF) && warps * 2 <= BROOD_MAX_THREADS / 32) return true;
        usual = warps;
    }
    return false;
}

void find_drivers(Program *program) {
    VEC_EACH (graph, &program->graphs) (*graph)->splits_members = splits_members(*graph);
    VEC_EACH (member, &program->lowered) {
        Kernel *kernel = *member;
        kernel->graph->has_driver |= launches_for_members(kernel) && !forks(program, kernel) &&
                                     !is_one_of_many(program, kernel);
        kernel->graph->has_wide_tails |= has_all(kernel, BROOD_DETACHED | BROOD_TAILS);
        kernel->is_paced = is_paced(program, kernel);
    }
}
