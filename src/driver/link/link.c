// Decides between nvcc's own device link and a lowered image, and lowers.
#include "driver/link/link.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi/manifest.h"
#include "base/file.h"
#include "base/process.h"
#include "driver/link/closed.h"
#include "driver/link/failure.h"
#include "driver/link/foreign.h"
#include "driver/link/jit.h"
#include "driver/link/nodes.h"
#include "driver/link/targets.h"
#include "driver/link/unused.h"
#include "driver/plan/architecture.h"
#include "lower/lower.h"

typedef struct Link {
    Build *build;
    Inputs inputs;
    Targets targets;
    Strings notes;
    const char *obstacle; // one that holds for every target
    LowerTwins twins;
    Strings host_names; // see unused.h; empty while all code is kept
    Text manifests;     // one for each lowered program
    bool is_closed;     // see closed.h
    bool is_lowered;    // for some target
    bool is_needed;     // some unit launches or waits on the device
    bool is_raised;     // the build asked for an architecture that is too old to lower for
    bool omits_implied; // targets, after an attempt with them has failed
} Link;

static void add_note(Link *link, const char *note) {
    if (!words_contain(&link->notes, note)) VEC_PUSH(link->build->arena, &link->notes, note);
}

// ---- Lowering one target ----

// Launches and waits are calls of externs, so most programs without them need no parsing.
static bool has_externs(const Target *target) {
    VEC_EACH (unit, &target->units) {
        if (strstr(unit->ptx, ".extern .func")) return true;
    }
    return false;
}

// Leaves `*program` NULL if there is nothing to lower. `*model` becomes a unit that needs it.
static bool read_program(Link *link, const Target *target, PtxModule **program,
                         const ContainerEntry **model, Error *error) {
    Arena *arena = link->build->arena;
    PtxModule **modules = ARENA_ARRAY(arena, PtxModule *, target->units.count);
    for (size_t i = 0; i < target->units.count; i++) {
        const ContainerEntry *unit = &target->units.items[i];
        const char *origin = arena_format(arena, "the PTX of %s", unit->source);
        modules[i] = ptx_parse(arena, origin, unit->ptx, unit->ptx_length, error);
        if (!modules[i]) return false;
        if (!*model && (link->is_lowered || lower_is_needed(modules[i]))) *model = unit;
    }
    if (*model) *program = ptx_link(modules, target->units.count, error);
    return !*model || *program;
}

// The driver supplies these itself, with no device link.
static bool is_system_call(const char *name) {
    static const char *const names[] = {"vprintf", "malloc", "free", "__assertfail"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0) return true;
    return starts_with(name, "cudaGraph") || starts_with(name, "__cuda_syscall");
}

static void spot_extern(PtxOperand *leaf, unsigned access, void *found) {
    (void)access;
    if (leaf->kind == PTX_FUNCTION) {
        const PtxFunction *function = leaf->function;
        if (!function->is_defined && !function->alias && !is_system_call(function->name))
            *(bool *)found = true;
    } else if (leaf->kind == PTX_VARIABLE) {
        if (leaf->variable->linkage == PTX_EXTERN && leaf->variable->space != PTX_SHARED)
            *(bool *)found = true;
    }
}

static bool needs_linker(const PtxModule *program) {
    bool found = false;
    VEC_EACH (function, &program->functions) {
        PTX_EACH (inst, *function) ptx_visit_operands(inst, spot_extern, &found);
    }
    VEC_EACH (variable, &program->variables) {
        VEC_EACH (relocation, &(*variable)->relocations)
            spot_extern(&relocation->target, 0, &found);
    }
    return found;
}

// PTX from before Volta serves as PTX for it, unless it counts on lanes that run in step.
static void modernize(Link *link, PtxModule *program) {
    if (architecture_accepts(program->target + strlen("sm_"), OLDEST_LOWERED)) return;
    program->target = "sm_" OLDEST_LOWERED;
    VEC_EACH (function, &program->functions) {
        PTX_EACH (inst, *function) {
            if ((inst->op == PTX_OP_SHFL || inst->op == PTX_OP_VOTE) &&
                !ptx_has_modifier(inst, "sync"))
                link->obstacle = "the program has shuffles or votes from before Volta; build it "
                                 "with -arch=sm_" OLDEST_LOWERED " or later";
        }
    }
}

