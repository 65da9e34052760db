// Fills in the table of entries, which has the address of every kernel that a tree may launch. The
// scheduler reads them there, and the driver loads them all with the image: one that it loaded
// later would wait for every running kernel, and those may be waiting for the tree. Needs all the
// entries.
#include "abi/arena.h"
#include "lower/passes/passes.h"

uint32_t place_in_table(Program *program, PtxFunction *kernel) {
    if (!kernel) return 0;
    size_t index = 0;
    while (index < program->listed.count && program->listed.items[index] != kernel) index++;
    if (index == program->listed.count) VEC_PUSH(program->arena, &program->listed, kernel);
    return (uint32_t)index + 1;
}

// What it and its callees declare. `known` holds that for each function so far.
static uint64_t frame_bytes(Arena *arena, Map *known, const PtxFunction *function) {
    uint64_t *bytes = map_get_pointer(known, function), calls = 0;
    if (bytes) return *bytes;
    map_put_pointer(arena, known, function, bytes = ARENA_NEW(arena, uint64_t));
    PTX_EACH (inst, function) {
        uint64_t call = ptx_callee(inst) ? frame_bytes(arena, known, ptx_callee(inst)) : 0;
        if (call > calls) calls = call;
    }
    VEC_EACH (variable, &function->variables)
        if ((*variable)->space == PTX_LOCAL) calls += (*variable)->size;
    return *bytes = calls;
}

static PtxOperand code_of(PtxFunction *kernel) {
    return (PtxOperand){.kind = PTX_FUNCTION, .function = kernel};
}

static int64_t offset_of(Program *program, PtxFunction *kernel) {
    return place_in_table(program, kernel) * (int64_t)sizeof(uint64_t);
}

static void list_in_data(Program *program, PtxVariable *table, PtxFunction *kernel) {
    VEC_PUSH(program->arena, &table->relocations,
             (PtxRelocation){.offset = (uint64_t)offset_of(program, kernel),
                             .target = code_of(kernel),
                             .size = sizeof(uint64_t)});
}

// The driver then loads them with the reader.
static void list_in_code(Program *program, PtxVariable *table, const Functions *kernels,
                         PtxFunction *reader) {
    Body body = {.function = reader};
    Builder head = builder_at(program, &body, reader->first);
    VEC_EACH (kernel, kernels)
        EMIT(&head, "st.volatile.global.u64",
             address(&head, of_variable(table), offset_of(program, *kernel)),
             COMPUTE(&head, PTX_B64, "mov.u64", code_of(*kernel)));
}

// NVIDIA's runtime sets aside the largest frame of any loaded kernel for every thread of the GPU,
// so a graph that would raise that is loaded only when it is used.
static void list_graph(Program *program, PtxVariable *table, Graph *graph, Map *frames) {
    Functions kernels = {0};
    VEC_EACH (entry, &graph->entries)
        if (*entry != program->marker && *entry != program->primer)
            VEC_PUSH(program->arena, &kernels, *entry);
    VEC_EACH (kernel, &graph->kernels) VEC_PUSH(program->arena, &kernels, (*kernel)->function);
    VEC_EACH (kernel, &kernels)
        graph->is_loaded_late |= frame_bytes(program->arena, frames, *kernel) > BROOD_DEFAULT_STACK;
    if (!graph->is_loaded_late) {
        VEC_EACH (kernel, &kernels) list_in_data(program, table, *kernel);
        return;
    }
    if (graph->dispatcher) list_in_code(program, table, &kernels, graph->dispatcher);
    VEC_EACH (kernel, &graph->kernels)
        if (is_starter(*kernel)) list_in_code(program, table, &kernels, (*kernel)->function);
}

void fill_table(Program *program) {
    if (!program->lowered.count) return;
    PtxVariable *table = ptx_find_variable(program->module, BROOD_TABLE_SYMBOL);
    Map frames = {0};
    list_in_data(program, table, program->marker);
    list_in_data(program, table, program->primer);
    VEC_EACH (graph, &program->graphs) list_graph(program, table, *graph, &frames);
    table->type = PTX_U64;
    table->size = (program->listed.count + 1) * sizeof(uint64_t);
    table->initial = ARENA_ARRAY(program->arena, uint8_t, table->size);
    map_put_pointer(program->arena, &program->from_scheduler, table, NULL); // broodcc uses it too
}
