// Finds what a kernel does: whom it launches and how, what its threads share, and what stands in
// the way of lowering it. Needs its flat body, and changes nothing.
#include <string.h>

#include "lower/analysis/allowed.h"
#include "lower/analysis/analysis.h"
#include "lower/analysis/loops.h"

enum { BRIEF_INSTRUCTIONS = 500, MAX_PARAMETER_BYTES = 32764, OLD_MAX_PARAMETER_BYTES = 4096 };

typedef struct Study {
    Program *program;
    Kernel *kernel;
    Uses uses;
    const PtxFlow *flow;
    PtxInst *inst;
    const char *foreign_call; // as an obstacle, for one that only NVIDIA's runtime has
    uint32_t instructions;
} Study;

Kernel *kernel_for(Program *program, PtxFunction *function) {
    Kernel *kernel = map_get_pointer(&program->kernel_of, function);
    if (kernel) return kernel;
    kernel = ARENA_NEW(program->arena, Kernel);
    kernel->function = function;
    map_put_pointer(program->arena, &program->kernel_of, function, kernel);
    VEC_PUSH(program->arena, &program->kernels, kernel);
    return kernel;
}

const char *describe(Program *program, const Kernel *kernel, const PtxInst *inst,
                     const char *reason) {
    const PtxLocation *location = inst ? inst->location : NULL;
    for (inst = kernel->function->first; inst && !location; inst = inst->next)
        location = inst->location;
    while (location && location->inlined_at) location = location->inlined_at;
    Arena *arena = program->arena;
    const char *place =
        location ? arena_format(arena, "%s:%u: ", location->file, location->line) : "";
    return arena_format(arena, "%skernel %s %s%s", place, demangle(arena, kernel->function->name),
                        reason, location ? "" : " (-lineinfo gives the line)");
}

static void note_obstacle(Study *study, const char **obstacle, const char *verb,
                          const char *object) {
    if (*obstacle) return;
    *obstacle = describe(study->program, study->kernel, study->inst,
                         arena_format(study->program->arena, "%s %s", verb, object));
}

static void study_shared_variable(Study *study, PtxVariable *variable) {
    study->kernel->uses_dynamic_shared |= !variable->size;
    VEC_EACH (known, &study->kernel->shared)
        if (known->variable == variable) return;
    VEC_PUSH(study->program->arena, &study->kernel->shared, (SharedVariable){variable, 0});
}

static void study_operand(PtxOperand *leaf, unsigned access, void *context) {
    (void)access;
    Study *study = context;
    Kernel *kernel = study->kernel;
    SpecialRule rule = leaf->kind == PTX_SPECIAL ? special_rule(leaf->name) : SPECIAL_SAME;
    if (rule < SPECIAL_VIRTUAL) note_obstacle(study, &kernel->twin_obstacle, "reads", leaf->name);
    kernel->reads_lane |= names_lane(leaf) && study->inst->ptx_line;
    kernel->needs_own_grid |= rule == SPECIAL_OWN_GRID;
    if (leaf->kind == PTX_SPECIAL && strstr(leaf->name, "smem_size"))
        kernel->traits |= BROOD_MEASURES_SHARED;
    if (leaf->kind == PTX_VARIABLE && leaf->variable->space == PTX_SHARED) {
        study_shared_variable(study, leaf->variable);
        study->kernel->exposes_shared |=
            study->inst->op != PTX_OP_MOV && study->inst->space != PTX_SHARED;
    }
    if (leaf->kind == PTX_FUNCTION && leaf->function->is_kernel) {
        Kernel *named = kernel_for(study->program, leaf->function);
        VEC_PUSH(study->program->arena, &kernel->named, named);
    }
}

static int64_t launch_integer(const Study *study, uint32_t index, uint32_t offset) {
    return integer_argument(&study->uses, study->inst, index, offset);
}

static void study_launch_site(Study *study) {
    LaunchSite site = {.shared_bytes = launch_integer(study, 3, 0)};
    site.axes = launch_integer(study, 1, 8) != 1 ? 3 : launch_integer(study, 1, 4) != 1 ? 2 : 1;
    if (site.axes == 1 && launch_integer(study, 1, 0) > 0)
        site.blocks = (uint32_t)launch_integer(study, 1, 0);
    int64_t x = launch_integer(study, 2, 0), y = launch_integer(study, 2, 4),
            z = launch_integer(study, 2, 8);
    if (x > 0 && x <= 1024 && y > 0 && y <= 1024 && z > 0 && z <= 64 &&
        x * y * z <= BROOD_MAX_THREADS)
        site.block = (uint32_t)BROOD_PACK_BLOCK(x, y, z);
    Values targets = argument_values(&study->uses, study->inst, 0, 0);
    for (uint32_t i = 0; targets.is_known && i < targets.count; i++) {
        if (targets.items[i].kind != PTX_FUNCTION || !targets.items[i].function->is_kernel)
            continue;
        Kernel *target = kernel_for(study->program, targets.items[i].function);
        VEC_PUSH(study->program->arena, &site.targets, target);
    }
    VEC_PUSH(study->program->arena, &study->kernel->sites, site);
    if (block_of(study->flow, study->inst)->cycle) study->kernel->traits |= BROOD_LAUNCHES_IN_LOOP;
}

