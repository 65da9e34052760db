// Picks the options that broodcc acts on out of nvcc's command line. The rest pass untouched.
#include "driver/plan/options.h"

#include <string.h>

#include "base/file.h"

typedef enum Shape {
    FLAG,
    VALUE,  // `-name value` or `-name=value`
    JOINED, // those, or `-namevalue`
} Shape;

typedef struct Row {
    const char *short_name, *long_name;
    Shape shape;
    OptionId id;
} Row;

// An OPTION_OTHER row is here because its value may look like an option. Joined rows come last.
static const Row ROWS[] = {
    {"-arch", "--gpu-architecture", VALUE, OPTION_ARCH},
    {"-code", "--gpu-code", VALUE, OPTION_CODE},
    {"-gencode", "--generate-code", VALUE, OPTION_GENCODE},
    {"-ccbin", "--compiler-bindir", VALUE, OPTION_HOST_COMPILER},
    {"-allow-unsupported-compiler", "--allow-unsupported-compiler", FLAG, OPTION_HOST_COMPILER},
    {"-target-dir", "--target-directory", VALUE, OPTION_HOST_COMPILER},
    {"-G", "--device-debug", FLAG, OPTION_DEVICE_LINK},
    {"-Wno-deprecated-gpu-targets", "--Wno-deprecated-gpu-targets", FLAG, OPTION_DEVICE_LINK},
    {"-Xnvlink", "--nvlink-options", VALUE, OPTION_DEVICE_LINK},
    {"-Xfatbin", "--fatbin-options", VALUE, OPTION_DEVICE_LINK},
    {"-compress-mode", "--compress-mode", VALUE, OPTION_DEVICE_LINK},
    {"-no-compress", "--no-compress", FLAG, OPTION_DEVICE_LINK},
    {"-o", "--output-file", VALUE, OPTION_OUTPUT},
    {"-odir", "--output-directory", VALUE, OPTION_OUTPUT_DIRECTORY},
    {"-MT", "--dependency-target-name", VALUE, OPTION_DEPENDENCY_TARGET},
    {"-MP", "--generate-dependency-targets", FLAG, OPTION_PHONY_TARGETS},
    {"-MMD", "--generate-nonsystem-dependencies-with-compile", FLAG, OPTION_USER_DEPENDENCIES},
    {"-M", "--generate-dependencies", FLAG, OPTION_ONLY_DEPENDENCIES},
    {"-MM", "--generate-nonsystem-dependencies", FLAG, OPTION_ONLY_USER_DEPENDENCIES},
    {"-v", "--verbose", FLAG, OPTION_VERBOSE},
    {"-keep", "--keep", FLAG, OPTION_KEEP},
    {"-save-temps", "--save-temps", FLAG, OPTION_KEEP},
    {"-run", "--run", FLAG, OPTION_RUN},
    {"-dryrun", "--dryrun", FLAG, OPTION_DRY_RUN},
    {"-clean", "--clean-targets", FLAG, OPTION_CLEAN},
    {"-h", "--help", FLAG, OPTION_HELP},
    {"-V", "--version", FLAG, OPTION_VERSION},
    {"-optf", "--options-file", VALUE, OPTION_FILE},
    {"-", "-", FLAG, OPTION_STANDARD_INPUT},
    {"-ewp", "--extensible-whole-program", FLAG, OPTION_WHOLE_PROGRAM},
    {"-res-usage", "--resource-usage", FLAG, OPTION_RESOURCE_USAGE},
    {"-t", "--threads", VALUE, OPTION_THREADS},
    {"-objtemp", "--objdir-as-tempdir", FLAG, OPTION_IGNORED},
    {"-jobserver", "--jobserver", FLAG, OPTION_IGNORED},
    {"-Xcompiler", "--compiler-options", VALUE, OPTION_OTHER},
    {"-Xlinker", "--linker-options", VALUE, OPTION_OTHER},
    {"-Xarchive", "--archive-options", VALUE, OPTION_OTHER},
    {"-Xptxas", "--ptxas-options", VALUE, OPTION_OTHER},
    {"-Xcudafe", "--cudafe-options", VALUE, OPTION_OTHER},
    {"-Xcicc", "--cicc-options", VALUE, OPTION_OTHER},
    {"-MF", "--dependency-output", VALUE, OPTION_OTHER},
    {"-run-args", "--run-args", VALUE, OPTION_OTHER},
    {"-L", "--library-path", JOINED, OPTION_DEVICE_LINK},
    {"-l", "--library", JOINED, OPTION_LIBRARY},
};

enum { MAX_FILE_NESTING = 16 };

static bool matches(const Row *row, const char *word, const char **value) {
    const char *names[] = {row->short_name, row->long_name};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!starts_with(word, names[i])) continue;
        const char *rest = word + strlen(names[i]);
        if (!*rest) return true;
        bool joined = i == 0 && (row->shape == JOINED ||
                                 (row->id == OPTION_THREADS && *rest >= '0' && *rest <= '9'));
        if (row->shape == FLAG || (*rest != '=' && !joined)) continue;
        *value = rest + (*rest == '=');
        return true;
    }
    return false;
}

