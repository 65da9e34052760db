// Turns a host launch of a lowered kernel into two launches in its stream: the root or the seed,
// and then the workers or the dispatcher, which end when the whole tree has.
#include "runtime/host/module/trace.h"
#include "runtime/host/module/tree.h"

cudaError_t launch_marker(const BroodManifest *manifest, BroodSettings settings, uint32_t mark,
                          cudaStream_t stream) {
    settings.mark = mark;
    cudaLaunchConfig_t config = {.gridDim = {1, 1, 1}, .blockDim = {1, 1, 1}, .stream = stream};
    return cudaLaunchKernelExC(&config, named(manifest, manifest->marker), (void *[]){&settings});
}

// It must not start early: the tree before it in the stream has the same slot, or the same
// places in NVIDIA's runtime.
static cudaError_t launch_first_grid(Tree *tree) {
    const Launch *launch = tree->launch;
    cudaLaunchAttribute attributes[MOST_ATTRIBUTES];
    cudaLaunchConfig_t config = launch->config;
    config.attrs = attributes;
    config.numAttrs = 0;
    for (unsigned i = 0; i < launch->config.numAttrs; i++)
        if (launch->config.attrs[i].id != cudaLaunchAttributeProgrammaticStreamSerialization)
            attributes[config.numAttrs++] = launch->config.attrs[i];
    if (!tree->first) return cudaLaunchKernelExC(&config, launch->known->stub, launch->arguments);
    config.dynamicSmemBytes = tree->first_shared;
    if (tree->first == tree->kernel->seed) config.gridDim = config.blockDim = (dim3){1, 1, 1};
    uint32_t count = tree->kernel->parameter_count;
    void *arguments[count + 1];
    for (uint32_t i = 0; i < count; i++) arguments[i] = launch->arguments[i];
    arguments[count] = &tree->settings;
    return cudaLaunchKernelExC(&config, named(tree->context->manifest, tree->first), arguments);
}

static cudaError_t launch_rest(Tree *tree) {
    const BroodManifest *manifest = tree->context->manifest;
    const BroodSettings *settings = &tree->settings;
    const cudaLaunchConfig_t *own = &tree->launch->config;
    cudaLaunchAttribute attributes[2];
    cudaLaunchConfig_t config = {
        {1, 1, 1}, {BROOD_DISPATCHER_THREADS, 1, 1}, 0, own->stream, attributes, 0};
    for (unsigned i = 0; i < own->numAttrs && !config.numAttrs; i++)
        if (own->attrs[i].id == cudaLaunchAttributePriority)
            attributes[config.numAttrs++] = own->attrs[i];
    if (!settings->has_dispatcher) {
        config.gridDim.x = settings->workers;
        config.blockDim.x = settings->worker_warps * 32;
        config.dynamicSmemBytes = (size_t)settings->slice_bytes * settings->worker_warps;
    }
    // A dispatcher that starts early only to wait makes some recursions a tenth slower (lu).
    bool starts_early = !settings->has_dispatcher || !tree->graph->twins_launch;
    if (settings->overlaps_root || (starts_early && may_start_early(tree)))
        attributes[config.numAttrs++] =
            (cudaLaunchAttribute){.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                                  .val.programmaticStreamSerializationAllowed = 1};
    BroodName rest = settings->has_dispatcher ? tree->graph->dispatcher : tree->graph->worker;
    return cudaLaunchKernelExC(&config, named(manifest, rest), (void *[]){&tree->settings});
}

static cudaError_t launch_timed(Tree *tree) {
    Trial *trial = &tree->context->kernels[tree->index].trial;
    cudaStream_t stream = tree->launch->config.stream;
    if (tree->trial.is_timed) TRY(start_trial(trial, stream));
    TRY(launch_first_grid(tree));
    if (launches_rest(tree)) TRY(launch_rest(tree));
    if (tree->trial.way == WAY_BYPASS)
        TRY(note_bypass(tree->context, tree->index, &tree->booking, stream));
    return tree->trial.is_timed ? stop_trial(trial, stream) : cudaSuccess;
}

// The last marker also keeps the dispatcher from being a graph's last node, for whose children
// NVIDIA's driver would not wait.
static cudaError_t launch_tree(Tree *tree) {
    const BroodManifest *manifest = tree->context->manifest;
    cudaStream_t stream = tree->launch->config.stream;
    bool locks = tree->booking.is_captured;
    if (tree->settings.tracing.log)
        TRY(launch_marker(manifest, tree->settings, BROOD_EVENT_READY, stream));
    if (locks) TRY(launch_marker(manifest, tree->settings, BROOD_MARK_LOCK, stream));
    cudaError_t status = launch_timed(tree);
    if (locks) TRY(launch_marker(manifest, tree->settings, BROOD_MARK_UNLOCK, stream));
    TRY(status);
    return note_finish(tree->context, &tree->booking, stream);
}

// Comes after the launch, so that the tree runs while the host sets up its first copy. Without
// copies the trees are only slower, so the user is not to hear of a failure.
static void ask_device(const Tree *tree, const Visit *visit) {
    bool fetches = tree->first && are_votes_due(tree->context, tree->index);
    if (tree->trial.is_timed) advance_tally(tree->context, tree->index);
    if (fetches) fetch_votes(tree->context);
    if (fetches || tree->trial.is_timed) forget_errors(visit);
}

bool begin_launch(Launch *launch) {
    Visit visit;
    launch->known = find_known(launch->key);
    launch->passage = (Passage){.stream = launch->config.stream,
                                .is_tree = launch->known && launch->known->is_parent};
    enter_gate(&launch->passage);
    if (!launch->known || begin_visit(&visit, launch->known->image) != cudaSuccess) return false;
    Tree tree = {.context = visit.context, .launch = launch};
    launch->status = trace_is_on() ? trace_begin_launch(visit.context, launch) : cudaSuccess;
    if (launch->status == cudaSuccess)
        launch->status = launch->known->is_lowered ? plan_tree(&tree) : cudaErrorNotSupported;
    // A bad setting in the environment is the user's to hear of. For any other failure the kernel's
    // own code either works, or gets the error that it would under nvcc.
    bool is_ours = launch->status == cudaSuccess || launch->status == BAD_SETTING;
    if (!is_ours) fit_plain_stack(visit.context);
    forget_errors(&visit);
    if (launch->status == cudaSuccess) launch->status = launch_tree(&tree);
    if (launch->status == cudaSuccess) ask_device(&tree, &visit);
    end_visit(&visit);
    if (launch->status == BAD_SETTING) launch->status = cudaErrorInvalidValue;
    return is_ours;
}

static cudaError_t end_traced_launch(const Launch *launch) {
    Visit visit;
    TRY(begin_visit(&visit, launch->known->image));
    cudaError_t status = trace_end_launch(visit.context, launch);
    end_visit(&visit);
    return status;
}

cudaError_t end_launch(Launch *launch) {
    if (launch->tracing.log && launch->status == cudaSuccess)
        launch->status = end_traced_launch(launch);
    leave_gate(&launch->passage);
    return launch->status;
}