static bool may_have_aliases(const Link *link) {
    Aliases told = link->build->options.aliases;
    if (told != ALIASES_IF_MAPPED) return told == ALIASES_ALWAYS;
    VEC_EACH (object, &link->inputs.objects) {
        if (object_may_call(link->build->arena, object, "cuMemMap")) return true;
    }
    return false;
}

static bool has_debug_unit(const Target *target) {
    VEC_EACH (unit, &target->units) {
        if (words_contain(&unit->ptxas_options, "-g")) return true;
    }
    return false;
}

static bool run_passes(Link *link, const Target *target, PtxModule **program, LowerResult *result) {
    Build *build = link->build;
    Text dump = {.arena = build->arena};
    LowerOptions options = {.obstacle = link->obstacle,
                            .dump_after = build->options.dump_after,
                            .dump = &dump,
                            .constant_textures = build->options.constant_textures,
                            .has_aliases = may_have_aliases(link),
                            .is_closed = link->is_closed,
                            .is_relocatable = link->inputs.foreign.count || has_debug_unit(target),
                            .handles_nodes = may_handle_nodes(build->arena, &link->inputs),
                            .disabled = build->options.disabled,
                            .twins = link->twins,
                            .register_limit = targets_register_limit(target),
                            .traces = build->options.traces,
                            .checks = build->options.checks};
    if (!options.obstacle &&
        !foreign_obstacle(build, &link->inputs, *program, target->architecture, &options.obstacle))
        return false;
    bool lowered = lower_program(program, &options, result, &build->error);
    fputs(text_string(&dump), stdout);
    if (!lowered) return false;

    VEC_EACH (note, &result->notes) add_note(link, *note);
    return true;
}

// Once any target is lowered, all need code that stands without the objects' own.
static bool lower_target(Link *link, Target *target) {
    Arena *arena = link->build->arena;
    PtxModule *program = NULL;
    const ContainerEntry *model = NULL;
    if (!has_externs(target) && !link->is_lowered) return true;
    if (!read_program(link, target, &program, &model, &link->build->error)) return false;
    link->is_needed |= program != NULL;
    if (!program || link->build->options.device == DEVICE_CPU_ORIGINAL) return true;

    unused_remove(program, &link->host_names);
    modernize(link, program);
    LowerResult result;
    if (!run_passes(link, target, &program, &result)) return false;
    if (!result.changed && !link->is_lowered) return true;
    link->is_lowered = true;
    target->is_relocatable = result.is_relocatable;
    Text ptx = {.arena = arena};
    ptx_print(program, &ptx);
    target->lowered = (ContainerEntry){.kind = CONTAINER_LOWERED,
                                       .module_id = "",
                                       .source = model->source,
                                       .architecture = program->target + strlen("sm_"),
                                       .ptxas_options = targets_ptxas_options(arena, target, model),
                                       .ptx = ptx.bytes,
                                       .ptx_length = ptx.length};
    if (link->build->options.device == DEVICE_GPU) target->split = table_split_off(program);
    target->needs_linker = target->split.table.length || needs_linker(program);
    text_append_bytes(&link->manifests, result.manifest.bytes, result.manifest.length);
    return true;
}

// ---- All targets ----

static bool lower_missing_targets(Link *link) {
    VEC_EACH (target, &link->targets) {
        if (target->lowered.ptx) continue;
        if (target != link->targets.items && targets_have_same_units(target - 1, target)) {
            target->lowered = target[-1].lowered;
            target->split = target[-1].split;
            target->needs_linker = target[-1].needs_linker;
        } else if (!lower_target(link, target)) {
            return false;
        }
    }
    return true;
}

static bool lower_targets(Link *link) {
    link->manifests = (Text){.arena = link->build->arena};
    link->is_lowered = false;
    if (!lower_missing_targets(link) || (link->is_lowered && !lower_missing_targets(link)))
        return false;
    text_append_bytes(&link->manifests, &(BroodManifest){0}, sizeof(BroodManifest));
    return true;
}

static bool show_notes(Link *link) {
    Build *build = link->build;
    VEC_EACH (note, &link->notes)
        build_say(build, "broodcc: %s: %s\n", build->options.strict ? "error" : "note", *note);
    if (!build->options.strict || link->notes.count == 0) return true;
    build->status = 1;
    return false;
}

// nvlink lists NVIDIA's device runtime only when something calls it.
static bool uses_device_runtime(Build *build, const Step *nvlink) {
    Text list = {.arena = build->arena};
    Error error;
    return file_read(words_rest(&nvlink->words, "--register-link-binaries="), &list, &error) &&
           strstr(text_string(&list), "cuda_device_runtime");
}

