// Decides how a tree is to run, and fills in its settings.
#include <string.h>

#include "runtime/host/module/tree.h"

enum {
    // Two for each of a multiprocessor's schedulers keep it busy. A tree that has the GPU to itself
    // spreads as far as it can.
    SHARED_DEMAND_PER_WORKER = 8,
    // Workers that overlap their root cannot leave at once if they are not needed.
    LEAST_OVERLAPPED_THREADS = 1 << 14,
    FEW_CALLERS = 8, // a wide grid from each leaves most workers idle
};

// CUDA is to judge the rest, and it refuses them under the kernel's own name.
static bool has_valid_shape(const Tree *tree) {
    const BroodKernelEntry *kernel = tree->kernel;
    const cudaLaunchConfig_t *config = &tree->launch->config;
    dim3 grid = config->gridDim, block = config->blockDim;
    return grid.x - 1 < INT32_MAX && grid.y - 1 < UINT16_MAX && grid.z - 1 < UINT16_MAX &&
           block.x - 1 < 1024 && block.y - 1 < 1024 && block.z - 1 < 64 &&
           block.x * block.y * block.z <= kernel->max_threads &&
           (!kernel->required_block ||
            kernel->required_block == BROOD_PACK_BLOCK(block.x, block.y, block.z)) &&
           config->dynamicSmemBytes <=
               (size_t)info_of(tree->context, tree->index)->max_dynamic_shared &&
           config->numAttrs <= MOST_ATTRIBUTES &&
           (tree->launch->arguments || !kernel->parameter_count);
}

// Whether the attribute is about the blocks of the grid itself, which a seed does not have.
static bool shapes_grid(const cudaLaunchAttribute *attribute) {
    return attribute->id == cudaLaunchAttributeClusterDimension ||
           (attribute->id == cudaLaunchAttributeCooperative && attribute->val.cooperative);
}

// A root signals a programmatic event as it starts, long before the tree's end. A captured tree is
// several nodes, and none has the kernel's parameters.
static bool needs_own_kernel(const Tree *tree) {
    const cudaLaunchConfig_t *config = &tree->launch->config;
    enum cudaStreamCaptureStatus capture;
    if (tree->context->manifest->handles_nodes &&
        (cudaStreamIsCapturing(config->stream, &capture) || capture != cudaStreamCaptureStatusNone))
        return true;
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == cudaLaunchAttributeProgrammaticEvent ||
            (tree->first == tree->kernel->seed && shapes_grid(&config->attrs[i])))
            return true;
    return false;
}

// A root has a word of shared memory more than the user's kernel. Where that does not fit, the grid
// is seeded; or it has no dynamic shared memory that it could use, and does with less.
static cudaError_t choose_first_grid(Tree *tree) {
    Context *context = tree->context;
    const BroodKernelEntry *kernel = tree->kernel;
    const cudaLaunchConfig_t *config = &tree->launch->config;
    KernelState *state = &context->kernels[tree->index];
    tree->first = kernel->seed;
    if (!kernel->root) return cudaSuccess;
    if (!state->root_max_threads) {
        struct cudaFuncAttributes has;
        TRY(cudaFuncGetAttributes(&has, named(context->manifest, kernel->root)));
        state->root_max_threads = has.maxThreadsPerBlock;
        state->root_max_shared = has.maxDynamicSharedSizeBytes;
    }
    bool fits = config->dynamicSmemBytes <= (size_t)state->root_max_shared;
    if (!fits && kernel->seed) return cudaSuccess;
    uint32_t threads = config->blockDim.x * config->blockDim.y * config->blockDim.z;
    bool needs_cap = kernel->capped_root && threads > (uint32_t)state->root_max_threads;
    tree->first = needs_cap ? kernel->capped_root : kernel->root;
    tree->first_shared = fits ? config->dynamicSmemBytes : (size_t)state->root_max_shared;
    return cudaSuccess;
}

// Each capture must give the same nodes, or the graph could not be updated. So all keep to what had
// been timed before the first.
static bool has_slow_twins(const Tree *tree) {
    KernelState *state = &tree->context->kernels[tree->index];
    Way way = tree->trial.way;
    bool are_slow = way == WAY_REAL_LONG_GRIDS ||
                    (way != WAY_TWINS && tree->context->graphs[tree->kernel->graph].has_slow_grids);
    if (!tree->booking.is_captured) return are_slow;
    if (!state->was_captured) state->captures_slow_twins = are_slow;
    state->was_captured = true;
    return state->captures_slow_twins;
}

// A kernel may be allowed more after its tree has been captured.
static bool may_lack_shared(const Tree *tree) {
    return tree->context->graphs[tree->kernel->graph].lacks_shared ||
           (tree->booking.is_captured && tree->graph->has_unknown_shared);
}

