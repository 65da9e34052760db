// Keeps what the host sets and asks about a kernel true of the forms that run in its place.
#include "runtime/host/module/driver.h"
#include "runtime/host/module/runtime.h"

// The runtime's own call would clear the thread's last error, which the user may not have seen.
cudaError_t set_attribute(const BroodManifest *manifest, BroodName name,
                          enum cudaFuncAttribute attribute, int value) {
    cudaFunction_t function;
    TRY(cudaGetFuncBySymbol(&function, named(manifest, name)));
    return CALL_DRIVER(cuFuncSetAttribute, function, (CUfunction_attribute)attribute, value);
}

// The kernel's entry in the current context's manifest, or NULL.
static const BroodKernelEntry *find_entry(const void *kernel, const BroodManifest **manifest) {
    const Known *known = find_known(kernel);
    const BroodKernelEntry *entry = NULL;
    Visit visit;
    if (!known || !known->is_lowered || begin_visit(&visit, known->image) != cudaSuccess)
        return NULL;
    if (open_context(visit.context) == cudaSuccess) {
        *manifest = visit.context->manifest;
        for (uint32_t i = 0; i < (*manifest)->kernel_count; i++)
            if (visit.context->kernels[i].stub == known->stub) entry = &kernels_of(*manifest)[i];
    }
    forget_errors(&visit);
    end_visit(&visit);
    return entry;
}

// A tree that has been captured will not ask again.
static cudaError_t take_opt_in(Context *context, uint32_t index) {
    uint32_t graph = kernels_of(context->manifest)[index].graph;
    TRY(read_opt_in(context, index));
    if (!context->for_captures.count || !context->graphs[graph].trees || !context->info_has_changed)
        return cudaSuccess;
    TRY(describe_graph(context, graph, true));
    return await_setup(context, NULL, true);
}

// The opt-in to shared memory decides what is valid, and trees read it only where it is likely to.
static cudaError_t note_opt_in(const void *kernel) {
    const Known *known = find_known(kernel);
    Visit visit;
    if (!known || !known->is_lowered) return cudaSuccess;
    TRY(begin_visit(&visit, known->image));
    Context *context = visit.context;
    cudaError_t status = open_context(context);
    for (uint32_t i = 0; status == cudaSuccess && i < context->manifest->kernel_count; i++)
        if (context->kernels[i].stub == known->stub) status = take_opt_in(context, i);
    end_visit(&visit);
    return status;
}

cudaError_t spread_attribute(const void *kernel, enum cudaFuncAttribute attribute, int value) {
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) return note_opt_in(kernel);
    const BroodManifest *manifest;
    const BroodKernelEntry *entry = find_entry(kernel, &manifest);
    if (!entry) return cudaSuccess;
    const BroodName forms[] = FORMS_OF(entry);
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        if (forms[i]) TRY(set_attribute(manifest, forms[i], attribute, value));
    return cudaSuccess;
}

// A root may take more registers than the user's kernel, and a grid may count on being resident.
cudaError_t limit_to_root(int *blocks, const void *kernel, int threads, size_t shared) {
    const BroodManifest *manifest;
    const BroodKernelEntry *entry = find_entry(kernel, &manifest);
    int of_root = 0;
    if (entry && entry->root)
        TRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&of_root, named(manifest, entry->root),
                                                          threads, shared));
    if (of_root && of_root < *blocks) *blocks = of_root;
    return cudaSuccess;
}