static uint32_t stream_traits(const Study *study, uint32_t argument) {
    const uint32_t any = BROOD_IMPLICIT | BROOD_TAILS | BROOD_STREAMS;
    if (map_get_pointer(&study->program->in_created_streams, study->inst)) return BROOD_STREAMS;
    Values streams = argument_values(&study->uses, study->inst, argument, 0);
    uint32_t traits = streams.is_known ? 0 : any;
    for (uint32_t i = 0; i < streams.count; i++) {
        uint64_t stream = (uint64_t)streams.items[i].value;
        traits |= stream <= STREAM_LEGACY            ? BROOD_IMPLICIT
                  : stream == STREAM_TAIL            ? BROOD_TAILS
                  : stream == STREAM_FIRE_AND_FORGET ? BROOD_UNORDERED
                                                     : BROOD_STREAMS;
    }
    return traits;
}

static void study_foreign_call(Study *study, const PtxFunction *callee) {
    Kernel *kernel = study->kernel;
    const char *name = demangle(study->program->arena, callee->name);
    kernel->has_calls = kernel->has_deep_calls = kernel->needs_own_grid = true;
    kernel->traits |= BROOD_POLLS | BROOD_MEASURES_SHARED; // for all that we can tell
    note_obstacle(study, &kernel->twin_obstacle, "calls a function that broodcc did not compile,",
                  name);
    if (runtime_call_of(callee)) note_obstacle(study, &study->foreign_call, "calls", name);
}

static void study_call(Study *study) {
    Kernel *kernel = study->kernel;
    PtxFunction *callee = ptx_callee(study->inst);
    RuntimeCall call = runtime_call_of(callee);
    const RuntimeRow *row = runtime_row(call);
    if (!callee || callee->is_defined || is_harmless_extern(callee)) {
        kernel->has_calls = true;
        kernel->has_deep_calls |=
            !callee || (callee->is_defined && summary_of(study->program, callee)->is_deep);
        return;
    }
    if (row->handling == HANDLING_UNKNOWN) {
        study_foreign_call(study, callee);
        return;
    }
    kernel->traits |= BROOD_LAUNCHES | (row->stream ? stream_traits(study, row->stream - 1) : 0);
    kernel->waits |= call == CALL_WAIT;
    kernel->passes |= call == CALL_PASS;
    if (call == CALL_OPEN) study_launch_site(study);
    else if (call != CALL_LAUNCH && call != CALL_WAIT) kernel->traits |= BROOD_STREAMS;
    if (call == CALL_EVENT_RECORD || call == CALL_STREAM_WAIT) kernel->traits |= BROOD_EVENTS;
    if (call == CALL_STREAM_CREATE || call == CALL_EVENT_CREATE)
        kernel->handles = kernel->handles || block_of(study->flow, study->inst)->cycle ? 2 : 1;
}

static bool observes(const Study *study, const PtxInst *inst) {
    if (!is_synchronising_read(inst) || inst->space == PTX_SHARED || inst->space == PTX_LOCAL)
        return false;
    const PtxOperand *result = &inst->operands[0];
    return result->kind != PTX_REGISTER || study->uses.readers[result->reg->index].count;
}