// Workers that the host starts come 10 us sooner, but their number cannot change. That will do
// unless there may be real grids, or blocks that wait for other streams, or other trees to share
// the GPU with while this one's size is unknown.
static bool needs_dispatcher(const Tree *tree) {
    const BroodManifest *manifest = tree->context->manifest;
    const BroodKernelEntry *own = tree->kernel;
    if (!tree->graph->dispatcher) return false;
    if (has_slow_twins(tree) || may_lack_shared(tree) ||
        (tree->first == own->seed && !(own->traits & BROOD_SUSPENDS)) ||
        (tree->booking.is_contended && tree->graph->twins_launch))
        return true;
    for (const BroodKernelEntry *kernel = kernels_of(manifest);
         kernel < kernels_of(manifest) + manifest->kernel_count; kernel++)
        if (kernel->graph == own->graph && (kernel->is_child || kernel == own) &&
            kernel->traits & BROOD_NEEDS_DISPATCHER)
            return true;
    return false;
}

// Each worker of a tree with rivals holds only the warps that it has work for.
static void share_gpu(Tree *tree) {
    BroodSettings *settings = &tree->settings;
    uint32_t block = tree->graph->block_warps,
             warps = (SHARED_DEMAND_PER_WORKER + block - 1) / block * block;
    settings->demand_per_worker = SHARED_DEMAND_PER_WORKER;
    if (tree->graph->has_unknown_shared || warps >= settings->worker_warps ||
        warps * settings->slice_bytes < tree->graph->block_shared)
        return;
    if (settings->records.capacity < BROOD_DEFAULT_RECORDS)
        return; // its ring is too short for more workers
    settings->workers *= settings->worker_warps / warps;
    settings->worker_warps = settings->demand_per_worker = warps;
}

// The children of a caller with other threads beside it may count on those having ended. A
// dispatcher, like NVIDIA's runtime, is slow enough for that.
static bool overlaps_root(const Tree *tree) {
    double threads = count_threads(&tree->launch->config);
    int percent = tree->context->graphs[tree->kernel->graph].hosted.shared_percent;
    if (!may_start_early(tree) || tree->first == tree->kernel->seed || !launches_rest(tree))
        return false;
    if (tree->kernel->overlap == BROOD_OVERLAPS_IF_LONE)
        return threads == 1 || (tree->settings.has_dispatcher &&
                                count_callers(tree->kernel, &tree->launch->config) == 1);
    return tree->kernel->overlap == BROOD_OVERLAPS_IF_WIDE && threads >= LEAST_OVERLAPPED_THREADS &&
           percent <= MOST_OVERLAPPED_PERCENT && !tree->settings.has_dispatcher;
}

// The workers of a graph that is loaded late are not in the table of entries. Such a root may hold
// fewer blocks at once than a launch's attributes need, and has no opt-in to shared memory.
static bool root_may_start_rest(const Tree *tree) {
    return tree->first == tree->kernel->root && !tree->graph->is_loaded_late &&
           !tree->launch->config.numAttrs && !tree->launch->config.dynamicSmemBytes &&
           !tree->booking.is_captured && !tree->booking.is_contended;
}

// The way with the least to lose, which holds until a trial finds a faster one.
static Way usual_way(const Tree *tree, uint32_t ways) {
    const Context *context = tree->context;
    if (ways >> WAY_BYPASS & 1 && starts_bypassed(context, tree->index, tree->launch))
        return WAY_BYPASS;
    const WorkerShape *shape = &context->graphs[tree->kernel->graph].hosted;
    int64_t wave = (int64_t)shape->workers * shape->warps * 32;
    return forecast_threads(context, tree->index, tree->launch) > wave ? WAY_REAL_LONG_GRIDS
                                                                       : WAY_PLAIN;
}

static void choose_way(Tree *tree) {
    const BroodKernelEntry *kernel = tree->kernel;
    const Booking *booking = &tree->booking;
    bool has_long_grids = tree->graph->traits & BROOD_REAL_IF_FASTER;
    if (!(has_long_grids | kernel->lazy_root | kernel->direct_root | kernel->is_bounded |
          kernel->is_steady))
        return;
    Trial *trial = &tree->context->kernels[tree->index].trial;
    if (tree->context->graphs[kernel->graph].has_slow_grids) note_votes(trial);
    judge_trial(trial);
    uint32_t ways = offer_bypass(tree->context, tree->index, tree->launch, booking);
    // A graph must have the same nodes whenever it is captured, or it could not be updated.
    tree->is_only_root = tree->first != kernel->seed && !booking->is_captured &&
                         is_childless(tree->context, tree->index);
    if (tree->is_only_root) return;
    if (kernel->direct_root && !root_may_start_rest(tree)) ways = 0;
    ways |= 1 << WAY_PLAIN | has_long_grids << WAY_REAL_LONG_GRIDS |
            (kernel->lazy_root && root_may_start_rest(tree)) << WAY_LAZY;
    Way usual = usual_way(tree, ways);
    if (usual == WAY_REAL_LONG_GRIDS) ways &= ~(1u << WAY_PLAIN);
    if (usual == WAY_REAL_LONG_GRIDS || trial->doubts_votes) ways |= 1 << WAY_TWINS;
    tree->trial =
        plan_trial(trial, ways & ~(1u << usual), !booking->is_captured && !booking->is_contended);
    if (tree->trial.way == WAY_USUAL) tree->trial.way = usual;
    if (tree->trial.way == WAY_LAZY) tree->first = kernel->lazy_root;
    if (tree->trial.way == WAY_BYPASS) tree->first = kernel->direct_root;
}

