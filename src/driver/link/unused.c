// nvcc lists what a file's host code names in sections of its object, as patterns with stars.
#include "driver/link/unused.h"

#include <fnmatch.h>

enum { CONSTANT_BANK_SIZE = 64 << 10 };

static void add_names(Arena *arena, const Object *object, const char *section, Strings *names) {
    Strings more = object_strings(arena, object, section);
    words_extend(arena, names, &more);
}

// An object without the lists, as from the host compiler, could name any kernel.
Strings unused_host_names(Arena *arena, const Inputs *inputs) {
    Strings names = {0};
    if (inputs->foreign.count > 0 || words_contain(&inputs->options, "-ignore-host-info") ||
        words_contain(&inputs->options, "--ignore-host-info"))
        return names;
    VEC_EACH (object, &inputs->objects) {
        if (object_section(object, ".nvHRKE").size == 0) return (Strings){0};
        add_names(arena, object, ".nvHRKE", &names);
        add_names(arena, object, ".nvHRKI", &names);
    }
    if (names.count == 0) return names; // as in a library for the driver's API
    VEC_EACH (object, &inputs->objects) {
        add_names(arena, object, ".nvHRCE", &names);
        add_names(arena, object, ".nvHRCI", &names);
    }
    return names;
}

typedef struct Reach {
    Arena *arena;
    Map used; // functions and variables
    VEC(PtxFunction *) unread;
} Reach;

static bool is_used(const Reach *reach, const void *symbol) {
    return map_get_pointer(&reach->used, symbol);
}

static void use_function(Reach *reach, PtxFunction *function) {
    for (; function && !is_used(reach, function); function = function->alias) {
        map_put_pointer(reach->arena, &reach->used, function, function);
        VEC_PUSH(reach->arena, &reach->unread, function);
    }
}

static void use_operand(PtxOperand *leaf, unsigned access, void *context) {
    (void)access;
    Reach *reach = context;
    if (leaf->kind == PTX_FUNCTION) use_function(reach, leaf->function);
    if (leaf->kind == PTX_VARIABLE)
        map_put_pointer(reach->arena, &reach->used, leaf->variable, leaf->variable);
    if (leaf->kind == PTX_LABEL)
        VEC_EACH (callee, &leaf->label->callees) use_function(reach, *callee);
}

static void use_initialisers(Reach *reach, const PtxVariables *variables) {
    VEC_EACH (variable, variables)
        VEC_EACH (relocation, &(*variable)->relocations)
            use_operand(&relocation->target, PTX_READ, reach);
}

static bool is_named(const Strings *patterns, const char *name) {
    VEC_EACH (pattern, patterns) {
        if (fnmatch(*pattern, name, 0) == 0) return true;
    }
    return false;
}

static Reach find_used(const PtxModule *program, const Strings *host_names) {
    Reach reach = {.arena = program->arena};
    use_initialisers(&reach, &program->variables);
    VEC_EACH (function, &program->functions) {
        if ((*function)->is_kernel && is_named(host_names, (*function)->name))
            use_function(&reach, *function);
    }
    while (reach.unread.count > 0) {
        PtxFunction *function = reach.unread.items[--reach.unread.count];
        use_initialisers(&reach, &function->variables);
        PTX_EACH (inst, function) ptx_visit_operands(inst, use_operand, &reach);
    }
    return reach;
}

static bool has_too_many_constants(const PtxModule *program) {
    uint64_t size = 0;
    VEC_EACH (variable, &program->variables) {
        if ((*variable)->space == PTX_CONST) size += (*variable)->size;
    }
    return size > CONSTANT_BANK_SIZE;
}

void unused_remove(PtxModule *program, const Strings *host_names) {
    if (host_names->count == 0 || program->debug) return;
    Reach reach = find_used(program, host_names);
    for (size_t i = program->functions.count; i-- > 0;) {
        PtxFunction *function = program->functions.items[i];
        if (!is_used(&reach, function)) ptx_remove_function(program, function);
    }
    if (!has_too_many_constants(program)) return;
    for (size_t i = program->variables.count; i-- > 0;) {
        PtxVariable *variable = program->variables.items[i];
        if (variable->space == PTX_CONST && !is_used(&reach, variable) &&
            !is_named(host_names, variable->name))
            ptx_remove_variable(program, variable);
    }
}
