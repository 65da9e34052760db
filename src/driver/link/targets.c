// Matches virtual architectures to real ones, and merges the units' options for ptxas.
#include "driver/link/targets.h"

#include <stdlib.h>
#include <string.h>

#include "driver/plan/architecture.h"

static unsigned long number_of(const char *architecture) { return strtoul(architecture, NULL, 10); }

static char suffix_of(const char *architecture) {
    return architecture[strspn(architecture, "0123456789")];
}

bool architecture_accepts(const char *real, const char *virtual_architecture) {
    unsigned long have = number_of(real);
    unsigned long need = number_of(virtual_architecture);
    switch (suffix_of(virtual_architecture)) {
    case 'a': return strcmp(real, virtual_architecture) == 0;
    case 'f': return suffix_of(real) && have / 10 == need / 10 && have >= need;
    default: return have >= need;
    }
}

static int compare_architectures(const char *one, const char *other) {
    if (number_of(one) != number_of(other)) return number_of(one) < number_of(other) ? -1 : 1;
    return (suffix_of(one) != 0) + (suffix_of(one) == 'a') - (suffix_of(other) != 0) -
           (suffix_of(other) == 'a');
}

static int compare_targets(const void *one, const void *other) {
    return compare_architectures(((const Target *)one)->architecture,
                                 ((const Target *)other)->architecture);
}

static const ContainerEntry *best_entry(const Unit *unit, const char *real) {
    const ContainerEntry *best = NULL;
    VEC_EACH (entry, &unit->entries) {
        if (architecture_accepts(real, entry->architecture) &&
            (!best || compare_architectures(entry->architecture, best->architecture) > 0))
            best = entry;
    }
    return best;
}

static const char *raise_to_meet(const Unit *unit, const char *real) {
    if (best_entry(unit, real)) return real;
    const char *oldest = NULL;
    VEC_EACH (entry, &unit->entries) {
        if (compare_architectures(entry->architecture, real) > 0 &&
            (!oldest || compare_architectures(entry->architecture, oldest) < 0))
            oldest = entry->architecture;
    }
    return oldest ? oldest : real;
}

static Target make_target(Arena *arena, const Inputs *inputs, const char *architecture) {
    Target target = {.architecture = architecture};
    VEC_EACH (unit, &inputs->ours) {
        const ContainerEntry *entry = best_entry(unit, architecture);
        if (entry) VEC_PUSH(arena, &target.units, *entry);
    }
    return target;
}

static bool is_whole(const Target *target, const Inputs *inputs) {
    return target->units.count == inputs->ours.count;
}

static const char *at_least(const char *architecture, const char *oldest) {
    return compare_architectures(architecture, oldest) < 0 ? oldest : architecture;
}

static void sort_targets(Targets *targets) {
    if (targets->count > 1)
        qsort(targets->items, targets->count, sizeof *targets->items, compare_targets);
}

static Target choose_target(Arena *arena, const Inputs *inputs, const char *architecture,
                            bool may_lack_units) {
    const char *met = architecture;
    VEC_EACH (unit, &inputs->ours) {
        met = raise_to_meet(unit, met);
        // nvlink takes code for sm_90a as code for sm_90.
        const char *own = raise_to_meet(unit, architecture);
        if (number_of(own) == number_of(architecture)) architecture = own;
    }
    Target named = make_target(arena, inputs, architecture);
    if (may_lack_units && named.units.count > 0) return named;
    Target raised = make_target(arena, inputs, met);
    return is_whole(&raised, inputs) ? raised : (Target){0};
}

Targets targets_choose(Arena *arena, const Steps *steps, const Inputs *inputs, const char *oldest) {
    Targets targets = {0};
    Strings chosen = {0};
    VEC_EACH (step, steps) {
        const char *name = step->kind == STEP_NVLINK ? words_rest(&step->words, "--arch=") : NULL;
        if (!name || !strchr(name, '_')) continue;
        const char *architecture = at_least(strchr(name, '_') + 1, oldest);
        // Part of a program is of use only as machine code for a GPU that lowered code runs on.
        bool may_lack_units =
            starts_with(name, "sm_") && architecture_accepts(name + strlen("sm_"), OLDEST_LOWERED);
        Target target = choose_target(arena, inputs, architecture, may_lack_units);
        if (!target.architecture || words_contain(&chosen, target.architecture)) continue;
        VEC_PUSH(arena, &chosen, target.architecture);
        VEC_PUSH(arena, &targets, target);
    }
    sort_targets(&targets);
    return targets;
}

