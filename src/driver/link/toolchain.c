// brood comes with host code for its own processor. For another, it compiles that code again.
#include "driver/link/toolchain.h"

#include <glob.h>
#include <string.h>

#include "driver/link/object.h"

#define HOST_RUNTIME "lib/brood/host.o"

Strings toolchain_options(Arena *arena, const Step *compile) {
    static const char *const names[] = {"--sysroot",       "-isysroot", "--target", "-target",
                                        "--gcc-toolchain", "-B",        "-mabi"};
    Strings options = {0};
    const Strings *words = &compile->words;
    for (size_t at = 1; at < words->count; at++) {
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            if (!starts_with(words->items[at], names[i])) continue;
            VEC_PUSH(arena, &options, words->items[at]);
            if (strcmp(words->items[at], names[i]) == 0 && at + 1 < words->count)
                VEC_PUSH(arena, &options, words->items[++at]);
            break;
        }
    }
    return options;
}

static Strings compiler_words(Arena *arena, const Step *compile) {
    Strings words = {0};
    Strings options = toolchain_options(arena, compile);
    WORDS_ADD(arena, &words, compile->words.items[0]);
    words_extend(arena, &words, &options);
    return words;
}

static bool start_step(Build *build, const Step *compile, const char *tool, Step *step) {
    Strings question = compiler_words(build->arena, compile);
    WORDS_ADD(build->arena, &question, arena_format(build->arena, "-print-prog-name=%s", tool));
    const char *path = NULL;
    if (!build_ask(build, &question, &path)) return false;
    *step = (Step){.kind = STEP_OTHER};
    WORDS_ADD(build->arena, &step->words, *path ? path : tool);
    return true;
}

bool toolchain_edit(Build *build, const Step *compile, const Strings *edits, const char *input,
                    const char *output) {
    Step step;
    if (!start_step(build, compile, "objcopy", &step)) return false;
    words_extend(build->arena, &step.words, edits);
    // clang lists symbols there by their numbers, which objcopy and ld change.
    WORDS_ADD(build->arena, &step.words, "--remove-section=.llvm_addrsig", "--", input, output);
    if (build_run(build, &step)) return true;
    build_remove_output(output);
    return false;
}

// Before glibc 2.34 these have libraries of their own, which nobody names beside a shared CUDA
// runtime. That runtime loads them, so a weak reference finds them.
static bool is_outside_old_libc(const char *name) {
    return starts_with(name, "pthread_") || starts_with(name, "sem_") ||
           strcmp(name, "dlsym") == 0 || strcmp(name, "dlopen") == 0 ||
           strcmp(name, "dlclose") == 0 || strcmp(name, "dlerror") == 0 ||
           strcmp(name, "dladdr") == 0;
}

static bool list_outside_old_libc(Build *build, const char *path, Strings *names) {
    Objects objects = {0};
    if (!objects_open(build->arena, path, &objects, &build->error)) return false;
    Symbols symbols = object_symbols(build->arena, &objects.items[0]);
    VEC_EACH (symbol, &symbols) {
        if (!symbol->is_defined && is_outside_old_libc(symbol->name))
            VEC_PUSH(build->arena, names, symbol->name);
    }
    return true;
}

bool toolchain_join(Build *build, const Step *compile, const char *object, const Strings *additions,
                    const Strings *edits, const char *output) {
    Arena *arena = build->arena;
    const char *joined = build_scratch_file(build, "joined.o");
    Step join;
    if (!start_step(build, compile, "ld", &join)) return false;
    WORDS_ADD(arena, &join.words, "-r", "-o", joined, object);
    words_extend(arena, &join.words, additions);

    Strings before = {0};
    Strings after = {0};
    if (!build_run(build, &join) || !list_outside_old_libc(build, object, &before) ||
        !list_outside_old_libc(build, joined, &after))
        return false;
    Strings all = {0};
    words_extend(arena, &all, edits);
    VEC_EACH (name, &after) {
        if (!words_contain(&before, *name)) WORDS_ADD(arena, &all, "--weaken-symbol", *name);
    }
    return toolchain_edit(build, compile, &all, joined, output);
}

bool toolchain_is_native(Build *build, const Step *compile, bool *is_native) {
    Objects objects = {0};
    if (!objects_open(build->arena, build_own_file(build, HOST_RUNTIME), &objects, &build->error) ||
        !objects_open(build->arena, step_output(compile), &objects, &build->error))
        return false;
    *is_native = object_machine(&objects.items[0]) == object_machine(&objects.items[1]);
    return true;
}

bool toolchain_compile(Build *build, const Step *compile, const Strings *sources,
                       const char **object) {
    Arena *arena = build->arena;
    *object = build_scratch_file(build, "brood.o");
    Step step = {.kind = STEP_OTHER, .words = compiler_words(arena, compile)};
    WORDS_ADD(arena, &step.words, "-std=c11", "-D_GNU_SOURCE", "-O2", "-fPIC", "-w", "-r",
              "-nostdlib", "-I", arena_format(arena, "%s/lib/brood/src", build->prefix), "-isystem",
              build_toolkit_header(build, ""), "-o", *object);
    VEC_EACH (source, sources) WORDS_ADD(arena, &step.words, "-x", "c", *source);
    return build_run(build, &step);
}

// glob() has to take the installation's path as it is.
static const char *escape_pattern(Arena *arena, const char *path) {
    Text pattern = {.arena = arena};
    for (; *path; path++) text_format(&pattern, "%s%c", strchr("*?[\\", *path) ? "\\" : "", *path);
    return text_string(&pattern);
}

bool toolchain_host_runtime(Build *build, const Step *compile, const char **runtime) {
    Arena *arena = build->arena;
    bool is_native = false;
    if (!toolchain_is_native(build, compile, &is_native)) return false;
    *runtime = build_own_file(build, HOST_RUNTIME);
    if (is_native) return true;

    const char *folder = arena_format(arena, "%s/lib/brood/src/runtime/host", build->prefix);
    glob_t found;
    if (glob(arena_format(arena, "%s/{*,*/*}.c", escape_pattern(arena, folder)), GLOB_BRACE, NULL,
             &found) != 0)
        return fail(&build->error, "cannot build for another processor without %s", folder);
    Strings sources = {0};
    for (size_t i = 0; i < found.gl_pathc; i++)
        VEC_PUSH(arena, &sources, arena_string(arena, found.gl_pathv[i]));
    globfree(&found);
    return toolchain_compile(build, compile, &sources, runtime);
}
