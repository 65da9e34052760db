// Questions about modules and instructions.
#include <string.h>

#include "ptx/ir/ptx.h"

static const struct {
    const char *spelling;
    uint32_t size;
} types[] = {
    [PTX_NO_TYPE] = {"", 0},
#define PTX_TYPE(id, spelling, bytes) [PTX_##id] = {spelling, bytes},
#include "ptx/ir/types.def"
#undef PTX_TYPE
};

static const struct {
    PtxShape shape;
    uint32_t effects;
} ops[PTX_OP_COUNT] = {
    [PTX_OP_UNKNOWN] = {PTX_NONE_WRITTEN, PTX_READS_MEMORY | PTX_WRITES_MEMORY | PTX_IMPURE},
#define PTX_OP(id, spelling, shape, effects) [PTX_OP_##id] = {shape, effects},
#include "ptx/ir/ops.def"
#undef PTX_OP
};

// PTX ISA, "Special Registers".
typedef struct Special {
    const char *stem;
    uint32_t effects;   // of reading it
    bool is_first_part; // it stands for all names that start so
} Special;

static const Special specials[] = {
    {"%tid", 0, false},
    {"%ntid", 0, false},
    {"%ctaid", 0, false},
    {"%nctaid", 0, false},
    {"%laneid", 0, false},
    {"%lanemask_", 0, true},
    {"%warpid", PTX_IMPURE, false},
    {"%nwarpid", 0, false},
    {"%smid", PTX_IMPURE, false},
    {"%nsmid", 0, false},
    {"%gridid", 0, false},
    {"%envreg", 0, true},
    {"%clock", PTX_IMPURE, true},
    {"%globaltimer", PTX_IMPURE, true},
    {"%pm0", PTX_IMPURE, true},
    {"%pm1", PTX_IMPURE, true},
    {"%pm2", PTX_IMPURE, true},
    {"%pm3", PTX_IMPURE, true},
    {"%pm4", PTX_IMPURE, true},
    {"%pm5", PTX_IMPURE, true},
    {"%pm6", PTX_IMPURE, true},
    {"%pm7", PTX_IMPURE, true},
    {"%is_explicit_cluster", PTX_PLACEMENT, false},
    {"%clusterid", PTX_PLACEMENT, false},
    {"%nclusterid", PTX_PLACEMENT, false},
    {"%cluster_", PTX_PLACEMENT, true},
    {"%reserved_smem_offset_", 0, true},
    {"%total_smem_size", 0, false},
    {"%aggr_smem_size", 0, false},
    {"%dynamic_smem_size", 0, false},
    {"%current_graph_exec", 0, false},
    {"%locality_domain_", PTX_IMPURE, true},
    {"%perctamemory", PTX_PLACEMENT, true},
    {"WARP_SZ", 0, false},
};

static const Special *find_special(const char *name) {
    for (const Special *special = specials; special < specials + COUNT_OF(specials); special++) {
        if (name[0] != special->stem[0] || name[1] != special->stem[1]) continue;
        if (!starts_with(name, special->stem)) continue;
        char after = name[strlen(special->stem)];
        if (special->is_first_part || !after || after == '.') return special;
    }
    return NULL;
}

bool ptx_is_special(const char *name) { return find_special(name); }

PtxFunction *ptx_find_function(const PtxModule *module, const char *name) {
    return map_get(&module->functions_by_name, name);
}

PtxVariable *ptx_find_variable(const PtxModule *module, const char *name) {
    return map_get(&module->variables_by_name, name);
}

const PtxAttribute *ptx_find_attribute(const PtxFunction *function, const char *name) {
    VEC_EACH (attribute, &function->attributes)
        if (!strcmp(attribute->name, name)) return attribute;
    return NULL;
}

uint32_t ptx_type_size(PtxType type) { return types[type].size; }

const char *ptx_type_name(PtxType type) { return types[type].spelling; }

bool ptx_has_modifier(const PtxInst *inst, const char *modifier) {
    for (uint32_t i = 0; i < inst->modifier_count; i++)
        if (!strcmp(inst->modifiers[i], modifier)) return true;
    return false;
}

