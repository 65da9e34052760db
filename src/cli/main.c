// The `brood` program: picks the verb and the device, builds, runs, and sets the exit status.
#include <stdio.h>
#include <string.h>

#include "cli/build.h"
#include "cli/gpu.h"
#include "cli/help.h"
#include "cli/program.h"
#include "cli/verbs.h"

enum { CPU_DEVICE_SM = 90 };

static const struct VerbEntry {
    const char *name;
    Verb verb;
    VerbRunner *run;
} verbs[] = {
    {"run", VERB_RUN, verb_run},
    {"check", VERB_CHECK, verb_check},
    {"trace", VERB_TRACE, verb_trace},
};

// The GPU's architecture; or 0, with the reason why this run cannot use one.
static int usable_gpu(Arena *arena, const Options *options, Error *obstacle) {
    if (options->seed) return fail(obstacle, "--seed needs it");
    return options->program ? gpu_seen_before(arena, obstacle) : gpu_architecture(obstacle);
}

// Settles `auto`. Returns the device's architecture, or 0.
static int choose_device(Arena *arena, Options *options, Error *error) {
    if (options->device == DEVICE_CPU || options->device == DEVICE_CPU_LOWERED)
        return CPU_DEVICE_SM;
    Error obstacle;
    int sm = usable_gpu(arena, options, &obstacle);
    if (options->device == DEVICE_GPU)
        return sm ? sm
                  : fail(error, "no GPU: %s; `--device cpu` runs without one", obstacle.message);
    if (sm) fprintf(stderr, "brood: running on the GPU (sm_%d)\n", sm);
    else fprintf(stderr, "brood: running on the CPU device (%s)\n", obstacle.message);
    options->device = sm ? DEVICE_GPU : DEVICE_CPU;
    return sm ? sm : CPU_DEVICE_SM;
}

static bool perform(Arena *arena, const struct VerbEntry *verb, char **words, int *status,
                    Error *error) {
    Options options;
    if (!options_parse(arena, verb->verb, words, &options, error)) return false;
    if (options.wants_help) return fputs(help_for_verb(verb->verb), stdout) >= 0;
    int sm = choose_device(arena, &options, error);
    if (!sm) return false;

    process_defer_signals();
    CacheEntry entry = {0};
    const char *program =
        options.program ? options.program : build_program(arena, &options, sm, &entry, error);
    bool ok = program && verb->run(arena, &options, program, status, error);
    cache_close(&entry);
    process_raise_deferred_signal();
    return ok;
}

static bool dispatch(Arena *arena, char **words, int *status, Error *error) {
    const char *first = words[0];
    if (!strcmp(first, "--help") || !strcmp(first, "-h") || !strcmp(first, "help"))
        return fputs(help_overview(), stdout) >= 0;
    if (!strcmp(first, "--version")) return puts("brood " BROOD_VERSION) >= 0;
    if (!strcmp(first, "explain")) return verb_explain(words + 1, error);
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (!strcmp(first, verbs[i].name))
            return perform(arena, &verbs[i], words + 1, status, error);
    return fail(error, "unknown command '%s'; choose run, check, trace or explain", first);
}

int main(int count, char **arguments) {
    if (count < 2) {
        fputs(help_overview(), stderr);
        return STATUS_BAD_USAGE;
    }
    Arena *arena = arena_create();
    Error error = {"cannot write to standard output"};
    int status = 0;
    if (!dispatch(arena, arguments + 1, &status, &error)) {
        fprintf(stderr, "brood: error: %s\n", error.message);
        status = STATUS_BAD_USAGE;
    }
    arena_destroy(arena);
    return status;
}
