// The order of the passes.
#include "lower/lower.h"

#include <string.h>

#include "lower/opt/opt.h"
#include "lower/passes/passes.h"
#include "runtime/device/ptx.h"

static const struct {
    const char *name;
    void (*run)(Program *program);
} PASSES[] = {
    {"flatten", flatten_kernels},
    {"emulate", emulate_hardware},
    {"streams", simplify_streams},
    {"facts", find_facts},
    {"graphs", find_graphs},
    {"executors", choose_executors},
    {"matrices", meet_before_matrices},
    {"aliases", fence_aliases},
    {"defer", find_deferrals},
    {"barriers", find_plain_barriers},
    {"relaunch", find_relaunches},
    {"overlap", find_overlaps},
    {"bypass", find_bypasses},
    {"drivers", find_drivers},
    {"reach", find_reaches},
    {"forecast", find_forecasts},
    {"tasks", build_tasks},
    {"twins", start_twins},
    {"suspension", add_suspensions},
    {"context", virtualise_twins},
    {"workers", build_workers},
    {"real", build_real_grids},
    {"roots", build_roots},
    {"originals", settle_originals},
    {"heap", pool_small_blocks},
    {"table", fill_table},
    {"fold", fold_constants},
    {"cold", save_at_cold_calls},
    {"tidy", remove_scheduler},
    {"mirror", mirror_recursion},
    {"addresses", bound_address_takers},
    {"registers", limit_registers},
    {"callees", fit_callees_to_bounds},
};

bool lower_is_needed(const PtxModule *module) {
    VEC_EACH (function, &module->functions) {
        RuntimeCall call = runtime_call_of(*function);
        if (call == CALL_WAIT || call == CALL_OPEN || call == CALL_LAUNCH_BUFFER ||
            call == CALL_PASS)
            return true;
    }
    return false;
}

// The scheduler's code is told from the user's by having no line. Its copy kernel is lowered like
// a user's.
static bool link_scheduler(Program *program, Error *error) {
    PtxModule *user = program->module;
    PtxModule *scheduler = ptx_parse(program->arena, "the scheduler", brood_scheduler_ptx,
                                     strlen(brood_scheduler_ptx), error);
    if (!scheduler) return false;
    VEC_EACH (function, &user->functions)
        if ((*function)->is_defined) VEC_PUSH(program->arena, &program->originals, *function);
    scheduler->version = user->version; // it uses nothing new, whichever nvcc built it
    scheduler->target = user->target;
    VEC_EACH (variable, &scheduler->variables)
        map_put_pointer(program->arena, &program->from_scheduler, *variable, *variable);
    VEC_EACH (function, &scheduler->functions) {
        if (!(*function)->is_defined) continue;
        map_put_pointer(program->arena, &program->from_scheduler, *function, *function);
        if (!(*function)->is_kernel)
            PTX_EACH (inst, *function) inst->ptx_line = 0;
    }
    program->module = ptx_link((PtxModule *[]){user, scheduler}, 2, error);
    return program->module != NULL;
}

static bool check_pass_name(Arena *arena, const char *name, Error *error) {
    Text names = {.arena = arena};
    for (size_t i = 0; name && i < COUNT_OF(PASSES); i++) {
        if (!strcmp(name, PASSES[i].name)) return true;
        text_format(&names, "%s%s", i ? ", " : "", PASSES[i].name);
    }
    return !name || fail(error, "there is no pass '%s'; the passes are %s", name, names.bytes);
}

static bool read_disabled(Program *program, Error *error) {
#define NAME(id, name) name,
#define LISTED(id, name) name ", "
    static const char *const names[] = {BROOD_EACH_OPTIMISATION(NAME) "all"};
    const size_t all = COUNT_OF(names) - 1;
    for (const char *rest = program->options->disabled; rest;) {
        const char *name = arena_substring(program->arena, rest, strcspn(rest, ","));
        size_t i = 0;
        while (i <= all && strcmp(name, names[i]) != 0) i++;
        if (i > all)
            return fail(error, "there is no optimisation '%s'; name some of %s", name,
                        BROOD_EACH_OPTIMISATION(LISTED) "or all");
        program->disabled |= i == all ? (1u << all) - 1 : 1u << i;
        rest = strchr(rest, ',') ? strchr(rest, ',') + 1 : NULL;
    }
    return true;
}

bool lower_program(PtxModule **module, const LowerOptions *options, LowerResult *result,
                   Error *error) {
    Program program = {.module = *module, .arena = (*module)->arena, .options = options};
    if (!check_pass_name(program.arena, options->dump_after, error) ||
        !read_disabled(&program, error) || !link_scheduler(&program, error))
        return false;
    const char *due_dump = options->dump_after;
    for (size_t i = 0; i < COUNT_OF(PASSES); i++) {
        PASSES[i].run(&program);
        if (program.refusal) return fail(error, "%s", program.refusal);
        // Until there are entries, the passes work on bodies outside the module. A check after each
        // of the rest would take a third of the time, so only the way to a dump gets those.
        bool is_checked = due_dump || i + 1 == COUNT_OF(PASSES);
        if (is_checked && program.entries.count && !ptx_verify(program.module, error))
            internal_error(__FILE__, __LINE__, error->message);
        if (!due_dump || strcmp(due_dump, PASSES[i].name) != 0) continue;
        dump_program(&program, options->dump);
        due_dump = NULL;
    }
    // Where there is no graph at all, launches and waits that no kernel reaches have gone.
    *result = (LowerResult){program.lowered.count || !program.notes.count, write_manifest(&program),
                            program.notes, is_relocatable(&program)};
    *module = program.module;
    return true;
}
