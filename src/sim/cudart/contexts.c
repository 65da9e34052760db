// The contexts and each thread's stack of them. The device lives while any context is in use.
#include "sim/cudart/contexts.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "sim/cudart/capture.h"
#include "sim/cudart/for_driver.h"
#include "sim/cudart/handles.h"
#include "sim/cudart/modules.h"
#include "sim/cudart/settings.h"

enum { DEEPEST_STACK = 64 };

static Context *contexts; // never freed, since other threads may have one on their stacks
static Context *primaries[VM_MAX_GPUS];
static _Thread_local Context *stack[DEEPEST_STACK];
static _Thread_local unsigned depth;

static int count_from(const char *name, int usual, int most) {
    const char *setting = getenv(name);
    char *end = NULL;
    long wanted = setting && *setting ? strtol(setting, &end, 10) : usual;
    if (wanted < 1 || wanted > most || (end && *end))
        give_up("%s must be a number from 1 to %d, not '%s'", name, most, setting);
    return (int)wanted;
}

__attribute__((constructor)) static void count_multiprocessors(void) {
    vm_set_multiprocessors(
        count_from(SETTING_PROCESSORS, VM_MULTIPROCESSORS, VM_MAX_MULTIPROCESSORS));
}

int gpu_count(void) {
    static atomic_int count;
    int known = atomic_load(&count);
    if (known) return known;
    known = count_from(SETTING_GPUS, 1, VM_MAX_GPUS);
    atomic_store(&count, known);
    return known;
}

static Context *create(int gpu, unsigned flags) {
    Context *context = allocate_zeroed(sizeof *context);
    runtime_lock();
    *context = (Context){.next = contexts, .gpu = gpu, .flags = flags | cudaDeviceMapHost};
    context->handle = handle_add(HANDLE_CONTEXT, context);
    contexts = context;
    runtime_unlock();
    return context;
}

Context *context_primary(int gpu) {
    runtime_lock();
    if (!primaries[gpu]) primaries[gpu] = create(gpu, 0);
    runtime_unlock();
    return primaries[gpu];
}

void context_make_current(Context *context) {
    if (!depth) depth++;
    stack[depth - 1] = context;
}

Context *context_peek(void) { return depth ? stack[depth - 1] : context_primary(0); }

Context *context_start(Context *context) {
    static uint64_t last_id;
    VmDevice *device = runtime_device();
    runtime_lock();
    if (!context->vm) {
        context->vm = vm_context_create(device, context->gpu);
        context->id = ++last_id;
        context->arena = arena_create();
        context->legacy_stream = stream_legacy(context);
    }
    runtime_unlock();
    return context;
}

Context *context_current(void) {
    context_make_current(context_peek());
    return context_start(context_peek());
}

VmContext *runtime_context(void) { return context_current()->vm; }

bool context_is_live(uint64_t id) {
    runtime_lock();
    const Context *context = contexts;
    while (context && !(context->vm && context->id == id)) context = context->next;
    runtime_unlock();
    return context;
}

static bool is_any_started(void) {
    const Context *context = contexts;
    while (context && !context->vm) context = context->next;
    return context;
}

void context_reset(Context *context) {
    context->flags = cudaDeviceMapHost;
    context->cache_preference = cudaFuncCachePreferNone;
    if (!context->vm) return;
    runtime_device();            // refuses a forked process
    vm_synchronize(context->vm); // as on a GPU, a reset writes out what was printed
    runtime_lock();
    VmContext *ended = context->vm;
    capture_forget_context(context);
    handles_forget_context(context);
    arena_destroy(context->arena);
    context->modules = context->kernels = (Map){0};
    context->vm = NULL;
    if (is_any_started()) {
        vm_context_destroy(ended);
    } else {
        runtime_end_device();
        modules_forget_device();
    }
    runtime_unlock();
}

// ---- For the driver API ----

bool context_is_bound(void) { return depth; }

cudaError_t brood_cudart_push_context(void *handle) {
    Context *context = handle_find(HANDLE_CONTEXT, handle);
    if (!context) return cudaErrorDeviceUninitialized;
    if (depth == DEEPEST_STACK) return refuse("more than 64 contexts on a thread's stack");
    stack[depth++] = context;
    return cudaSuccess;
}

