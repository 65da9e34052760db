// Finds nvcc, gets its plans, and runs their steps in the environment that it would give them.
#include "driver/plan/build.h"

#include <errno.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/process.h"
#include "base/toolkit.h"

// Set for the nvcc that we start, to catch a wrapper that leads back to broodcc.
#define NESTING_VARIABLE "BROODCC_RUNNING"

// ---- Messages ----

void build_say(Build *build, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message = NULL;
    INVARIANT(vasprintf(&message, format, arguments) >= 0);
    va_end(arguments);
    if (build->holding) text_append(&build->log, message);
    else fputs(message, stderr);
    free(message);
}

void build_release_log(Build *build) {
    fwrite(text_string(&build->log), 1, build->log.length, stderr);
    build->log = (Text){.arena = build->arena};
    build->holding = false;
}

void build_rewind_log(Build *build, size_t length) {
    if (length < build->log.length) {
        build->log.length = length;
        build->log.bytes[length] = 0;
    }
    build->status = 0;
}

void build_drop_lines(Build *build, size_t length, const char *phrase) {
    Strings lines = words_split(build->arena, text_string(&build->log) + length, "\n");
    build_rewind_log(build, length);
    VEC_EACH (line, &lines) {
        if (!strstr(*line, phrase)) text_format(&build->log, "%s\n", *line);
    }
}

// ---- Files ----

const char *build_scratch_file(Build *build, const char *name) {
    return arena_format(build->arena, "%s/%u-%s", build->scratch, ++build->scratch_files, name);
}

const char *build_own_file(Build *build, const char *path) {
    const char *whole = arena_format(build->arena, "%s/%s", build->prefix, path);
    build_add_input(build, whole);
    return whole;
}

const char *build_toolkit_header(Build *build, const char *name) {
    const char *line = plan_variable(&build->plan, "INCLUDES");
    Strings words = {0};
    if (line) words_read_line(build->arena, SYNTAX_SHELL, &line, &words, &(Error){0});
    const char *folder = words_rest(&words, "-I");
    return arena_format(build->arena, "%s/%s", folder ? folder : "/usr/include", name);
}

void build_add_input(Build *build, const char *path) {
    if (map_get(&build->inputs_by_path, path) || starts_with(path, build->scratch)) return;
    map_put(build->arena, &build->inputs_by_path, path, build);
    VEC_PUSH(build->arena, &build->inputs, path);
}

void build_remove_output(const char *path) {
    struct stat status;
    if (path && lstat(path, &status) == 0 && S_ISREG(status.st_mode)) unlink(path);
}

// ---- Programs ----

// A link named nvcc may lead to broodcc, which is never the program wanted.
static bool is_other_program(const char *path) {
    struct stat file;
    struct stat self;
    return access(path, X_OK) == 0 && stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
           stat("/proc/self/exe", &self) == 0 &&
           (file.st_dev != self.st_dev || file.st_ino != self.st_ino);
}

static const char *search_path(Arena *arena, const char *folders, const char *name) {
    if (strchr(name, '/')) return is_other_program(name) ? name : NULL;
    Strings list = words_split(arena, folders ? folders : "", ":");
    VEC_EACH (folder, &list) {
        const char *path = arena_format(arena, "%s/%s", *folder, name);
        if (is_other_program(path)) return path;
    }
    return NULL;
}

static bool find_nvcc(Build *build) {
    const char *chosen = getenv("BROOD_NVCC");
    if (getenv(NESTING_VARIABLE))
        return fail(&build->error, "the nvcc that broodcc ran is broodcc again; set BROOD_NVCC to "
                                   "the path of NVIDIA's nvcc");
    if (chosen && *chosen) {
        build->nvcc = search_path(build->arena, getenv("PATH"), chosen);
        return build->nvcc || fail(&build->error,
                                   "BROOD_NVCC is '%s', which is not NVIDIA's nvcc; correct or "
                                   "unset it",
                                   chosen);
    }
    build->nvcc = search_path(build->arena, getenv("PATH"), "nvcc");
    Strings fallbacks = toolkit_fallbacks(build->arena, build->prefix);
    VEC_EACH (path, &fallbacks) {
        if (!build->nvcc && is_other_program(*path)) build->nvcc = *path;
    }
    return build->nvcc || fail(&build->error, "cannot find nvcc; install the CUDA toolkit and put "
                                              "its bin folder on PATH, or set BROOD_NVCC");
}