static bool link_as_nvcc(Link *link, const Steps *steps) {
    Build *build = link->build;
    VEC_EACH (step, steps) {
        bool is_unexplained = step->kind == STEP_LINK_STUB && link->notes.count == 0 &&
                              link->inputs.foreign.count > 0;
        if (is_unexplained && uses_device_runtime(build, steps_find(steps, STEP_NVLINK))) {
            add_note(link, arena_format(build->arena,
                                        "device launches are left to NVIDIA's runtime: %s carries "
                                        "no PTX from broodcc",
                                        link->inputs.foreign.items[0].object->name));
            if (!show_notes(link)) return false;
        }
        if (!build_run(build, step)) return false;
    }
    return true;
}

// CUDA 12 builds for sm_52 unless it is told otherwise, and most such programs run on newer GPUs.
static void raise_old_targets(Link *link, const Steps *steps) {
    Build *build = link->build;
    const Target *oldest = link->targets.items;
    PtxModule *program = NULL;
    if (!oldest || architecture_accepts(oldest->architecture, OLDEST_LOWERED) ||
        !read_program(link, oldest, &program, &(const ContainerEntry *){0}, &(Error){0}) ||
        !program)
        return;
    unsigned long present = gpu_present(build);
    if (link->inputs.foreign.count > 0 ||
        (present && present < strtoul(OLDEST_LOWERED, NULL, 10))) {
        link->obstacle = "brood needs -arch=sm_" OLDEST_LOWERED " or later";
        return;
    }
    link->targets = targets_choose(build->arena, steps, &link->inputs, OLDEST_LOWERED);
    link->is_raised = true;
}

static void choose_targets(Link *link, const Steps *steps) {
    Arena *arena = link->build->arena;
    link->obstacle = NULL;
    link->targets = targets_choose(arena, steps, &link->inputs, "0");
    raise_old_targets(link, steps);
    // Only the stub tells the driver what to link.
    if (steps_find(steps, STEP_LINK_STUB) && !link->omits_implied)
        targets_add_implied(arena, &link->inputs, OLDEST_LOWERED, &link->targets);
}

// Leaves `*is_written` false where nvcc's own steps are to run.
static bool link_lowered(Link *link, const Steps *steps, bool *is_written) {
    Build *build = link->build;
    choose_targets(link, steps);
    if (link->targets.count == 0)
        add_note(link, "nothing is lowered: the objects have no architecture in common");

    if (!lower_targets(link) || !show_notes(link)) return false;
    bool is_lowered = link->is_lowered;
    if (is_lowered && link->is_raised && build->options.device == DEVICE_GPU)
        build_say(build, "broodcc: note: this program launches on the device, so it will need a "
                         "GPU of sm_" OLDEST_LOWERED " or later\n");
    *is_written = is_lowered || (link->is_needed && build->options.device == DEVICE_CPU_ORIGINAL);
    return !*is_written || image_write(build, steps, &link->inputs, &link->targets,
                                       is_lowered ? &link->manifests : NULL);
}

static void take_attempt_back(Link *link, size_t logged, bool *is_written) {
    build_rewind_log(link->build, logged);
    link->build->error = (Error){0};
    link->notes = (Strings){0};
    *is_written = false;
}

// ptxas may fail to fit a twin in its worker's registers, though it takes the kernel itself. Real
// grids can run what the worker then leaves out.
static bool link_with_fewer_twins(Link *link, const Steps *steps, bool *is_written) {
    Build *build = link->build;
    size_t logged = build->log.length;
    for (link->twins = TWINS_ALL; !link_lowered(link, steps, is_written); link->twins++) {
        bool was_refused = *is_written && !*build->error.message && !process_deferred_signal();
        if (!was_refused || link->twins == TWINS_NEEDED || build->options.dump_after) return false;
        take_attempt_back(link, logged, is_written);
    }
    return true;
}