static void study_instruction(Study *study, PtxInst *inst) {
    Kernel *kernel = study->kernel;
    study->inst = inst;
    study->instructions += inst->op != PTX_OP_LABEL && inst->op != PTX_OP_MOV;
    ptx_visit_operands(inst, study_operand, study);
    if (inst->op == PTX_OP_CALL) study_call(study);
    if (!inst->ptx_line) return; // the scheduler's own code behaves

    if (!is_allowed(inst, study->program->options->constant_textures)) {
        note_obstacle(study, &kernel->twin_obstacle, "uses the instruction", inst->name);
        // These hand the hardware's blocks or registers about, or may for all that we can tell. And
        // a batch has its arguments in a record.
        kernel->needs_own_grid |= inst->op == PTX_OP_UNKNOWN || inst->op == PTX_OP_ISSPACEP ||
                                  inst->op == PTX_OP_CLUSTERLAUNCHCONTROL ||
                                  inst->op == PTX_OP_SETMAXNREG;
    }
    if (inst->op == PTX_OP_UNKNOWN) return;
    uint32_t effects = ptx_effects(inst);
    if (effects & PTX_BLOCK_BARRIER) {
        kernel->traits |= BROOD_BARRIERS;
        kernel->counts_votes |= ptx_has_modifier(inst, "red");
    }
    if (effects & PTX_WARP_MASKED) kernel->traits |= BROOD_COLLECTIVES;
    kernel->reads_lane |= inst->op == PTX_OP_ACTIVEMASK;
    // Its lanes must not run ahead to other blocks.
    if (inst->op == PTX_OP_ACTIVEMASK && inst->ptx_line) kernel->traits |= BROOD_COLLECTIVES;
    if (observes(study, inst)) kernel->traits |= BROOD_OBSERVES;
    if (inst->op == PTX_OP_NANOSLEEP) study->instructions += BRIEF_INSTRUCTIONS;
    kernel->exposes_shared |=
        (inst->space == PTX_SHARED && op_rule(inst->op) != RULE_ACCESS) || inst->op == PTX_OP_CP;
}

// Gives offsets from `end` on to the static variables of the scheduler, or else of the user.
static uint32_t place_shared(const Program *program, Kernel *kernel, bool of_scheduler,
                             uint32_t end) {
    VEC_EACH (shared, &kernel->shared) {
        const PtxVariable *variable = shared->variable;
        bool is_schedulers = map_get_pointer(&program->from_scheduler, variable);
        if (variable->size && is_schedulers == of_scheduler)
            end = (shared->offset = align_up(end, variable->alignment)) + (uint32_t)variable->size;
    }
    return end;
}

// What is emulated first, then the static variables, then all the dynamic ones at one place.
static void lay_out_shared(const Program *program, Kernel *kernel) {
    uint32_t dynamic_alignment = 1;
    kernel->shared_alignment = 16;
    VEC_EACH (shared, &kernel->shared) {
        const PtxVariable *variable = shared->variable;
        kernel->shared_alignment = larger(kernel->shared_alignment, variable->alignment);
        if (!variable->size)
            dynamic_alignment = larger(dynamic_alignment, larger(variable->alignment, 16));
    }
    uint32_t start = align_up(place_shared(program, kernel, true, 0), kernel->shared_alignment);
    uint32_t end = align_up(place_shared(program, kernel, false, start), dynamic_alignment);
    kernel->emulated_shared = start;
    kernel->static_shared = end - start;
    VEC_EACH (shared, &kernel->shared)
        if (!shared->variable->size) shared->offset = end;
}

static uint32_t dimension(const PtxAttribute *attribute, uint32_t axis) {
    return axis < attribute->value_count ? attribute->values[axis] : 1;
}

static uint32_t packed_shape(const PtxAttribute *shape) {
    return shape ? BROOD_PACK_BLOCK(dimension(shape, 0), dimension(shape, 1), dimension(shape, 2))
                 : 0;
}

bool has_space_for_settings(const Program *program, const Kernel *kernel) {
    uint32_t limit = program->module->version < 81 ? OLD_MAX_PARAMETER_BYTES : MAX_PARAMETER_BYTES;
    return align_up(kernel->argument_bytes, 8) + sizeof(BroodSettings) <= limit;
}

static void study_signature(Study *study) {
    Kernel *kernel = study->kernel;
    PtxFunction *function = kernel->function;
    kernel->argument_bytes = ptx_parameter_layout(function, NULL);
    VEC_EACH (parameter, &function->parameters)
        if ((*parameter)->alignment <= BROOD_MAX_ARGUMENT_ALIGNMENT)
            kernel->argument_alignment =
                larger(kernel->argument_alignment, (*parameter)->alignment);
        else kernel->argument_alignment = BROOD_MAX_ARGUMENT_ALIGNMENT;

    const PtxAttribute *required = ptx_find_attribute(function, "reqntid");
    const PtxAttribute *bound = required ? required : ptx_find_attribute(function, "maxntid");
    uint64_t threads =
        bound ? (uint64_t)dimension(bound, 0) * dimension(bound, 1) * dimension(bound, 2)
              : BROOD_MAX_THREADS;
    kernel->max_threads = threads < BROOD_MAX_THREADS ? (uint32_t)threads : BROOD_MAX_THREADS;
    kernel->required_block = packed_shape(required);
    kernel->cluster = packed_shape(ptx_find_attribute(function, "reqnctapercluster"));

    study->inst = NULL;
    bool has_clusters = false;
    VEC_EACH (attribute, &function->attributes)
        has_clusters |= strstr(attribute->name, "cluster") != NULL;
    if (has_clusters) note_obstacle(study, &kernel->twin_obstacle, "runs in", "clusters");
    if (!function->is_defined)
        note_obstacle(study, &kernel->twin_obstacle, "was not compiled by", "broodcc");
    kernel->needs_own_grid |= has_clusters || !function->is_defined;
    if (kernel->traits & BROOD_LAUNCHES && !kernel->obstacle)
        kernel->obstacle = study->foreign_call;
    if (kernel->traits & BROOD_LAUNCHES && !has_space_for_settings(study->program, kernel))
        note_obstacle(study, &kernel->obstacle, "leaves no space for brood's parameter after",
                      "its own");
}

