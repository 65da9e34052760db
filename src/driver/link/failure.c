// nvlink, run on the user's own objects, is the judge of whether the program itself is at fault.
#include "driver/link/failure.h"

#include <string.h>

#include "base/process.h"
#include "lower/lower.h"

static bool misses_lowering(const char *line) {
    return strstr(line, "'" BROOD_WAIT_SYMBOL "'") || strstr(line, "'" BROOD_PASS_SYMBOL "'") ||
           strstr(line, "'cudaDeviceSynchronize'") ||
           strstr(line, "'__cudaDeviceSynchronizeDeprecationAvoidance'");
}

// nvlink's lines about symbols that the program lacks or repeats.
static Text faults_of_program(Arena *arena, const char *messages) {
    Text faults = {.arena = arena};
    Strings lines = words_split(arena, messages, "\n");
    VEC_EACH (line, &lines) {
        bool is_fault =
            strstr(*line, "Undefined reference") || strstr(*line, "Multiple definition");
        if (is_fault && !misses_lowering(*line)) text_format(&faults, "%s\n", *line);
    }
    return faults;
}

const char *failure_reason(Build *build, size_t logged) {
    if (*build->error.message) return arena_string(build->arena, build->error.message);
    Strings lines = words_split(build->arena, text_string(&build->log) + logged, "\n");
    VEC_EACH (line, &lines) {
        if (!starts_with(*line, "#$ ") && (strstr(*line, "error") || strstr(*line, "fatal")))
            return *line;
    }
    return "a tool refused the lowered code";
}

typedef struct Trial {
    bool links;
    int status;
    Text faults;
} Trial;

// Leaves the build's own failure as it was.
static Trial try_nvlink(Build *build, const Step *nvlink) {
    Error error = build->error;
    int status = build->status;
    size_t logged = build->log.length;
    build->error = (Error){0};
    Step step = step_redirect(build->arena, nvlink, build_scratch_file(build, "trial.cubin"));
    Trial trial = {.links = build_run(build, &step)};
    trial.status = build->status;
    trial.faults = faults_of_program(build->arena, text_string(&build->log) + logged);
    build_rewind_log(build, logged);
    build->error = error;
    build->status = status;
    return trial;
}

static bool is_final(const Build *build) {
    return process_deferred_signal() || build->options.dump_after;
}

bool failure_may_be_cured(Build *build, const Step *nvlink) {
    return !is_final(build) && try_nvlink(build, nvlink).faults.length == 0;
}

const char *failure_recover(Build *build, const Step *nvlink, size_t logged) {
    if (is_final(build)) return NULL;
    Trial trial = try_nvlink(build, nvlink);
    if (trial.links ? build->options.strict : trial.faults.length == 0) return NULL;

    const char *reason = failure_reason(build, logged);
    build_rewind_log(build, logged);
    build->error = (Error){0};
    if (trial.links)
        return arena_format(build->arena, "device launches are left to NVIDIA's runtime: %s",
                            reason);
    build_say(build, "%s", trial.faults.bytes);
    build->status = trial.status;
    return NULL;
}

void failure_explain(Build *build, const Inputs *inputs, size_t logged) {
    if (inputs->foreign.count == 0 || !misses_lowering(text_string(&build->log) + logged)) return;
    fail(&build->error,
         "code that calls cudaDeviceSynchronize() or brood_pass() on the device must reach the "
         "device link as PTX from broodcc, and %s has none; compile it with broodcc for sm_NN or "
         "compute_NN, and device-link once",
         inputs->foreign.items[0].object->name);
}
