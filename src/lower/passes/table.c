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

void fill_table(Program *program) {
    if (!program->lowered.count) return;
    VEC_EACH (entry, &program->entries) place_in_table(program, *entry);
    VEC_EACH (kernel, &program->lowered) place_in_table(program, (*kernel)->function);
    PtxVariable *table = ptx_find_variable(program->module, BROOD_TABLE_SYMBOL);
    table->type = PTX_U64;
    table->size = (program->listed.count + 1) * sizeof(uint64_t);
    table->initial = ARENA_ARRAY(program->arena, uint8_t, table->size);
    VEC_EACH (kernel, &program->listed)
        VEC_PUSH(program->arena, &table->relocations,
                 (PtxRelocation){.offset = place_in_table(program, *kernel) * sizeof(uint64_t),
                                 .target = {.kind = PTX_FUNCTION, .function = *kernel},
                                 .size = sizeof(uint64_t)});
    map_put_pointer(program->arena, &program->from_scheduler, table,
                    NULL); // the driver uses it too
}