// CMake's Debug build passes only -g, and `brood check` needs the lines of device code too. They do
// not change that code.
static void add_device_lines(Build *build) {
    static const char *const own_choices[] = {"-G", "--device-debug", "-lineinfo",
                                              "--generate-line-info"};
    Options *options = &build->options;
    bool is_debug = false;
    VEC_EACH (option, &options->all) {
        const char *name = option->words.items[0];
        is_debug |= !strcmp(name, "-g") || !strcmp(name, "--debug");
        for (size_t i = 0; i < COUNT_OF(own_choices); i++)
            if (!strcmp(name, own_choices[i])) return;
    }
    if (!is_debug) return;
    Option lines = {.id = OPTION_OTHER};
    WORDS_ADD(build->arena, &lines.words, "-lineinfo");
    VEC_PUSH(build->arena, &options->all, lines);
    words_extend(build->arena, &options->words, &lines.words);
}

bool build_start(Build *build) {
    add_device_lines(build);
    build->prefix = process_prefix(build->arena);
    build->log.arena = build->arena;
    if (!find_nvcc(build)) return false;

    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder) folder = P_tmpdir;
    build->scratch = mkdtemp(arena_format(build->arena, "%s/broodcc-XXXXXX", folder));
    if (!build->scratch)
        return fail(&build->error, "cannot make a folder in %s: %s; set TMPDIR to another place",
                    folder, strerror(errno));
    build_own_file(build, "bin/broodcc");
    build_add_input(build, build->nvcc);
    VEC_EACH (file, &build->options.files) build_add_input(build, *file);
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

