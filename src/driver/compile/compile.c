// Runs each source file's steps as nvcc would. Where nvcc refuses the file for a reason that brood
// can cure, it takes the messages back and runs them again with an aid.
#include "driver/compile/compile.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "driver/compile/depend.h"
#include "driver/compile/hook.h"
#include "driver/compile/unit.h"
#include "driver/legacy/aids.h"
#include "driver/link/alone.h"
#include "driver/link/jit.h"

typedef struct Attempt {
    Build *build;
    const Steps *steps;
    Aids aids;
    Aids missing;  // what the attempt stopped for, before any tool failed
    bool may_wait; // in a __host__ __device__ function
    Includes includes;
    ContainerEntries entries; // the PTX so far
    Step last;                // the step that ran last, with its aids
} Attempt;

static bool is_relocatable(const Steps *steps) {
    const Step *step = steps_find(steps, STEP_CICC);
    return step && words_contain(&step->words, "--device-c");
}

// ---- Steps that need more than running ----

// Spares the front ends a run that they are certain to refuse.
static Aids foresee_aids(Attempt *attempt, const char *text) {
    Sightings seen = preprocessed_sightings(text);
    // Under CUDA_FORCE_CDP1_IF_SUPPORTED, old architectures have a wait.
    bool has_own_wait = strstr(text, "cudaDeviceSynchronize\"\" from device code is deprecated");
    attempt->may_wait = seen.wait_on_both_sides && !has_own_wait && !(attempt->aids & AID_WAIT);
    Aids aids = seen.wait && !has_own_wait ? AID_WAIT : 0;
    if (seen.launch) aids |= AID_RELOCATABLE;
    return aids & ~attempt->aids;
}

static bool preprocess(Attempt *attempt, const Step *step) {
    Build *build = attempt->build;
    if (!build_run(build, step)) return false;
    bool compiles = steps_find(attempt->steps, STEP_CICC);
    if (!compiles && !steps_find(attempt->steps, STEP_DEPENDENCIES)) return true;

    Text text = {.arena = build->arena};
    if (!file_read(step_output(step), &text, &build->error)) return false;
    preprocessed_includes(build->arena, text_string(&text), &attempt->includes);
    if (compiles && step->kind == STEP_PREPROCESS_DEVICE)
        attempt->missing = foresee_aids(attempt, text_string(&text));
    return !attempt->missing;
}

// nvcc preprocesses a C or C++ file apart only when it is asked for dependencies.
static bool list_host_includes(Attempt *attempt, const Step *compile) {
    Build *build = attempt->build;
    const char *path = build_scratch_file(build, "host.i");
    Step step = step_redirect(build->arena, compile, path);
    WORDS_ADD(build->arena, &step.words, "-E", "-w");
    Text text = {.arena = build->arena};
    if (!build_run(build, &step) || !file_read(path, &text, &build->error)) return false;
    preprocessed_includes(build->arena, text_string(&text), &attempt->includes);
    return true;
}

// Takes in what a cicc step wrote.
static bool take_device_code(Attempt *attempt, const Step *cicc) {
    Build *build = attempt->build;
    ContainerEntry entry = {0};
    if (!unit_read_ptx(build, attempt->steps, cicc, &entry)) return false;
    bool leaves_as_code = !steps_find(attempt->steps, STEP_FRONT_END);
    if (!entry.ptx)
        return !leaves_as_code || !(attempt->aids & AID_WAIT) ||
               fail(&build->error,
                    "%s calls cudaDeviceSynchronize() on the device, and brood can provide that "
                    "only in PTX; ask for -ptx, -cubin, -fatbin or an object",
                    entry.source);

    attempt->missing = aids_for_ptx(build, entry.ptx);
    if (strstr(entry.ptx, "LaunchDevice")) {
        // Such a wait is taken at its word only in a file that launches.
        if (attempt->may_wait) attempt->missing |= AID_WAIT;
        if (options_find(&build->options, OPTION_WHOLE_PROGRAM))
            attempt->missing |= AID_RELOCATABLE;
    }
    attempt->missing &= ~attempt->aids;
    if (attempt->missing || *build->error.message) return false;
    VEC_PUSH(build->arena, &attempt->entries, entry);
    // PTX has nowhere to carry what it was before.
    const Step *ptxas = steps_find(attempt->steps, STEP_PTXAS);
    bool is_lowered_later = build->options.is_for_jit && !(ptxas && step_output(ptxas));
    return !leaves_as_code || is_lowered_later || unit_lower_in_place(build, cicc, &entry);
}