cudaError_t brood_cudart_get_context(void **handle) {
    if (handle) *handle = depth ? stack[depth - 1]->handle : NULL;
    return handle ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t brood_cudart_pop_context(void **handle) {
    if (!depth) return cudaErrorDeviceUninitialized;
    brood_cudart_get_context(handle);
    depth--;
    return cudaSuccess;
}

cudaError_t brood_cudart_set_context(void *handle) {
    if (handle && !handle_find(HANDLE_CONTEXT, handle)) return cudaErrorDeviceUninitialized;
    brood_cudart_pop_context(NULL);
    return handle ? brood_cudart_push_context(handle) : cudaSuccess;
}

cudaError_t brood_cudart_create_context(void **handle, unsigned flags, int gpu) {
    if (!is_gpu(gpu)) return cudaErrorInvalidDevice;
    if (!handle) return cudaErrorInvalidValue;
    *handle = context_start(create(gpu, flags))->handle;
    return brood_cudart_push_context(*handle);
}

cudaError_t brood_cudart_destroy_context(void *handle) {
    Context *context = handle_find(HANDLE_CONTEXT, handle);
    if (!context || context == primaries[context->gpu]) return cudaErrorDeviceUninitialized;
    if (depth && stack[depth - 1] == context) depth--;
    handle_take(HANDLE_CONTEXT, handle);
    context_reset(context);
    return cudaSuccess;
}

cudaError_t brood_cudart_describe_context(void *handle, int *gpu, unsigned long long *id) {
    Context *context = handle ? handle_find(HANDLE_CONTEXT, handle) : depth ? context_peek() : NULL;
    if (!context) return cudaErrorDeviceUninitialized;
    if (gpu) *gpu = context->gpu;
    if (id) *id = context_start(context)->id;
    return gpu || id ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t brood_cudart_retain_primary(void **handle, int gpu) {
    if (!is_gpu(gpu)) return cudaErrorInvalidDevice;
    if (!handle) return cudaErrorInvalidValue;
    Context *context = context_start(context_primary(gpu));
    __atomic_add_fetch(&context->retained, 1, __ATOMIC_RELAXED);
    *handle = context->handle;
    return cudaSuccess;
}

// The context stays, since the runtime may be using it too.
cudaError_t brood_cudart_release_primary(int gpu) {
    if (!is_gpu(gpu)) return cudaErrorInvalidDevice;
    Context *context = context_primary(gpu);
    if (!context->retained) return cudaErrorDeviceUninitialized;
    if (!__atomic_sub_fetch(&context->retained, 1, __ATOMIC_RELAXED) && context->vm)
        vm_synchronize(context->vm);
    return cudaSuccess;
}

cudaError_t brood_cudart_reset_primary(int gpu) {
    if (is_gpu(gpu)) context_reset(context_primary(gpu));
    return is_gpu(gpu) ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t brood_cudart_primary_state(int gpu, unsigned *flags, int *is_active) {
    if (!is_gpu(gpu)) return cudaErrorInvalidDevice;
    if (!flags || !is_active) return cudaErrorInvalidValue;
    *flags = context_primary(gpu)->flags & ~cudaDeviceMapHost;
    *is_active = context_primary(gpu)->vm != NULL;
    return cudaSuccess;
}

cudaError_t brood_cudart_stream_context(cudaStream_t stream, void **handle) {
    const Stream *found = stream_find("cuStreamGetCtx", stream);
    if (!found) return cudaErrorInvalidResourceHandle;
    if (handle) *handle = found->context->handle;
    return handle ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t brood_cudart_describe_memory(const void *pointer, void **start_out, size_t *size,
                                         void **handle) {
    VmAllocation found;
    if (!vm_find_allocation(runtime_device(), pointer, &found) || found.freed)
        return cudaErrorInvalidValue;
    runtime_lock();
    const Context *context = contexts;
    while (context && (!found.context || context->vm != found.context)) context = context->next;
    runtime_unlock();
    if (start_out) *start_out = (void *)found.address;
    if (size) *size = found.size;
    if (handle) *handle = context ? context->handle : NULL;
    return cudaSuccess;
}
