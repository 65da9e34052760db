// What the runtime keeps for each CUDA context.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/host/module/driver.h"
#include "runtime/host/module/runtime.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Context *_Atomic contexts;
static pid_t launching_process;                 // a child that it forks has no context
static _Thread_local volatile bool is_visiting; // a signal's handler may come in meanwhile

// Only the driver can name the current context. The runtime's nearest call, for the ID of the
// legacy stream, would end a capture in another stream.
static cudaError_t find_context_id(int device, unsigned long long *id) {
    if (CALL_DRIVER(cuCtxGetId, NULL, id) == cudaSuccess) return cudaSuccess;
    TRY(cudaSetDevice(device)); // the thread has no context yet
    return CALL_DRIVER(cuCtxGetId, NULL, id);
}

static cudaError_t find_context(const Image *image, Context **found) {
    unsigned long long id;
    int device;
    TRY(cudaGetDevice(&device));
    TRY(find_context_id(device, &id));
    for (*found = contexts; *found; *found = (*found)->next)
        if ((*found)->image == image && (*found)->id == id && (*found)->device == device)
            return cudaSuccess;
    if (!(*found = malloc(sizeof **found))) return cudaErrorMemoryAllocation;
    **found = (Context){.next = contexts, .image = image, .id = id, .device = device};
    contexts = *found;
    return cudaSuccess;
}

bool has_contexts(void) { return contexts; }

static cudaError_t visit_with(int (*take)(pthread_mutex_t *), Visit *visit, const Image *image) {
    if (is_visiting) return cudaErrorNotPermitted;
    is_visiting = true;
    if (take(&lock)) {
        is_visiting = false;
        return cudaErrorNotReady;
    }
    *visit = (Visit){.mode = cudaStreamCaptureModeRelaxed,
                     .had_error = cudaPeekAtLastError() != cudaSuccess};
    cudaError_t status = cudaThreadExchangeStreamCaptureMode(&visit->mode);
    if (status == cudaSuccess) status = find_context(image, &visit->context);
    if (status != cudaSuccess) end_visit(visit);
    return status;
}

cudaError_t begin_visit(Visit *visit, const Image *image) {
    return visit_with(pthread_mutex_lock, visit, image);
}

void forget_errors(const Visit *visit) {
    if (!visit->had_error) cudaGetLastError();
}

void end_visit(Visit *visit) {
    pthread_mutex_unlock(&lock);
    is_visiting = false;
    cudaThreadExchangeStreamCaptureMode(&visit->mode);
}

cudaError_t number_from_environment(const char *name, size_t low, size_t high, size_t *value) {
    const char *text = getenv(name);
    if (!text || !*text) return cudaSuccess;
    char *end;
    *value = strtoull(text, &end, 10);
    if (!*end && *value >= low && *value <= high) return cudaSuccess;
    fprintf(stderr, "brood: %s is '%s', but must be a whole number from %zu to %zu\n", name, text,
            low, high);
    return BAD_SETTING;
}

// The device leaves only a flag, since memory that the host could watch takes 2 ms to set up.
cudaError_t explain_refusals(Context *context) {
    BroodCommon common;
    cudaStream_t stream;
    if (!context->arena) return cudaSuccess;
    TRY(find_setup_stream(context, &stream));
    TRY(cudaMemcpyAsync(&common, context->arena, sizeof common, cudaMemcpyDeviceToHost, stream));
    TRY(cudaStreamSynchronize(stream));
    if (common.records_ran_out)
        fprintf(stderr,
                "brood: a device call failed because all %u launch records were in use; raise "
                "cudaLimitDevRuntimePendingLaunchCount with cudaDeviceSetLimit\n",
                context->settings.records.capacity);
    return cudaSuccess;
}

// A signal's handler may exit in the middle of a launch, and another thread's may never end.
static void explain_at_exit(void) {
    Visit visit;
    if (is_launching()) return;
    for (Context *context = contexts; context; context = context->next) {
        if (!context->arena) continue;
        if (visit_with(pthread_mutex_trylock, &visit, context->image) != cudaSuccess) return;
        if (visit.context == context) explain_refusals(context);
        end_visit(&visit);
    }
}

// dlclose() runs a library's destructors before its handlers, and exit() runs them after.
static bool is_unloading;
__attribute__((destructor)) static void note_unloading(void) { is_unloading = true; }

static void finish(void) {
    if (getpid() != launching_process) return;
    if (!is_unloading) explain_at_exit();
    while (is_unloading && contexts) close_image(contexts->image);
}

// Registered after the handler with which CUDA shuts down, so that it runs before that.
void finish_at_end(void) {
    if (!launching_process) atexit(finish);
    launching_process = getpid();
}

static uint32_t count_open_images(const Context *context) {
    uint32_t count = 0;
    for (const Context *each = contexts; each; each = each->next)
        count += each->arena && each->id == context->id && each->device == context->device;
    return count;
}

cudaError_t open_context(Context *context) {
    if (context->manifest) return cudaSuccess;
    const BroodManifest *manifest = loaded_manifest(context->image);
    uint32_t count = manifest->kernel_count;
    if (!count) {
        context->manifest = manifest;
        return cudaSuccess;
    }
    TRY(cudaDeviceGetAttribute(&context->most_shared, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                               context->device));
    TRY(cudaGetSymbolAddress((void **)&context->arena, context->image));
    context->kernels = calloc(count, sizeof(KernelState));
    context->graphs = calloc(manifest->graph_count, sizeof(GraphState));
    context->info = calloc(1, brood_device_bytes(count));
    if (!context->kernels || !context->graphs || !context->info) abort();
    context->manifest = manifest;
    for (uint32_t i = 0; i < count; i++) {
        const BroodKernelEntry *kernel = &kernels_of(manifest)[i];
        if (kernel->name)
            context->kernels[i].stub = find_stub(context->image, named(manifest, kernel->name));
        *info_of(context, i) = (BroodKernelInfo){
            .static_shared = kernel->static_shared,
            .max_threads = (int32_t)kernel->max_threads,
            .max_dynamic_shared = BROOD_PLAIN_SHARED - (int32_t)kernel->static_shared};
    }
    context->settings.common = (BroodCommon *)context->arena;
    context->settings.device =
        (BroodDeviceInfo *)(context->arena + brood_plan_arena(count, false).device);
    announce_images(count_open_images(context));
    finish_at_end();
    return cudaSuccess;
}

static void unlink_context(const Context *context) {
    if (contexts == context) contexts = context->next;
    for (Context *other = contexts; other; other = other->next)
        if (other->next == context) other->next = context->next;
}

void close_context(Context *context) {
    explain_refusals(context);
    forget_trees(context);
    unlink_context(context);
    free_context(context);
}

bool has_other_images(const Context *taken) {
    pthread_mutex_lock(&lock);
    bool has_some = count_open_images(taken);
    pthread_mutex_unlock(&lock);
    return has_some;
}

Context *take_context(const Image *image) {
    pthread_mutex_lock(&lock);
    Context *context = contexts;
    while (context && context->image != image) context = context->next;
    if (context) unlink_context(context);
    pthread_mutex_unlock(&lock);
    return context;
}