// Standard output, or a file such as /dev/null, from which nothing can be read back.
static bool is_stream(const char *path) {
    struct stat status;
    return path && (strcmp(path, "-") == 0 || starts_with(path, "/dev/std") ||
                    (stat(path, &status) == 0 && !S_ISREG(status.st_mode)));
}

static bool compile_device_code(Attempt *attempt, const Step *cicc) {
    Build *build = attempt->build;
    const char *output = step_output(cicc);
    if (!is_stream(output)) {
        if (build_run(build, cicc) && take_device_code(attempt, cicc)) return true;
        build_remove_output(output);
        return false;
    }
    Step aside = step_redirect(build->arena, cicc, build_scratch_file(build, "device.ptx"));
    Text code = {.arena = build->arena};
    if (!build_run(build, &aside) || !take_device_code(attempt, &aside) ||
        !file_read(step_output(&aside), &code, &build->error))
        return false;
    if (strcmp(output, "-") != 0 && strcmp(output, "/dev/stdout") != 0)
        return file_write(output, code.bytes, code.length, &build->error);
    return fwrite(text_string(&code), 1, code.length, stdout) == code.length ||
           fail(&build->error, "cannot write to standard output");
}

static void record_includes(Attempt *attempt) {
    VEC_EACH (file, &attempt->includes.files) build_add_input(attempt->build, file->path);
    attempt->includes = (Includes){0};
}

static bool run_step(Attempt *attempt, const Step *planned) {
    Build *build = attempt->build;
    Step step;
    if (!aids_apply(build, attempt->aids, planned, &step)) return false;
    attempt->last = step;
    switch (step.kind) {
    case STEP_PREPROCESS_HOST:
    case STEP_PREPROCESS_DEVICE: return preprocess(attempt, &step);
    case STEP_DEPENDENCIES: {
        bool written = depend_write(build, &step, &attempt->includes);
        record_includes(attempt);
        return written;
    }
    case STEP_CICC: return compile_device_code(attempt, &step);
    case STEP_FATBINARY:
        return build_run(build, &step) &&
               (!steps_find(attempt->steps, STEP_COMPILE) ||
                unit_carry_ptx(build, attempt->steps, &attempt->entries));
    case STEP_COMPILE:
        // Under -flto, the container's file would be read at the link, when it is gone.
        if (attempt->entries.count > 0 && words_rest(&step.words, "-flto"))
            step = step_replace(build->arena, &step, "-flto", "-fno-lto");
        return hook_compile(build, &step) &&
               (!build->options.inputs_file || attempt->steps->count > 1 ||
                list_host_includes(attempt, &step));
    default: return build_run(build, &step);
    }
}

// Each architecture has one cicc and some ptxas steps, whose results are needed only later.
static bool can_be_put_off(const Step *step) {
    return step->kind == STEP_PTXAS ||
           (step->kind == STEP_CICC && !words_contain(&step->words, "--gen_module_id_file"));
}

static bool run_put_off(Attempt *attempt, const Steps *compilers, const Steps *assemblers) {
    attempt->last = (Step){.kind = STEP_OTHER};
    if (!build_run_together(attempt->build, compilers)) return false;
    VEC_EACH (cicc, compilers) {
        if (!take_device_code(attempt, cicc)) return false;
    }
    return build_run_together(attempt->build, assemblers);
}

static bool run_attempt(Attempt *attempt) {
    // The device's text shows which aids are needed, so it goes first where order does not matter.
    const Step *first = steps_find(attempt->steps, STEP_DEPENDENCIES)
                            ? NULL
                            : steps_find(attempt->steps, STEP_PREPROCESS_DEVICE);
    if (first && !run_step(attempt, first)) return false;
    Build *build = attempt->build;
    bool is_parallel = build_threads(build) > 1 && steps_find(attempt->steps, STEP_FATBINARY);
    Steps compilers = {0};
    Steps assemblers = {0};
    VEC_EACH (step, attempt->steps) {
        if (is_parallel && can_be_put_off(step)) {
            Steps *later = step->kind == STEP_CICC ? &compilers : &assemblers;
            VEC_PUSH(build->arena, later, *step);
            continue;
        }
        if (step->kind == STEP_FATBINARY || step->kind == STEP_OTHER) {
            if (!run_put_off(attempt, &compilers, &assemblers)) return false;
            compilers.count = assemblers.count = 0;
        }
        if (step != first && !run_step(attempt, step)) return false;
    }
    record_includes(attempt);
    return true;
}

// ---- Trying again ----

typedef enum Outcome { COMPILED, REFUSED, NEEDS_RELOCATABLE } Outcome;

