#include "driver/link/table.h"

#include "abi/arena.h"

static PtxFunction *declare(PtxModule *module, PtxFunction *kernel) {
    if (kernel->linkage == PTX_INTERNAL) kernel->linkage = PTX_VISIBLE;
    PtxFunction *declaration = ptx_add_function(module, kernel->name);
    declaration->is_kernel = true;
    declaration->linkage = PTX_EXTERN;
    declaration->parameters = kernel->parameters;
    return declaration;
}

SplitProgram table_split_off(PtxModule *program) {
    Arena *arena = program->arena;
    SplitProgram split = {{.arena = arena}, {.arena = arena}, {.arena = arena}};
    PtxModule apart = {
        .arena = arena, .version = program->version, .target = program->target, .sm = program->sm};
    ptx_print(&apart, &split.blank);
    PtxVariable *table = ptx_find_variable(program, BROOD_TABLE_SYMBOL);
    if (!table || program->debug) return split; // under -g, ptxas wants debug sections in both
    VEC_EACH (relocation, &table->relocations)
        relocation->target.function = declare(&apart, relocation->target.function);
    ptx_add_variable(&apart, NULL, table)->linkage = PTX_VISIBLE;
    ptx_print(&apart, &split.table);
    table->linkage = PTX_WEAK;
    table->initial = NULL;
    table->relocations.count = 0;
    ptx_print(program, &split.code);
    return split;
}