static uint32_t special_source_effects(const PtxInst *inst) {
    if (inst->operand_count < 2 || inst->operands[1].kind != PTX_SPECIAL) return 0;
    const Special *special = find_special(inst->operands[1].name);
    return special ? special->effects : PTX_IMPURE;
}

uint32_t ptx_effects(const PtxInst *inst) {
    uint32_t effects = ops[inst->op].effects;
    switch (inst->op) {
    case PTX_OP_BAR:
    case PTX_OP_BARRIER:
        if (ptx_has_modifier(inst, "warp")) return PTX_WARP_MASKED;
        return effects | (ptx_has_modifier(inst, "cluster") ? PTX_PLACEMENT : 0);
    case PTX_OP_SHFL:
    case PTX_OP_VOTE: return ptx_has_modifier(inst, "sync") ? effects : PTX_IMPURE;
    case PTX_OP_ADD:
    case PTX_OP_SUB:
    case PTX_OP_MAD: return ptx_has_modifier(inst, "cc") ? PTX_IMPURE : 0;
    case PTX_OP_MOV:
    case PTX_OP_CVT: return special_source_effects(inst);
    case PTX_OP_WMMA:
        if (ptx_has_modifier(inst, "load")) return effects | PTX_READS_MEMORY;
        return effects | (ptx_has_modifier(inst, "store") ? PTX_WRITES_MEMORY : 0);
    default: return effects | (ptx_has_modifier(inst, "shared::cluster") ? PTX_PLACEMENT : 0);
    }
}

bool ptx_source_does(const PtxInst *inst, uint32_t effects) {
    return inst->ptx_line && ptx_effects(inst) & effects;
}

PtxFunction *ptx_callee(const PtxInst *inst) {
    if (inst->op != PTX_OP_CALL || inst->operands[1].kind != PTX_FUNCTION) return NULL;
    PtxFunction *callee = inst->operands[1].function;
    while (callee->alias) callee = callee->alias;
    return callee;
}

uint32_t ptx_parameter_layout(const PtxFunction *kernel, uint32_t *offsets) {
    uint32_t size = 0;
    for (size_t i = 0; i < kernel->parameters.count; i++) {
        const PtxVariable *parameter = kernel->parameters.items[i];
        size = (size + parameter->alignment - 1) & ~(parameter->alignment - 1);
        if (offsets) offsets[i] = size;
        size += (uint32_t)parameter->size;
    }
    return size;
}

static uint32_t count_before_address(const PtxInst *inst) {
    for (uint32_t i = 0; i < inst->operand_count; i++)
        if (inst->operands[i].kind == PTX_ADDRESS) return i;
    return 1;
}

static unsigned operand_access(const PtxInst *inst, uint32_t index) {
    if (inst->op == PTX_OP_UNKNOWN) return PTX_READ | PTX_WRITTEN;
    bool written = false;
    switch (ops[inst->op].shape) {
    case PTX_NONE_WRITTEN: break;
    case PTX_FIRST_WRITTEN: written = index == 0; break;
    case PTX_FIRST_UPDATED:
        if (index == 0 && inst->operands[0].kind == PTX_VECTOR) return PTX_READ | PTX_WRITTEN;
        break;
    case PTX_REDUCTION_WRITTEN: written = index == 0 && ptx_has_modifier(inst, "red"); break;
    case PTX_BEFORE_ADDRESS_WRITTEN: written = index < count_before_address(inst); break;
    case PTX_LOADED_WRITTEN:
        written = index < count_before_address(inst) && ptx_has_modifier(inst, "ld");
        break;
    }
    return written ? PTX_WRITTEN : PTX_READ;
}

static void visit(PtxOperand *operand, unsigned access, PtxVisitor *visitor, void *context) {
    if (!ptx_has_items(operand)) {
        visitor(operand, access, context);
        return;
    }
    if (operand->kind == PTX_ADDRESS) access = PTX_READ;
    for (uint32_t i = 0; i < operand->count; i++)
        visit(&operand->items[i], access, visitor, context);
}

void ptx_visit_operands(PtxInst *inst, PtxVisitor *visitor, void *context) {
    if (inst->guard.kind != PTX_NONE) visitor(&inst->guard, PTX_READ, context);
    for (uint32_t i = 0; i < inst->operand_count; i++)
        visit(&inst->operands[i], operand_access(inst, i), visitor, context);
}
