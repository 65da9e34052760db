// Takes the registration calls that nvcc generates. A module's PTX is parsed, and loaded into a
// context, only when something in it is first used there.
#include "sim/cudart/modules.h"

#include <stdlib.h>
#include <string.h>

#include "sim/cudart/contexts.h"
#include "sim/cudart/handles.h"
#include "sim/cudart/observe.h"

// A registered kernel or variable.
typedef struct Entity {
    Module *module;
    const char *name;
    const void *key;       // its host function or shadow variable
    bool is_managed;       // then `key` is a pointer that must lead to it
    struct Entity *shadow; // an earlier one of the same key: a template may be in several modules
} Entity;

// A module in one context.
typedef struct Load {
    uint64_t context_id;
    VmContext *context;
    VmModule *module;
} Load;

struct Module {
    const void *wrapper; // first, because the handle of a module is the address of this pointer
    bool is_registered, has_managed_pointers;
    void *library; // its handle as one, or NULL
    PtxModule *ptx;
    VEC(Entity *) entities;
    VEC(Load) loads;
};

// Never released: the device keeps pointers into the PTX, even of a library that was closed.
static Arena *arena;
static VEC(Module *) modules;
static Map kernels, variables; // by key
static bool is_exiting;

static PtxModule *parse_entry(const ContainerEntry *entry, Error *error) {
    return ptx_parse(arena, arena_string(arena, entry->source), entry->ptx, entry->ptx_length,
                     error);
}

static bool has_code(const ContainerImage *image) { return image->units.count || image->lowered; }

static PtxModule *read_program(const ContainerImage *image, Error *error) {
    if (image->lowered && (runtime_runs_lowered() || !image->units.count))
        return parse_entry(image->lowered, error);
    PtxModule **units = ARENA_ARRAY(arena, PtxModule *, image->units.count);
    for (size_t i = 0; i < image->units.count; i++)
        if (!(units[i] = parse_entry(&image->units.items[i], error))) return NULL;
    return ptx_link(units, image->units.count, error);
}

static PtxModule *read_registered(const void *wrapper, const char *needed) {
    ContainerImage image = {0};
    Error error;
    if (!container_find_image(arena, wrapper, DEVICE_SM, &image, &error))
        give_up("%s", error.message);
    if (!image.units.count && !(image.lowered && runtime_runs_lowered()))
        give_up("%s was not built by broodcc, so the CPU device has no code for it; "
                "build it with broodcc in place of nvcc",
                demangle(arena, needed));
    PtxModule *program = read_program(&image, &error);
    if (!program) give_up("%s", error.message);
    return program;
}

static void note_exit(void) { is_exiting = true; }

// Into the current context. `needed` names what it is loaded for.
static VmModule *load(Module *module, const char *needed) {
    Context *context = context_current();
    VmModule *loaded = map_get_pointer(&context->modules, module);
    if (loaded) return loaded;
    if (!module->ptx) module->ptx = read_registered(module->wrapper, needed);
    Error error;
    loaded = vm_load(context->vm, module->ptx, &error);
    if (!loaded) give_up("%s", error.message);
    map_put_pointer(context->arena, &context->modules, module, loaded);
    VEC_PUSH(arena, &module->loads, ((Load){context->id, context->vm, loaded}));
    // This then runs before the handler that unregisters the module, but not at a dlclose().
    if (module->wrapper && module->loads.count == 1) INVARIANT(!atexit(note_exit));
    CHECK_HOST(module, module->ptx);
    return loaded;
}

static void point_at_managed_variables(Module *module) {
    VEC_EACH (item, &module->entities) {
        const Entity *entity = *item;
        if (!entity->is_managed) continue;
        *(void **)entity->key = vm_find_symbol(load(module, entity->name), entity->name, NULL);
        module->has_managed_pointers = true;
    }
}

static Entity *find(const Map *map, const void *key) {
    Entity *entity = key ? map_get_pointer(map, key) : NULL;
    while (entity && !entity->module->is_registered) entity = entity->shadow;
    return entity;
}

static Kernel *load_kernel(const Entity *entity) {
    Context *context = context_current();
    Kernel *kernel = map_get_pointer(&context->kernels, entity);
    VmKernel *found =
        kernel ? NULL : vm_find_kernel(load(entity->module, entity->name), entity->name);
    if (!found) return kernel;
    kernel = ARENA_NEW(context->arena, Kernel);
    *kernel = (Kernel){.vm = found, .function = vm_kernel_info(found).function, .carveout = -1};
    kernel->parameter_offsets =
        ARENA_ARRAY(context->arena, uint32_t, kernel->function->parameters.count);
    kernel->parameter_bytes = ptx_parameter_layout(kernel->function, kernel->parameter_offsets);
    map_put_pointer(context->arena, &context->kernels, entity, kernel);
    return kernel;
}

Kernel *modules_find_kernel(const void *key) {
    runtime_lock();
    const Entity *entity = find(&kernels, key);
    Kernel *kernel = entity ? load_kernel(entity) : NULL;
    runtime_unlock();
    return kernel;
}

void *modules_kernel_handle(const void *key) {
    runtime_lock();
    Entity *entity = find(&kernels, key);
    runtime_unlock();
    return entity;
}

const void *modules_kernel_stub(const void *key) {
    const Entity *entity = modules_kernel_handle(key);
    return entity && entity->key ? entity->key : key;
}

