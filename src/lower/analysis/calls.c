// The call graph, and the names of the device runtime.
#include "lower/analysis/calls.h"

#include <string.h>

#include "lower/analysis/allowed.h"
#include "ptx/analysis/flow.h"

static const RuntimeRow ROWS[] = {
#define RUNTIME_CALL(id, name, handling, stream) [CALL_##id] = {name, HANDLING_##handling, stream},
#include "lower/analysis/runtime_calls.def"
#undef RUNTIME_CALL
};

const RuntimeRow *runtime_row(RuntimeCall call) { return &ROWS[call]; }

RuntimeCall runtime_call_of(const PtxFunction *function) {
    if (!function || function->is_defined || function->is_kernel) return CALL_NONE;
    const char *name = function->name;
    if (!strcmp(name, BROOD_WAIT_SYMBOL) || !strcmp(name, "cudaDeviceSynchronize") ||
        !strcmp(name, "__cudaDeviceSynchronizeDeprecationAvoidance"))
        return CALL_WAIT;
    if (!strcmp(name, BROOD_PASS_SYMBOL)) return CALL_PASS;
    if (starts_with(name, "__cudaCDP2")) name += strlen("__cudaCDP2");
    else if (starts_with(name, "cuda")) name += strlen("cuda");
    else return CALL_NONE;
    size_t length = strlen(name) - (ends_with(name, "_ptsz") ? strlen("_ptsz") : 0);
    for (RuntimeCall call = CALL_OPEN; call < COUNT_OF(ROWS); call++)
        if (strlen(ROWS[call].name) == length && !strncmp(ROWS[call].name, name, length))
            return call;
    return CALL_UNKNOWN;
}

PtxFunction *scheduler_function(Program *program, const char *prefix, RuntimeCall call) {
    return ptx_find_function(program->module,
                             arena_format(program->arena, "%s%s", prefix, ROWS[call].name));
}

PtxFunction *runtime_body(Program *program, const PtxFunction *function) {
    RuntimeCall call = runtime_call_of(function);
    Handling handling = ROWS[call].handling;
    if (handling != HANDLING_LIBRARY && handling != HANDLING_QUERY) return NULL;
    return scheduler_function(program, handling == HANDLING_QUERY ? "brood_query_" : "brood_lib_",
                              call);
}

bool is_assertion(const PtxFunction *function) {
    return function && !strcmp(function->name, "__assertfail");
}

bool is_harmless_extern(const PtxFunction *function) {
    const char *name = function->name;
    return !strcmp(name, "vprintf") || !strcmp(name, "malloc") || !strcmp(name, "free") ||
           is_assertion(function) || ROWS[runtime_call_of(function)].handling == HANDLING_STAYS ||
           starts_with(name, "__cuda_syscall_") || starts_with(name, "__nv_aligned_device_malloc");
}

bool is_synchronising_read(const PtxInst *inst) {
    static const char *const modifiers[] = {"volatile", "relaxed", "acquire", "cv", "cg"};
    for (size_t i = 0; inst->op == PTX_OP_LD && i < COUNT_OF(modifiers); i++)
        if (ptx_has_modifier(inst, modifiers[i])) return true;
    return inst->op == PTX_OP_ATOM;
}

static void note_address(Program *program, PtxFunction *function) {
    VEC_EACH (known, &program->addressed)
        if (*known == function) return;
    VEC_PUSH(program->arena, &program->addressed, function);
}

static void note_operand_address(PtxOperand *leaf, unsigned access, void *context) {
    (void)access;
    if (leaf->kind == PTX_FUNCTION) note_address(context, leaf->function);
}

void find_addressed_functions(Program *program) {
    VEC_EACH (variable, &program->module->variables)
        VEC_EACH (relocation, &(*variable)->relocations)
            note_operand_address(&relocation->target, PTX_READ, program);
    VEC_EACH (function, &program->originals) {
        PTX_EACH (inst, *function)
            if (inst->op != PTX_OP_CALL) ptx_visit_operands(inst, note_operand_address, program);
    }
}

// The last parameter of a variadic function has no size.
static bool fit_together(const PtxVariables *formals, const PtxOperand *actuals) {
    if (formals->count != actuals->count) return false;
    for (uint32_t i = 0; i < actuals->count; i++)
        if (actuals->items[i].kind != PTX_VARIABLE ||
            (formals->items[i]->size &&
             actuals->items[i].variable->size != formals->items[i]->size))
            return false;
    return true;
}

Functions possible_callees(Program *program, const PtxInst *call) {
    Functions callees = {0};
    VEC_EACH (function, &program->addressed)
        if (!(*function)->is_kernel && fit_together(&(*function)->results, &call->operands[0]) &&
            fit_together(&(*function)->parameters, &call->operands[2]))
            VEC_PUSH(program->arena, &callees, *function);
    return callees;
}