static cudaError_t fill_settings(Tree *tree) {
    Context *context = tree->context;
    const cudaLaunchConfig_t *config = &tree->launch->config;
    const BroodKernelEntry *kernel = tree->kernel;
    BroodSettings *settings = &tree->settings;
    GraphState *state = &context->graphs[kernel->graph];
    count_votes(context, kernel->graph);
    bool has_dispatcher = needs_dispatcher(tree);
    const WorkerShape *shape =
        has_dispatcher || is_lazy(tree) ? &state->dispatched : &state->hosted;
    *settings = context->settings;
    settings->tracing = tree->launch->tracing;
    settings->workers = shape->workers;
    settings->worker_warps = shape->warps;
    settings->slice_bytes = shape->slice_bytes;
    settings->has_dispatcher = has_dispatcher;
    settings->has_real_long_grids = has_dispatcher && tree->trial.way == WAY_REAL_LONG_GRIDS;
    if (tree->trial.is_timed && wants_tally(context, tree->index))
        settings->counted_root = tree->index + 1;
    settings->real_limit = dispatcher_places(context, &tree->booking);
    settings->direct_calls = (uint32_t)(bypass_places(context) / count_callers(kernel, config));
    settings->is_only_root = tree->is_only_root;
    settings->has_limited_children = tree->has_limited_children;
    settings->demand_per_worker = 1;
    if (tree->booking.is_contended && !settings->has_dispatcher) share_gpu(tree);
    settings->overlaps_root = overlaps_root(tree);
    settings->has_few_callers = tree->first == kernel->root && !has_dispatcher &&
                                !settings->overlaps_root &&
                                count_callers(kernel, config) <= FEW_CALLERS;
    memcpy(settings->grid, &config->gridDim, sizeof settings->grid);
    memcpy(settings->block, &config->blockDim, sizeof settings->block);
    settings->shared_bytes = (uint32_t)config->dynamicSmemBytes;
    brood_use_slot(settings, tree->booking.slot->memory, tree->booking.slot->index);
    TRY(fit_stack(context, kernel->graph, &settings->stack_bytes));
    TRY(describe_graph(context, kernel->graph, has_dispatcher));
    return await_setup(context, config->stream, tree->booking.is_captured);
}

// Whether the host has allowed it less shared memory than a kernel has without asking.
static bool is_limited_child(const Context *context, uint32_t index) {
    const BroodKernelEntry *kernel = &kernels_of(context->manifest)[index];
    return kernel->is_child &&
           info_of(context, index)->max_dynamic_shared + kernel->static_shared < BROOD_PLAIN_SHARED;
}

// A call that we do not see may have raised one, so those that could refuse a launch are read anew.
static cudaError_t read_opt_ins(Tree *tree) {
    Context *context = tree->context;
    const BroodManifest *manifest = context->manifest;
    size_t shared = tree->launch->config.dynamicSmemBytes;
    if (shared + tree->kernel->static_shared > BROOD_PLAIN_SHARED ||
        shared > (size_t)info_of(context, tree->index)->max_dynamic_shared)
        TRY(read_opt_in(context, tree->index));
    for (uint32_t i = 0; i < manifest->kernel_count; i++) {
        const BroodKernelEntry *kernel = &kernels_of(manifest)[i];
        if (kernel->graph != tree->kernel->graph) continue;
        if (kernel->shared_varies || is_limited_child(context, i)) TRY(read_opt_in(context, i));
        tree->has_limited_children |= is_limited_child(context, i);
    }
    return cudaSuccess;
}

cudaError_t plan_tree(Tree *tree) {
    Context *context = tree->context;
    const cudaLaunchConfig_t *config = &tree->launch->config;
    TRY(open_context(context));
    const BroodManifest *manifest = context->manifest;
    while (tree->index < manifest->kernel_count &&
           context->kernels[tree->index].stub != tree->launch->known->stub)
        tree->index++;
    if (tree->index == manifest->kernel_count) return cudaErrorNotSupported;
    const BroodKernelEntry *kernel = tree->kernel = &kernels_of(manifest)[tree->index];
    tree->graph = &graphs_of(manifest)[kernel->graph];
    if (!kernel->root && !kernel->seed) return cudaErrorNotSupported;
    TRY(read_opt_ins(tree));
    TRY(prime_for(context, kernel->graph));
    if (!has_valid_shape(tree)) return cudaErrorNotSupported;
    TRY(size_pools(context, tree->graph));
    TRY(choose_first_grid(tree));
    if (needs_own_kernel(tree)) return cudaErrorNotSupported;
    TRY(book_slot(context, config->stream, &tree->booking));
    if (book_bypass(context, tree->index, tree->launch, &tree->booking)) {
        tree->first = 0;
    } else {
        TRY(shape_workers(context, kernel->graph));
        choose_way(tree);
    }
    return tree->first ? fill_settings(tree) : fit_plain_stack(context);
}