static bool has_loops(const PtxFlow *flow) {
    VEC_EACH (block, &flow->blocks)
        if ((*block)->cycle) return true;
    return false;
}

// Finds the loops that launch nothing, and whether a thread can come to one from a launch with no
// wait between.
static void study_loops(Program *program, Kernel *kernel, const PtxFlow *flow) {
    size_t count = flow->blocks.count + 1;
    bool *is_reached = ARENA_ARRAY(program->arena, bool, count),
         *waits = ARENA_ARRAY(program->arena, bool, count),
         *cycle_launches = ARENA_ARRAY(program->arena, bool, count + 1);
    VEC(PtxBlock *) work = {0};
    PTX_EACH (inst, flow->function) {
        if (inst->op != PTX_OP_CALL) continue;
        PtxBlock *block = block_of(flow, inst);
        waits[block->index] |= runtime_call(inst) == CALL_WAIT;
        if (runtime_call(inst) != CALL_LAUNCH) continue;
        cycle_launches[block->cycle] = true;
        VEC_PUSH(program->arena, &work, block);
    }
    VEC_EACH (block, &flow->blocks)
        kernel->has_quiet_loop |= (*block)->cycle && !cycle_launches[(*block)->cycle];
    while (work.count) {
        const PtxBlock *block = work.items[--work.count];
        if (waits[block->index]) continue;
        kernel->lingers |= block->cycle && !cycle_launches[block->cycle];
        VEC_EACH (next, &block->successors) {
            if (!is_reached[(*next)->index]) VEC_PUSH(program->arena, &work, *next);
            is_reached[(*next)->index] = true;
        }
    }
}

bool shares_nothing(const Kernel *kernel) {
    return !kernel->shared.count && !(kernel->traits & (BROOD_BARRIERS | BROOD_COLLECTIVES));
}

static void study_kernel(Program *program, Kernel *kernel) {
    PtxFunction *flat = kernel->flat.function;
    const PtxFlow *flow = ptx_flow(program->arena, flat);
    Study study = {program, kernel, find_uses(program->arena, flat), flow, NULL, NULL, 0};
    PTX_EACH (inst, flat) study_instruction(&study, inst);
    if (summary_of(program, kernel->function)->calls_runtime) kernel->traits |= BROOD_CALLS_RUNTIME;
    study_signature(&study);
    lay_out_shared(program, kernel);

    Polls polls = find_polls(program, &kernel->flat);
    VEC_EACH (poll, &polls.all)
        if ((*poll)->space != PTX_SHARED) kernel->traits |= BROOD_POLLS;
    if (polls.all.count) kernel->awaits = find_awaited(program->arena, kernel, &study.uses, &polls);
    // The space that it waits for comes back only as its children run.
    if (kernel->sites.count && retries_launches(program, kernel)) kernel->traits |= BROOD_POLLS;

    kernel->pressure = larger(ptx_peak_pressure(ptx_liveness(flow)),
                              summary_of(program, kernel->function)->pressure);
    study_loops(program, kernel, flow);
    if (!has_loops(flow) && !kernel->has_calls && study.instructions < BRIEF_INSTRUCTIONS)
        kernel->traits |= BROOD_BRIEF;
    if (is_even(kernel, flow)) kernel->traits |= BROOD_EVEN;
    if (shares_nothing(kernel) && !(kernel->traits & BROOD_CALLS_RUNTIME))
        kernel->traits |= BROOD_LOOSE;
}

void find_facts(Program *program) {
    VEC_EACH (kernel, &program->kernels) study_kernel(program, *kernel);
}
