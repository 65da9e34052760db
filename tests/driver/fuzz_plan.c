// A libFuzzer target for what broodcc reads: nvcc's plan, preprocessed text, objects and
// containers. Built without libFuzzer, it replays the files that it is given.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "driver/link/object.h"
#include "driver/plan/plan.h"
#include "driver/plan/preprocessed.h"
#include "ptx/link/container.h"

// A step must read back as it is printed under -v.
static void check_steps(Arena *arena, const Steps *steps) {
    VEC_EACH (step, steps) {
        Text line = {.arena = arena};
        words_print(&step->words, &line);
        const char *cursor = text_string(&line);
        Strings again = {0};
        Error error;
        INVARIANT(words_read_line(arena, SYNTAX_SHELL, &cursor, &again, &error) && !*cursor);
        INVARIANT(again.count == step->words.count);
        for (size_t i = 0; i < again.count; i++)
            INVARIANT(strcmp(again.items[i], step->words.items[i]) == 0);
        INVARIANT(step_input(step));
        INVARIANT(step_redirect(arena, step, "elsewhere").words.count == again.count);
    }
}

static void read_as_text(Arena *arena, const char *text) {
    Plan plan;
    Error error;
    if (plan_read(arena, text, &plan, &error)) {
        VEC_EACH (unit, &plan.units) check_steps(arena, unit);
        check_steps(arena, &plan.device_link);
        check_steps(arena, &plan.rest);
    }
    preprocessed_includes(arena, text, &(Includes){0});
    preprocessed_sightings(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    Arena *arena = arena_create();
    // From malloc rather than the arena, so that a read past the end is seen.
    char *text = strndup((const char *)bytes, size);
    INVARIANT(text);
    read_as_text(arena, text);
    free(text);

    Object object = {.bytes = {(const char *)bytes, size}};
    Error error;
    object_section(&object, CONTAINER_SECTION);
    object_symbols(arena, &object);
    container_read(arena, bytes, size, &(ContainerEntries){0}, &error);
    arena_destroy(arena);
    return 0;
}

#ifndef WITH_LIBFUZZER
int main(int argc, char **argv) {
    Arena *arena = arena_create();
    for (int i = 1; i < argc; i++) {
        Text input = {.arena = arena};
        Error error;
        INVARIANT(file_read(argv[i], &input, &error));
        // Every prefix is an input too.
        for (size_t size = 0; size <= input.length; size += 1 + input.length / 256)
            LLVMFuzzerTestOneInput((const uint8_t *)text_string(&input), size);
    }
    arena_destroy(arena);
    return argc < 2;
}
#endif