void build_finish(Build *build) {
    enum { OPEN_FOLDERS = 8 };
    if (build->scratch) nftw(build->scratch, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    build_release_log(build);
}

// ---- Running ----

static bool judge(Build *build, const Command *command, Exit exit) {
    build->status = exit.status;
    if (exit.signal)
        return fail(&build->error, "%s was ended by signal %d (%s)",
                    basename(command->arguments.items[0]), exit.signal, strsignal(exit.signal));
    return exit.status == 0;
}

static bool run_command(Build *build, const Command *command) {
    Exit exit = {0};
    return process_run(build->arena, command, &exit, &build->error) && judge(build, command, exit);
}

// Temporary files go to the scratch folder, even those of a tool that is killed.
static const char *temporary_setting(Build *build) {
    return arena_format(build->arena, "TMPDIR=%s", build->scratch);
}

static Command nvcc_command(Build *build, const Strings *arguments) {
    Command command = {0};
    WORDS_ADD(build->arena, &command.arguments, build->nvcc);
    words_extend(build->arena, &command.arguments, arguments);
    WORDS_ADD(build->arena, &command.environment, temporary_setting(build), NESTING_VARIABLE "=1");
    return command;
}

bool build_run_nvcc(Build *build, const Strings *arguments, Text *output) {
    Command command = nvcc_command(build, arguments);
    command.output = output;
    return run_command(build, &command);
}

bool build_plan(Build *build, const Strings *arguments, Plan *plan) {
    Strings words = {0};
    WORDS_ADD(build->arena, &words, "--dryrun");
    words_extend(build->arena, &words, arguments);
    Text text = {.arena = build->arena};
    Command command = nvcc_command(build, &words);
    command.errors = &text;
    bool accepted = run_command(build, &command);
    Error error;
    if (!plan_read(build->arena, text_string(&text), plan, &error))
        return fail(&build->error, "cannot read nvcc's plan: %s", error.message);
    plan_mend_for_wheels(build->arena, plan);
    return accepted;
}

static Command tool_command(Build *build, const Strings *words, bool is_users_program) {
    Command command = {.errors = build->holding ? &build->log : NULL};
    words_extend(build->arena, &command.arguments, words);
    words_extend(build->arena, &command.environment, &build->plan.environment);
    if (!is_users_program) WORDS_ADD(build->arena, &command.environment, temporary_setting(build));
    const char *folders = plan_variable(&build->plan, "PATH");
    const char *program =
        search_path(build->arena, folders ? folders : getenv("PATH"), words->items[0]);
    if (program) {
        command.arguments.items[0] = program;
        build_add_input(build, program);
    }
    return command;
}

bool build_ask(Build *build, const Strings *words, const char **answer) {
    Text text = {.arena = build->arena};
    Command command = tool_command(build, words, false);
    command.output = &text;
    if (!run_command(build, &command)) return false;
    *answer = arena_substring(build->arena, text_string(&text), strcspn(text_string(&text), "\n"));
    return true;
}

static bool may_translate(void) {
    static const char *const variables[] = {"LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *locale = getenv(variables[i]);
        if (locale && *locale && *locale != 'C' && !starts_with(locale, "en_US.")) return true;
    }
    return false;
}

const char *build_untranslated_messages(Build *build, const Step *step) {
    if (!may_translate()) return "";
    Text messages = {.arena = build->arena};
    Command command = tool_command(build, &step->words, false);
    WORDS_ADD(build->arena, &command.environment, "LC_ALL=C");
    command.errors = &messages;
    process_run(build->arena, &command, &(Exit){0}, &build->error);
    build_remove_output(step_output(step));
    return text_string(&messages);
}

// nvcc names the archiver by asking for it: "`gcc -print-prog-name=ar`".
static bool name_archiver(Build *build, const char **program) {
    static const char question[] = " -print-prog-name=ar`";
    if (**program != '`' || !ends_with(*program, question)) return true;
    size_t length = strlen(*program) - strlen(question) - 1;
    Strings words = {0};
    WORDS_ADD(build->arena, &words, arena_substring(build->arena, *program + 1, length),
              "-print-prog-name=ar");
    return build_ask(build, &words, program);
}

static void announce(Build *build, const Step *step) {
    if (!options_find(&build->options, OPTION_VERBOSE)) return;
    Text line = {.arena = build->arena};
    text_append(&line, "#$ ");
    words_print(&step->words, &line);
    build_say(build, "%s", step->line ? step->line : text_string(&line));
}

bool build_run(Build *build, const Step *step) {
    if (!name_archiver(build, &step->words.items[0])) return false;
    announce(build, step);
    const Steps *rest = &build->plan.rest;
    bool is_users_program = options_find(&build->options, OPTION_RUN) && rest->count > 0 &&
                            step == &rest->items[rest->count - 1];
    Command command = tool_command(build, &step->words, is_users_program);
    if (run_command(build, &command)) return true;
    if (!is_users_program) build_remove_output(step_output(step));
    return false;
}

bool build_try(Build *build, const Step *step) {
    bool was_holding = build->holding;
    size_t logged = build->log.length;
    build->holding = true;
    bool succeeded = build_run(build, step);
    build_rewind_log(build, logged);
    build->holding = was_holding;
    return succeeded;
}

bool build_run_all(Build *build, const Steps *steps) {
    VEC_EACH (step, steps) {
        if (!build_run(build, step)) return false;
    }
    return true;
}

// Messages come as if the steps had run in turn, up to the first that failed.
static bool run_batch(Build *build, const Step *steps, size_t count) {
    Command commands[PROCESS_MOST_TOGETHER] = {0};
    Text messages[PROCESS_MOST_TOGETHER];
    Exit exits[PROCESS_MOST_TOGETHER] = {0};
    for (size_t i = 0; i < count; i++) {
        messages[i] = (Text){.arena = build->arena};
        commands[i] = tool_command(build, &steps[i].words, false);
        commands[i].errors = &messages[i];
    }
    bool succeeded = process_run_together(build->arena, commands, count, exits, &build->error);
    for (size_t i = 0; i < count; i++) {
        if (succeeded) {
            announce(build, &steps[i]);
            build_say(build, "%s", text_string(&messages[i]));
            succeeded = judge(build, &commands[i], exits[i]);
        }
        if (!succeeded) build_remove_output(step_output(&steps[i]));
    }
    return succeeded;
}

size_t build_threads(const Build *build) {
    const char *value = options_value(&build->options, OPTION_THREADS);
    long threads = value ? strtol(value, NULL, 10) : 1;
    if (threads < 1) threads = sysconf(_SC_NPROCESSORS_ONLN);
    return threads < PROCESS_MOST_TOGETHER ? (size_t)threads : PROCESS_MOST_TOGETHER;
}

bool build_run_together(Build *build, const Steps *steps) {
    size_t threads = build_threads(build);
    for (size_t done = 0; done < steps->count; done += threads) {
        size_t left = steps->count - done;
        if (!run_batch(build, steps->items + done, left < threads ? left : threads)) return false;
    }
    return true;
}

bool build_run_words(Build *build, const char *const *words) {
    Step step = {.kind = STEP_OTHER};
    words_add(build->arena, &step.words, words);
    return build_run(build, &step);
}