// Reads the option at `*index` and moves past it.
static Option read_option(Arena *arena, const Strings *words, size_t *index) {
    const char *word = words->items[(*index)++];
    Option option = {.id = starts_with(word, "--brood-") ? OPTION_BROOD : OPTION_OTHER};
    VEC_PUSH(arena, &option.words, word);
    for (const Row *row = ROWS; row < ROWS + COUNT_OF(ROWS); row++) {
        if (!matches(row, word, &option.value)) continue;
        if (row->shape != FLAG && !option.value) {
            if (*index == words->count) break; // nvcc will say that the value is missing
            option.value = words->items[(*index)++];
            VEC_PUSH(arena, &option.words, option.value);
        }
        option.id = row->id;
        break;
    }
    return option;
}

static bool read_own_option(Arena *arena, const Option *option, Options *options, Error *error) {
    const char *word = option->words.items[0];
    const char *pass = words_rest(&option->words, "--brood-dump-after=");
    const char *inputs = words_rest(&option->words, "--brood-inputs=");
    const char *disabled = words_rest(&option->words, "--brood-disable=");
    const char *manifest = words_rest(&option->words, "--brood-manifest=");
    if (strcmp(word, "--brood-strict") == 0) options->strict = true;
    else if (strcmp(word, "--brood-trace") == 0) options->traces = true;
    else if (strcmp(word, "--brood-constant-textures") == 0) options->constant_textures = true;
    else if (strcmp(word, "--brood-aliases") == 0) options->aliases = ALIASES_ALWAYS;
    else if (strcmp(word, "--brood-no-aliases") == 0) options->aliases = ALIASES_NEVER;
    else if (strcmp(word, "--brood-cpu") == 0) options->device = DEVICE_CPU;
    else if (strcmp(word, "--brood-cpu=lowered") == 0) options->device = DEVICE_CPU;
    else if (strcmp(word, "--brood-cpu=original") == 0) options->device = DEVICE_CPU_ORIGINAL;
    else if (strcmp(word, "--brood-checked") == 0) options->checks = true;
    else if (strcmp(word, "--brood-jit") == 0) options->is_for_jit = true;
    else if (manifest && *manifest) options->manifest_file = manifest;
    else if (disabled && *disabled)
        options->disabled = options->disabled
                                ? arena_format(arena, "%s,%s", options->disabled, disabled)
                                : disabled;
    else if (pass && *pass) options->dump_after = pass;
    else if (inputs && *inputs) options->inputs_file = inputs;
    else return fail(error, "unknown option '%s'; broodcc --help lists brood's options", word);
    return true;
}

static bool read_words(Arena *arena, const Strings *words, int depth, Options *options,
                       Error *error);

static bool read_file(Arena *arena, const char *path, int depth, Options *options, Error *error) {
    if (depth == MAX_FILE_NESTING) return fail(error, "the options file %s includes itself", path);
    Text text = {.arena = arena};
    if (!file_read(path, &text, error)) return false;
    VEC_PUSH(arena, &options->files, path);
    Strings words = {0};
    for (const char *at = text_string(&text); *at;)
        if (!words_read_line(arena, SYNTAX_OPTIONS_FILE, &at, &words, error)) return false;
    return read_words(arena, &words, depth + 1, options, error);
}

static bool read_words(Arena *arena, const Strings *words, int depth, Options *options,
                       Error *error) {
    for (size_t index = 0; index < words->count;) {
        Option option = read_option(arena, words, &index);
        VEC_PUSH(arena, &options->all, option);
        if (option.id == OPTION_BROOD && !read_own_option(arena, &option, options, error))
            return false;
        if (option.id != OPTION_FILE) continue;
        Strings paths = words_split(arena, option.value, ",");
        VEC_EACH (path, &paths) {
            if (!read_file(arena, *path, depth, options, error)) return false;
        }
    }
    return true;
}

static bool is_withheld(OptionId id) {
    return id == OPTION_BROOD || id == OPTION_THREADS || id == OPTION_IGNORED;
}

void options_update(Arena *arena, Options *options) {
    options->words = (Strings){0};
    VEC_EACH (option, &options->all) {
        if (!is_withheld(option->id) && option->id != OPTION_FILE)
            words_extend(arena, &options->words, &option->words);
    }
}

bool options_read(Arena *arena, const Strings *arguments, Options *options, Error *error) {
    *options = (Options){0};
    if (!read_words(arena, arguments, 0, options, error)) return false;

    // Options files stay files unless one holds something that nvcc must not see.
    size_t withheld_in_files = 0;
    VEC_EACH (option, &options->all) withheld_in_files += is_withheld(option->id);
    for (size_t index = 0; index < arguments->count;) {
        Option option = read_option(arena, arguments, &index);
        if (is_withheld(option.id)) withheld_in_files--;
        else words_extend(arena, &options->words, &option.words);
    }
    if (withheld_in_files > 0) options_update(arena, options);
    return true;
}

const Option *options_find(const Options *options, OptionId id) {
    for (size_t i = options->all.count; i-- > 0;)
        if (options->all.items[i].id == id) return &options->all.items[i];
    return NULL;
}

const char *options_value(const Options *options, OptionId id) {
    const Option *option = options_find(options, id);
    return option ? option->value : NULL;
}

Option option_make(Arena *arena, OptionId id, const char *name, const char *value) {
    Option option = {.id = id, .value = value};
    WORDS_ADD(arena, &option.words, name, value);
    return option;
}