// Host code knows a managed variable only by its device address.
static void *find_managed(const void *address, size_t *size) {
    VmAllocation found;
    if (!vm_find_allocation(runtime_device(), address, &found) || !found.variable ||
        !found.variable->managed || found.address != (uintptr_t)address)
        return NULL;
    *size = found.size;
    return (void *)address;
}

void *modules_find_symbol(const void *symbol, size_t *size) {
    runtime_lock();
    Entity *entity = find(&variables, symbol);
    void *address = entity ? vm_find_symbol(load(entity->module, entity->name), entity->name, size)
                           : find_managed(symbol, size);
    runtime_unlock();
    return address;
}

void modules_forget_device(void) {
    VEC_EACH (item, &modules) {
        Module *module = *item;
        // The program asks for these only once.
        if (module->is_registered && module->has_managed_pointers)
            point_at_managed_variables(module);
    }
}

// ---- Registration ----

void **__cudaRegisterFatBinary(void *wrapper) {
    runtime_lock();
    if (!arena) arena = arena_create();
    Module *module = ARENA_NEW(arena, Module);
    *module = (Module){.wrapper = wrapper, .is_registered = true};
    VEC_PUSH(arena, &modules, module);
    runtime_unlock();
    return (void **)module;
}

void __cudaRegisterFatBinaryEnd(void **handle) { (void)handle; }

// A program may exit while its kernels run, and need not wait for them.
void __cudaUnregisterFatBinary(void **handle) {
    Module *module = (Module *)handle;
    runtime_lock();
    module->is_registered = false;
    runtime_unlock();
    if (is_exiting) return;
    VEC_EACH (each, &module->loads) {
        if (!context_is_live(each->context_id)) continue;
        vm_synchronize(each->context);
        vm_unload(each->module);
    }
}

static void add_entity(void **handle, Map *map, const void *key, const char *name,
                       bool is_managed) {
    runtime_lock();
    Module *module = (Module *)handle;
    Entity *entity = ARENA_NEW(arena, Entity);
    *entity = (Entity){.module = module,
                       .name = arena_string(arena, name),
                       .key = key,
                       .is_managed = is_managed,
                       .shadow = find(map, key)};
    VEC_PUSH(arena, &module->entities, entity);
    if (key) map_put_pointer(arena, map, key, entity);
    if (map == &kernels) map_put_pointer(arena, map, entity, entity);
    runtime_unlock();
}

void __cudaRegisterFunction(void **handle, const char *stub, char *symbol, const char *name,
                            int limit, void *thread, void *block, void *block_size, void *grid_size,
                            int *warp_size) {
    (void)symbol, (void)limit, (void)thread, (void)block, (void)block_size, (void)grid_size;
    (void)warp_size;
    add_entity(handle, &kernels, stub, name, false);
}

void __cudaRegisterVar(void **handle, char *shadow, char *symbol, const char *name, int is_extern,
                       size_t size, int is_constant, int is_global) {
    (void)symbol, (void)is_extern, (void)is_constant, (void)is_global;
    check_register_variable(shadow, size, name);
    add_entity(handle, &variables, shadow, name, false);
}

void __cudaRegisterManagedVar(void **handle, void **pointer, char *symbol, const char *name,
                              int is_extern, size_t size, int is_constant, int is_global) {
    (void)symbol, (void)is_extern, (void)size, (void)is_constant, (void)is_global;
    add_entity(handle, &variables, pointer, name, true);
}

// Host code calls this before it first touches a managed variable.
char __cudaInitModule(void **handle) {
    if (!handle) return 0;
    runtime_lock();
    point_at_managed_variables((Module *)handle);
    runtime_unlock();
    return 1;
}

// ---- Modules that the program loads itself ----

Module *modules_add(const ContainerEntries *entries, Error *error) {
    runtime_lock();
    Module *module = (Module *)__cudaRegisterFatBinary(NULL);
    ContainerImage image = container_choose(arena, entries, DEVICE_SM);
    if (has_code(&image)) module->ptx = read_program(&image, error);
    else fail(error, "it is empty");
    if (module->ptx)
        VEC_EACH (function, &module->ptx->functions)
            if ((*function)->is_kernel && (*function)->is_defined)
                add_entity((void **)module, &kernels, NULL, (*function)->name, false);
    runtime_unlock();
    return module->ptx ? module : NULL;
}

void modules_remove(Module *module) { __cudaUnregisterFatBinary((void **)module); }

void *modules_handle(Module *module) {
    runtime_lock();
    if (!module->library) module->library = handle_add(HANDLE_LIBRARY, module);
    runtime_unlock();
    return module->library;
}

Module *modules_of_kernel(const void *key) {
    const Entity *entity = modules_kernel_handle(key);
    return modules_find_kernel(entity) ? entity->module : NULL;
}

// A program registers the kernels of all its architectures.
void *modules_kernel_named(const Module *module, const char *name) {
    if (!ptx_find_function(module->ptx, name)) return NULL;
    VEC_EACH (entity, &module->entities)
        if (!strcmp((*entity)->name, name)) return *entity;
    return NULL;
}

void *modules_kernel_at(const Module *module, size_t index) {
    return index < module->entities.count ? module->entities.items[index] : NULL;
}

void *modules_variable_named(Module *module, const char *name, size_t *size) {
    runtime_lock();
    void *address = vm_find_symbol(load(module, name), name, size);
    runtime_unlock();
    return address;
}