// NVIDIA's tools speak only English.
static bool is_host_compiler(const Step *step) {
    return step->words.count > 0 &&
           (step->kind == STEP_PREPROCESS_HOST || step->kind == STEP_PREPROCESS_DEVICE ||
            step->kind == STEP_COMPILE);
}

// Adds to `*aids` until the unit compiles or no aid is left to try.
static Outcome compile_with_aids(Build *build, const Steps *steps, Aids *aids,
                                 ContainerEntries *entries) {
    if (is_relocatable(steps) || !steps_find(steps, STEP_CICC)) *aids |= AID_RELOCATABLE;
    for (size_t logged = build->log.length;;) {
        Attempt attempt = {.build = build, .steps = steps, .aids = *aids};
        bool is_compiled = run_attempt(&attempt);
        *entries = attempt.entries;
        if (is_compiled) return COMPILED;
        if (*build->error.message) return REFUSED;

        const char *messages = text_string(&build->log) + logged;
        if (!attempt.missing && is_host_compiler(&attempt.last))
            messages = arena_format(build->arena, "%s\n%s", messages,
                                    build_untranslated_messages(build, &attempt.last));
        Aids missing = attempt.missing ? attempt.missing : aids_for_errors(messages) & ~*aids;
        if (!missing) {
            aids_explain(build, messages);
            return REFUSED;
        }
        build_rewind_log(build, logged);
        *aids |= missing;
        if (missing & AID_RELOCATABLE) return NEEDS_RELOCATABLE;
    }
}

static bool plan_relocatable(Build *build, Plan *plan) {
    VEC_EACH (option, &build->options.all) {
        if (option->id != OPTION_WHOLE_PROGRAM) continue;
        option->id = OPTION_IGNORED; // it is another way to allow launches, and excludes -rdc
        options_update(build->arena, &build->options);
    }
    Strings words = {0};
    VEC_EACH (word, &build->options.words) {
        bool is_whole = strcmp(*word, "-dw") == 0 || strcmp(*word, "--device-w") == 0;
        VEC_PUSH(build->arena, &words, is_whole ? "-c" : *word);
    }
    WORDS_ADD(build->arena, &words, "-rdc=true");
    if (!build_plan(build, &words, plan)) {
        build_say(build, "%s", text_string(&plan->messages));
        return false;
    }
    return plan->units.count == build->plan.units.count ||
           fail(&build->error, "nvcc's plan for -rdc=true has other source files");
}

// Whoever asked for an output without relocatable device code will not device-link it.
static bool compile_self_contained(Build *build, size_t index, Aids *aids,
                                   ContainerEntries *entries) {
    Plan plan;
    if (!plan_relocatable(build, &plan)) return false;
    Steps *steps = &plan.units.items[index];
    Step *last = &steps->items[steps->count - 1];
    const Step *asked = steps_find(&build->plan.units.items[index], STEP_COMPILE);
    if (asked) *last = step_redirect(build->arena, last, step_output(asked));
    if (compile_with_aids(build, steps, aids, entries) != COMPILED) return false;

    bool is_machine_code = last->kind == STEP_PTXAS || last->kind == STEP_FATBINARY;
    if (!asked && !(is_machine_code && step_output(last))) {
        build_say(build, "broodcc: note: this code launches on the device, so it is relocatable, "
                         "and has to be linked with libcudadevrt\n");
        return true;
    }
    if (is_stream(step_output(last)) || link_alone(build, last)) return true;
    build_remove_output(step_output(last));
    return false;
}

bool compile_units(Build *build) {
    size_t count = build->plan.units.count;
    Aids *aids = ARENA_ARRAY(build->arena, Aids, count);
    build->holding = true;
    for (size_t index = 0; index < count;) {
        const Steps *steps = &build->plan.units.items[index];
        ContainerEntries entries;
        Outcome outcome = compile_with_aids(build, steps, &aids[index], &entries);
        if (outcome == REFUSED) return false;
        if (outcome == NEEDS_RELOCATABLE && build->plan.device_link.count > 0) {
            // The whole program is here, and its kernels may launch each other across files.
            Plan plan;
            if (!plan_relocatable(build, &plan)) return false;
            build->plan = plan;
            build_rewind_log(build, 0);
            index = 0;
            continue;
        }
        if (outcome == NEEDS_RELOCATABLE &&
            !compile_self_contained(build, index, &aids[index], &entries))
            return false;
        if (!link_carry_units(build, &steps->items[steps->count - 1], &entries)) return false;
        index++;
    }
    build_release_log(build);
    return true;
}