bool targets_lacks_unit(const Target *target, const Unit *unit) {
    return !best_entry(unit, target->architecture);
}

bool targets_have_same_units(const Target *one, const Target *other) {
    if (one->units.count != other->units.count) return false;
    for (size_t i = 0; i < one->units.count; i++)
        if (one->units.items[i].ptx != other->units.items[i].ptx) return false;
    return true;
}

// One for each architecture that some unit was compiled for, and that all can serve.
static Targets possible_targets(Arena *arena, const Inputs *inputs, const char *oldest) {
    Targets targets = {0};
    Strings seen = {0};
    VEC_EACH (unit, &inputs->ours) {
        VEC_EACH (entry, &unit->entries) {
            const char *architecture = at_least(entry->architecture, oldest);
            if (words_contain(&seen, architecture)) continue;
            VEC_PUSH(arena, &seen, architecture);
            Target target = make_target(arena, inputs, architecture);
            if (is_whole(&target, inputs)) VEC_PUSH(arena, &targets, target);
        }
    }
    sort_targets(&targets);
    return targets;
}

// Machine code runs on the later GPUs of its generation too.
static bool shares_gpus(const Target *one, const Target *other) {
    return number_of(one->architecture) / 10 == number_of(other->architecture) / 10;
}

void targets_add_implied(Arena *arena, const Inputs *inputs, const char *oldest, Targets *targets) {
    Targets possible = possible_targets(arena, inputs, oldest);
    VEC_EACH (implied, &possible) {
        bool is_new = true;
        VEC_EACH (target, targets) {
            is_new &= !targets_have_same_units(target, implied);
            implied->is_ptx_only |=
                !target->is_implied && is_whole(target, inputs) && shares_gpus(target, implied);
        }
        implied->is_implied = true;
        if (is_new) VEC_PUSH(arena, targets, *implied);
    }
}

bool targets_is_for_ptxas_alone(const char *option) {
    return strcmp(option, "--warning-as-error") == 0 || strcmp(option, "-w") == 0 ||
           starts_with(option, "-sanitize=");
}

// If the word at `*index` starts a register limit, returns it and moves to its last word. Else 0.
static unsigned long read_register_limit(const Strings *options, size_t *index) {
    const char *word = options->items[*index];
    if (!starts_with(word + strspn(word, "-"), "maxrregcount")) return 0;
    if (strchr(word, '=')) return number_of(strchr(word, '=') + 1);
    return *index + 1 < options->count ? number_of(options->items[++*index]) : 0;
}

// A kernel may count on its file's limit to fit its block, so the lowest limit holds for all.
uint32_t targets_register_limit(const Target *target) {
    unsigned long lowest = 0;
    VEC_EACH (unit, &target->units) {
        for (size_t i = 0; i < unit->ptxas_options.count; i++) {
            unsigned long limit = read_register_limit(&unit->ptxas_options, &i);
            if (limit && (!lowest || limit < lowest)) lowest = limit;
        }
    }
    return (uint32_t)lowest;
}

// Warnings of spills and the like have had their say on each unit, and the scheduler's are not the
// user's to mend.
static bool is_for_units_alone(const char *option) {
    return strcmp(option, "--compile-only") == 0 || starts_with(option, "-warn-") ||
           starts_with(option, "--warn-on-");
}

Strings targets_ptxas_options(Arena *arena, const Target *target, const ContainerEntry *model) {
    VEC_EACH (unit, &target->units) {
        // Debug sections need -g.
        if (words_contain(&unit->ptxas_options, "-g") &&
            !words_contain(&model->ptxas_options, "-g"))
            model = unit;
    }
    Strings options = {0};
    for (size_t i = 0; i < model->ptxas_options.count; i++) {
        const char *word = model->ptxas_options.items[i];
        if (!read_register_limit(&model->ptxas_options, &i) && !is_for_units_alone(word))
            VEC_PUSH(arena, &options, word);
    }
    uint32_t limit = targets_register_limit(target);
    if (limit) VEC_PUSH(arena, &options, arena_format(arena, "-maxrregcount=%u", limit));
    static const char *const for_relocatable[] = {
        "pic=", "position-independent-code=", "func-maxrregcount=", "device-function-maxrregcount=",
        NULL};
    return target->is_relocatable ? options : words_without(arena, &options, for_relocatable);
}
