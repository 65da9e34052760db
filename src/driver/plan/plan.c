// Reads nvcc's plan. Its lines start with "#$ " and are settings, pseudo-steps or command lines.
#include "driver/plan/plan.h"

#include <string.h>

static const char MARK[] = "#$ ";
static const char DEPENDENCIES[] = "-- Filter Dependencies --";
static const char NAME_LETTERS[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";

static const char **find_setting(const Plan *plan, const char *name, size_t length) {
    VEC_EACH (entry, &plan->environment) {
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') return entry;
    }
    return NULL;
}

const char *plan_variable(const Plan *plan, const char *name) {
    const char **entry = find_setting(plan, name, strlen(name));
    return entry ? *entry + strlen(name) + 1 : NULL;
}

static void set_variable(Arena *arena, Plan *plan, const char *setting) {
    const char **entry = find_setting(plan, setting, strcspn(setting, "="));
    if (entry) *entry = setting;
    else VEC_PUSH(arena, &plan->environment, setting);
}

// nvcc names some programs like "$CICC_PATH/cicc". Every other dollar sign is the user's text.
static const char *expand_program(Arena *arena, const Plan *plan, const char *program) {
    if (*program != '$') return program;
    size_t length = strspn(program + 1, NAME_LETTERS);
    const char *value = plan_variable(plan, arena_substring(arena, program + 1, length));
    return value ? arena_format(arena, "%s%s", value, program + 1 + length) : program;
}

// nvcc states the language after the mode, which tells its -c and -E from the user's.
static bool has_mode(const Step *step, const char *mode) {
    for (size_t i = 2; i < step->words.count; i++)
        if (strcmp(step->words.items[i - 1], mode) == 0 && strcmp(step->words.items[i], "-x") == 0)
            return true;
    return false;
}

static StepKind classify(const Step *step) {
    static const struct {
        const char *program;
        StepKind kind;
    } tools[] = {{"cudafe++", STEP_FRONT_END},
                 {"cicc", STEP_CICC},
                 {"ptxas", STEP_PTXAS},
                 {"fatbinary", STEP_FATBINARY},
                 {"nvlink", STEP_NVLINK}};
    const char *program = basename(step->words.items[0]);
    // Tile code has a fat binary of its own, in which brood has no part.
    if (words_rest(&step->words, "--id-suffix=")) return STEP_OTHER;
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (strcmp(program, tools[i].program) == 0) return tools[i].kind;
    if (has_mode(step, "-E"))
        return words_rest(&step->words, "-D__CUDA_ARCH__=") ? STEP_PREPROCESS_DEVICE
                                                            : STEP_PREPROCESS_HOST;
    if (has_mode(step, "-c"))
        return words_rest(&step->words, "-DFATBINFILE=") ? STEP_LINK_STUB : STEP_COMPILE;
    return words_contain(&step->words, "-Wl,--start-group") ? STEP_HOST_LINK : STEP_OTHER;
}

static bool is_final(const Step *step) {
    return step->kind == STEP_HOST_LINK || step->kind == STEP_OTHER;
}

static void end_unit(Arena *arena, Plan *plan, Steps *open) {
    if (open->count > 0) VEC_PUSH(arena, &plan->units, *open);
    *open = (Steps){0};
}

// Puts each step in its part of the plan. A tool that we do not know, such as nvprune, stays in its
// place among the others.
static void place_steps(Arena *arena, const Steps *steps, Plan *plan) {
    size_t known = steps->count; // those before the last linking, archiving and running
    while (known > 0 && is_final(&steps->items[known - 1])) known--;
    Steps open = {0};
    bool is_linked = false;
    for (size_t i = 0; i < steps->count; i++) {
        Step step = steps->items[i];
        if (i >= known || is_linked) {
            VEC_PUSH(arena, &plan->rest, step);
        } else if (step.kind == STEP_NVLINK || plan->device_link.count > 0) {
            VEC_PUSH(arena, &plan->device_link, step);
            is_linked = step.kind == STEP_LINK_STUB;
        } else {
            VEC_PUSH(arena, &open, step);
            if (step.kind == STEP_COMPILE || step.kind == STEP_LINK_STUB)
                end_unit(arena, plan, &open);
        }
    }
    end_unit(arena, plan, &open); // as under -ptx or -E
}

// The file name is not quoted.
static Step dependencies_step(Arena *arena, const char *line) {
    Step step = {.kind = STEP_DEPENDENCIES};
    const char *rest = line + strlen(DEPENDENCIES);
    if (starts_with(rest, " > ")) WORDS_ADD(arena, &step.words, "-o", rest + strlen(" > "));
    return step;
}

bool plan_read(Arena *arena, const char *text, Plan *plan, Error *error) {
    *plan = (Plan){.settings.arena = arena, .messages.arena = arena};
    Steps steps = {0};
    while (*text) {
        size_t length = strcspn(text, "\n");
        const char *line = arena_substring(arena, text, length);
        const char *next = text + length + (text[length] == '\n');
        const char *body = starts_with(line, MARK) ? line + strlen(MARK) : NULL;
        if (!body) {
            text_format(&plan->messages, "%s\n", line);
        } else if (*body != '=' && body[strspn(body, NAME_LETTERS)] == '=') {
            set_variable(arena, plan, body);
            text_format(&plan->settings, "%s\n", line);
        } else if (starts_with(body, DEPENDENCIES)) {
            VEC_PUSH(arena, &steps, dependencies_step(arena, body));
        } else if (!starts_with(body, "rm ")) { // the scratch folder goes as a whole
            Step step = {0};
            next = text + strlen(MARK);
            if (!words_read_line(arena, SYNTAX_SHELL, &next, &step.words, error)) return false;
            if (step.words.count == 0) return fail(error, "it has an empty step");
            step.words.items[0] = expand_program(arena, plan, step.words.items[0]);
            step.line = arena_substring(arena, text, next - text);
            step.kind = classify(&step);
            VEC_PUSH(arena, &steps, step);
        }
        text = next;
    }
    place_steps(arena, &steps, plan);
    return true;
}

const Step *steps_find(const Steps *steps, StepKind kind) {
    VEC_EACH (step, steps) {
        if (step->kind == kind) return step;
    }
    return NULL;
}

const char *step_output(const Step *step) {
    return step->kind == STEP_FATBINARY ? words_rest(&step->words, "--create=")
                                        : words_after(&step->words, "-o");
}

const char *step_input(const Step *step) {
    const Strings *words = &step->words;
    for (size_t i = words->count; i-- > 1;)
        if (strcmp(words->items[i], "-o") == 0) return words->items[i - 1];
    return words->count > 0 ? words->items[words->count - 1] : "";
}

Step step_replace(Arena *arena, const Step *step, const char *prefix, const char *word) {
    Step copy = {.kind = step->kind};
    VEC_EACH (old, &step->words)
        VEC_PUSH(arena, &copy.words, starts_with(*old, prefix) ? word : *old);
    return copy;
}

Step step_redirect(Arena *arena, const Step *step, const char *path) {
    Step copy = {.kind = step->kind};
    const char *output = step_output(step);
    VEC_EACH (old, &step->words) VEC_PUSH(arena, &copy.words, *old == output ? path : *old);
    return copy;
}