// An architecture that the link does not name must not cost it those that it does.
static bool link_named_targets(Link *link, const Steps *steps, size_t logged, bool *is_written) {
    Build *build = link->build;
    Text names = {.arena = build->arena};
    VEC_EACH (target, &link->targets) {
        if (target->is_implied) text_format(&names, " compute_%s", target->architecture);
    }
    if (names.length == 0 || process_deferred_signal()) return false;
    const char *reason = failure_reason(build, logged);
    take_attempt_back(link, logged, is_written);
    link->omits_implied = true;
    if (!link_with_fewer_twins(link, steps, is_written)) return false;
    if (*is_written)
        build_say(build, "broodcc: note: the objects' code for%s is left out: %s\n", names.bytes,
                  reason);
    return true;
}

// Unused code stays as long as it can: a program may look a kernel up by its name.
static bool link_used_code(Link *link, const Steps *steps, size_t logged, bool *is_written) {
    link->host_names = unused_host_names(link->build->arena, &link->inputs);
    if (link->host_names.count == 0) return false;
    take_attempt_back(link, logged, is_written);
    return link_with_fewer_twins(link, steps, is_written);
}

static bool link_with_less_code(Link *link, const Steps *steps, bool *is_written) {
    Build *build = link->build;
    size_t logged = build->log.length;
    if (link_with_fewer_twins(link, steps, is_written)) return true;
    if ((build->options.strict && link->notes.count > 0) ||
        !failure_may_be_cured(build, steps_find(steps, STEP_NVLINK)))
        return false;
    return link_used_code(link, steps, logged, is_written) ||
           link_named_targets(link, steps, logged, is_written);
}

static bool link_one_way_or_another(Link *link, const Steps *steps) {
    Build *build = link->build;
    size_t logged = build->log.length;
    bool is_written = false;
    if (!link_with_less_code(link, steps, &is_written)) {
        const char *note = failure_recover(build, steps_find(steps, STEP_NVLINK), logged);
        if (!note) return false;
        build_say(build, "broodcc: note: %s\n", note);
        add_note(link, note);
        is_written = false;
    }
    if (is_written || link_as_nvcc(link, steps)) return true;
    failure_explain(build, &link->inputs, logged);
    return false;
}

bool link_needs_lowering(const char *ptx) {
    return strstr(ptx, BROOD_WAIT_SYMBOL) || strstr(ptx, BROOD_PASS_SYMBOL);
}

static bool any_needs_lowering(const Inputs *inputs) {
    VEC_EACH (unit, &inputs->ours) {
        VEC_EACH (entry, &unit->entries) {
            if (link_needs_lowering(entry->ptx)) return true;
        }
    }
    return false;
}

// With nothing lowered there is no manifest, and libbrood loads the code that the program gave it.
static bool link_for_loading(Link *link, const Steps *steps) {
    Build *build = link->build;
    bool is_written = false;
    return link_take_container(build, &link->inputs) &&
           link_with_fewer_twins(link, steps, &is_written) &&
           (!is_written || file_write(build->options.manifest_file, link->manifests.bytes,
                                      link->manifests.length, &build->error));
}

// Under -cubin and -fatbin.
static bool link_device_code(Link *link, const Steps *steps) {
    Build *build = link->build;
    build->options.device = DEVICE_GPU;
    return (any_needs_lowering(&link->inputs) ? link_one_way_or_another(link, steps)
                                              : build_run_all(build, steps)) &&
           link_carry_inputs(build, &steps->items[steps->count - 1], &link->inputs);
}

bool link_device(Build *build, const Steps *steps) {
    const Step *nvlink = steps_find(steps, STEP_NVLINK);
    if (!nvlink || words_contain(&nvlink->words, "-r")) return build_run_all(build, steps);
    Link link = {.build = build};
    if (!inputs_collect(build, nvlink, &link.inputs)) return false;
    link.is_closed = is_closed_program(build, steps, &link.inputs);
    bool was_holding = build->holding;
    build->holding = true;
    bool linked = build->options.manifest_file        ? link_for_loading(&link, steps)
                  : steps_find(steps, STEP_LINK_STUB) ? link_one_way_or_another(&link, steps)
                                                      : link_device_code(&link, steps);
    if (!was_holding) build_release_log(build);
    return linked;
}

bool link_lower_unit(Build *build, const ContainerEntry *unit, ContainerEntry *lowered) {
    Link link = {.build = build, .manifests.arena = build->arena};
    Target target = {.architecture = unit->architecture};
    VEC_PUSH(build->arena, &target.units, *unit);
    build->options.device = DEVICE_GPU;
    if (!lower_target(&link, &target) || !show_notes(&link)) return false;
    *lowered = target.lowered.ptx ? target.lowered : *unit;
    return true;
}
