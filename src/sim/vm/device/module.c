// Loading a module: its functions get addresses, and its variables memory and their first values.
#include <inttypes.h>
#include <string.h>

#include "sim/vm/device/device.h"

enum { FUNCTION_SPACING = 16 };

Routine *module_routine(const VmModule *module, const PtxFunction *function) {
    return map_get_pointer(&module->routines, function->alias ? function->alias : function);
}

Routine *routine_at(VmDevice *device, uint64_t address) {
    uint64_t offset = address - window_base(WINDOW_FUNCTION, 0),
             index = offset / FUNCTION_SPACING - 1;
    device_lock(device);
    bool valid = offset % FUNCTION_SPACING == 0 && index < device->routines.count;
    Routine *routine = valid ? device->routines.items[index] : NULL;
    device_unlock(device);
    return routine;
}

static void add_routine(VmModule *module, PtxFunction *function) {
    VmDevice *device = module->device;
    Routine *routine = ARENA_NEW(device->arena, Routine);
    VEC_PUSH(device->arena, &device->routines, routine);
    routine->module = module;
    routine->function = function;
    routine->address = window_base(WINDOW_FUNCTION, 0) + device->routines.count * FUNCTION_SPACING;
    map_put_pointer(device->arena, &module->routines, function, routine);
}

static bool needs_memory(const PtxVariable *variable) {
    return (variable->space == PTX_GLOBAL || variable->space == PTX_CONST) &&
           variable->linkage != PTX_EXTERN;
}

static bool place_variable(VmModule *module, const PtxVariable *variable, Error *error) {
    VmDevice *device = module->device;
    Allocation *allocation = map_get_pointer(&device->managed, variable);
    if (allocation) {
        map_put_pointer(device->arena, &module->allocations, variable, allocation);
        return true;
    }
    VmMemoryKind kind = variable->space == PTX_CONST ? VM_MEMORY_CONSTANT : VM_MEMORY_VARIABLE;
    allocation = memory_allocate(device, variable->managed ? NULL : module->context,
                                 variable->managed ? VM_MEMORY_MANAGED : kind, variable->size,
                                 variable->alignment);
    if (!allocation)
        return fail(error, "the CPU device has no room for the %" PRIu64 " bytes of %s",
                    variable->size, variable->name);
    allocation->public.kind = kind;
    allocation->public.variable = variable;
    if (variable->initial) memcpy(allocation->public.bytes, variable->initial, variable->size);
    if (kind == VM_MEMORY_CONSTANT) module->constant_bytes += variable->size;
    map_put_pointer(device->arena, &module->allocations, variable, allocation);
    NOTIFY(device, allocate, NULL, &allocation->public);
    return true;
}

static void note_pointer(VmModule *module, PtxFunction *function) {
    Routine *routine = module_routine(module, function);
    if (routine->is_pointed_at || routine->function->is_kernel) return;
    routine->is_pointed_at = true;
    VEC_PUSH(module->device->arena, &module->pointed_at, routine->function);
}

static bool relocate(VmModule *module, const PtxVariable *variable, Error *error) {
    Allocation *allocation = map_get_pointer(&module->allocations, variable);
    Map *managed = &module->device->managed;
    if (map_get_pointer(managed, variable)) return true; // it is in use already
    if (variable->managed) map_put_pointer(module->device->arena, managed, variable, allocation);
    VEC_EACH (relocation, &variable->relocations) {
        const PtxOperand *target = &relocation->target;
        uint64_t address = target->value;
        if (target->kind == PTX_FUNCTION) {
            address += module_routine(module, target->function)->address;
            note_pointer(module, target->function);
        } else {
            const Allocation *other = map_get_pointer(&module->allocations, target->variable);
            if (!other)
                return fail(error, "%s points at %s, which is not defined", variable->name,
                            target->variable->name);
            address += other->public.address;
        }
        address >>= 8 * relocation->first_byte;
        memcpy(allocation->public.bytes + relocation->offset, &address, relocation->size);
    }
    return true;
}

typedef bool VariableStep(VmModule *module, const PtxVariable *variable, Error *error);

static bool for_each_variable(VmModule *module, VariableStep *step, Error *error) {
    VEC_EACH (variable, &module->ptx->variables)
        if (needs_memory(*variable) && !step(module, *variable, error)) return false;
    VEC_EACH (function, &module->ptx->functions)
        VEC_EACH (variable, &(*function)->variables)
            if (needs_memory(*variable) && !step(module, *variable, error)) return false;
    return true;
}

static void note_operand(PtxOperand *leaf, unsigned access, void *module) {
    (void)access;
    if (leaf->kind == PTX_FUNCTION) note_pointer(module, leaf->function);
}

VmModule *vm_load(VmContext *context, const PtxModule *ptx, Error *error) {
    VmDevice *device = context->device;
    device_lock(device);
    VmModule *module = ARENA_NEW(device->arena, VmModule);
    *module = (VmModule){.device = device, .context = context, .ptx = ptx};
    VEC_EACH (function, &ptx->functions) add_routine(module, *function);
    VEC_EACH (function, &ptx->functions)
        for (PtxInst *inst = (*function)->first; inst; inst = inst->next)
            if (inst->op != PTX_OP_CALL) ptx_visit_operands(inst, note_operand, module);
    bool loaded = for_each_variable(module, place_variable, error) &&
                  for_each_variable(module, relocate, error);
    device_unlock(device);
    return loaded ? module : NULL;
}

static bool free_variable(VmModule *module, const PtxVariable *variable, Error *error) {
    (void)error;
    if (variable->managed) return true;
    Allocation *allocation = map_get_pointer(&module->allocations, variable);
    NOTIFY(module->device, free, NULL, &allocation->public);
    memory_free(module->device, allocation);
    return true;
}

void vm_unload(VmModule *module) {
    device_lock(module->device);
    for_each_variable(module, free_variable, NULL);
    device_unlock(module->device);
}

VmKernel *vm_find_kernel(VmModule *module, const char *name) {
    const PtxFunction *function = ptx_find_function(module->ptx, name);
    return function ? routine_kernel(module_routine(module, function)) : NULL;
}

void *vm_find_symbol(VmModule *module, const char *name, size_t *size) {
    const PtxVariable *variable = ptx_find_variable(module->ptx, name);
    const Allocation *allocation =
        variable ? map_get_pointer(&module->allocations, variable) : NULL;
    if (!allocation) return NULL;
    if (size) *size = variable->size;
    return (void *)allocation->public.address;
}
