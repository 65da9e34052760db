// Opens the files of an nvlink step, and finds their units of device code.
#include "driver/link/inputs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Each unit leaves its id in this section. A device link leaves "def " and the id of each it took.
#define MODULE_ID_SECTION "__nv_module_id"
#define CLAIMED "def "

static bool open_once(Build *build, const char *path, Map *opened, Inputs *inputs) {
    char *real = realpath(path, NULL);
    if (!real) return true; // nvlink or the host linker will say so
    const char *key = arena_string(build->arena, real);
    free(real);
    if (map_get(opened, key)) return true;
    map_put(build->arena, opened, key, inputs);
    build_add_input(build, path);
    return objects_open(build->arena, path, &inputs->objects, &build->error);
}

const char *inputs_find_library(Arena *arena, const Strings *words, const char *name) {
    VEC_EACH (word, words) {
        if (!starts_with(*word, "-L")) continue;
        const char *path = *name == ':' ? arena_format(arena, "%s/%s", *word + 2, name + 1)
                                        : arena_format(arena, "%s/lib%s.a", *word + 2, name);
        if (access(path, R_OK) == 0) return path;
    }
    return NULL;
}

// Whether the next word is no input, though a file may have that name.
static bool takes_a_name(const char *word) {
    static const char *const options[] = {"--host-ccbin", "-time", "--time", "-optf",
                                          "--options-file"};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (strcmp(word, options[i]) == 0) return true;
    return false;
}

static bool open_files(Build *build, const Strings *words, Inputs *inputs) {
    Arena *arena = build->arena;
    Map opened = {0};
    WORDS_ADD(arena, &inputs->options, words->items[0]);
    inputs->device_runtime = inputs_find_library(arena, words, "cudadevrt");
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        bool is_library = starts_with(word, "-l") && strcmp(word, "-lto") != 0;
        const char *path = is_library ? inputs_find_library(arena, words, word + 2) : word;
        if (strcmp(word, "-o") == 0) {
            i++;
        } else if (takes_a_name(word) && i + 1 < words->count) {
            WORDS_ADD(arena, &inputs->options, word, words->items[++i]);
        } else if (is_library || (*word != '-' && access(word, F_OK) == 0)) {
            if (path && strcmp(basename(path), "libcudadevrt.a") == 0)
                inputs->device_runtime = path;
            else if (path && !open_once(build, path, &opened, inputs)) return false;
        } else if (!starts_with(word, "--arch=") &&
                   !starts_with(word, "--register-link-binaries=")) {
            WORDS_ADD(arena, &inputs->options, word);
        }
    }
    return true;
}

static bool add_units(Build *build, const Object *object, Map *taken, Inputs *inputs) {
    Arena *arena = build->arena;
    ContainerEntries entries = {0};
    Bytes section = object_section(object, CONTAINER_SECTION);
    Error error;
    if (!container_read(arena, section.start, section.size, &entries, &error))
        return fail(&build->error, "%s: %s", object->name, error.message);

    Strings ids = object_strings(arena, object, MODULE_ID_SECTION);
    VEC_EACH (id, &ids) {
        if (starts_with(*id, CLAIMED) || map_get(taken, *id)) continue;
        map_put(arena, taken, *id, inputs);
        Unit unit = {.module_id = *id, .object = object};
        VEC_EACH (entry, &entries) {
            if (entry->kind == CONTAINER_UNIT && strcmp(entry->module_id, *id) == 0)
                VEC_PUSH(arena, &unit.entries, *entry);
        }
        if (unit.entries.count > 0) VEC_PUSH(arena, &inputs->ours, unit);
        else VEC_PUSH(arena, &inputs->foreign, unit);
    }
    return true;
}

bool inputs_collect(Build *build, const Step *nvlink, Inputs *inputs) {
    *inputs = (Inputs){0};
    if (!open_files(build, &nvlink->words, inputs)) return false;
    Map taken = {0};
    VEC_EACH (object, &inputs->objects) {
        Strings ids = object_strings(build->arena, object, MODULE_ID_SECTION);
        VEC_EACH (id, &ids) {
            if (starts_with(*id, CLAIMED))
                map_put(build->arena, &taken, *id + strlen(CLAIMED), inputs);
        }
    }
    VEC_EACH (object, &inputs->objects) {
        if (!add_units(build, object, &taken, inputs)) return false;
    }
    return true;
}