typedef struct Walk {
    Program *program;
    Summary *summary;
    VEC(Summary *) open;
} Walk;

static void summarise_operand(PtxOperand *leaf, unsigned access, void *context) {
    (void)access;
    Walk *walk = context;
    if (leaf->kind == PTX_SPECIAL)
        walk->summary->is_bound |= special_rule(leaf->name) != SPECIAL_SAME || names_lane(leaf);
    if (leaf->kind == PTX_VARIABLE) walk->summary->is_bound |= leaf->variable->space == PTX_SHARED;
    if (leaf->kind == PTX_FUNCTION && leaf->function->is_kernel)
        walk->summary->is_bound = walk->summary->starts_graph = true;
}

static void summarise_callee(Program *program, Summary *summary, PtxFunction *callee) {
    if (callee->alias) callee = callee->alias;
    PtxFunction *body = callee->is_defined ? callee : runtime_body(program, callee);
    if (body) VEC_PUSH(program->arena, &summary->callees, body);
    summary->is_bound |= is_assertion(callee);
    if (callee->is_defined || is_harmless_extern(callee)) return;
    RuntimeCall call = runtime_call_of(callee);
    summary->is_bound = true;
    summary->is_deep |= !body && call <= CALL_UNKNOWN;
    summary->calls_runtime |= call != CALL_NONE;
    summary->needs_brood |= call == CALL_WAIT || call == CALL_PASS;
    summary->starts_graph |= summary->needs_brood || call == CALL_OPEN || call == CALL_BUFFER;
}

uint32_t peak_pressure(Program *program, PtxFunction *function) {
    return ptx_peak_pressure(ptx_liveness(ptx_flow(program->arena, function)));
}

static void summarise_body(Walk *walk, Summary *summary, PtxFunction *function) {
    const uint32_t binding = PTX_BLOCK_BARRIER | PTX_WARP_MASKED | PTX_WHOLE_WARP | PTX_FENCE;
    walk->summary = summary;
    summary->is_bound = map_get_pointer(&walk->program->from_scheduler, function);
    PTX_EACH (inst, function) {
        ptx_visit_operands(inst, summarise_operand, walk);
        summary->is_bound |= !is_allowed(inst, false) || ptx_effects(inst) & binding ||
                             inst->space == PTX_SHARED || inst->op == PTX_OP_EXIT ||
                             inst->op == PTX_OP_LDU || inst->op == PTX_OP_ACTIVEMASK ||
                             ptx_has_modifier(inst, "nc") || is_synchronising_read(inst);
        if (inst->op != PTX_OP_CALL) continue;
        Functions callees = {0};
        if (ptx_callee(inst)) VEC_PUSH(walk->program->arena, &callees, ptx_callee(inst));
        else callees = possible_callees(walk->program, inst), summary->is_deep = true;
        VEC_EACH (callee, &callees) summarise_callee(walk->program, summary, *callee);
    }
    if (!function->is_kernel && !summary->is_bound)
        summary->pressure = peak_pressure(walk->program, function);
}

static void absorb(Summary *summary, const Summary *other) {
    summary->is_bound |= other->is_bound;
    summary->calls_runtime |= other->calls_runtime;
    summary->starts_graph |= other->starts_graph;
    summary->needs_brood |= other->needs_brood;
    summary->is_deep |= other->is_deep;
    summary->pressure = larger(summary->pressure, other->pressure);
}

// Tarjan's algorithm. The first function of a cycle has absorbed all the others when it is left.
static Summary *visit(Walk *walk, PtxFunction *function) {
    Program *program = walk->program;
    Summary *summary = map_get_pointer(&program->summaries, function);
    if (summary) return summary;
    summary = ARENA_NEW(program->arena, Summary);
    map_put_pointer(program->arena, &program->summaries, function, summary);
    summary->order = summary->lowest = (uint32_t)program->summaries.count;
    summary->is_open = true;
    VEC_PUSH(program->arena, &walk->open, summary);
    summarise_body(walk, summary, function);
    bool recurses = false;
    VEC_EACH (callee, &summary->callees) {
        const Summary *other = visit(walk, *callee);
        absorb(summary, other);
        recurses |= other->is_open;
        if (other->is_open && other->lowest < summary->lowest) summary->lowest = other->lowest;
    }
    while (summary->lowest == summary->order && summary->is_open) {
        Summary *member = walk->open.items[--walk->open.count];
        absorb(member, summary);
        member->cycle = recurses ? summary->order : 0;
        member->is_deep |= recurses;
        member->is_open = false;
    }
    return summary;
}

const Summary *summary_of(Program *program, PtxFunction *function) {
    Walk walk = {.program = program};
    return visit(&walk, function);
}
