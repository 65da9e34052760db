// Chooses the shape of a graph's workers: as many warps as the device holds at once.
#include "runtime/host/module/runtime.h"

enum {
    // Shares of a multiprocessor's shared memory, in sixteenths. It comes out of the L1 cache, so
    // workers take no more unless one block needs it.
    MODEST_SHARE = 14,
    UNKNOWN_SHARE = 7,
    MAX_RESIDENT = 2,
    RESERVED_SHARED = 1024, // by the driver, for each block
};

static uint32_t larger(uint32_t a, uint32_t b) { return a > b ? a : b; }
static uint32_t smaller(uint32_t a, uint32_t b) { return a < b ? a : b; }

// The most that a twin may be launched with, within what the host has allowed.
static uint32_t largest_block_shared(const Context *context, uint32_t index) {
    const BroodManifest *manifest = context->manifest;
    const BroodGraphEntry *graph = &graphs_of(manifest)[index];
    uint32_t bytes = graph->has_unknown_shared ? BROOD_PLAIN_SHARED : graph->block_shared;
    for (uint32_t i = 0; graph->has_unknown_shared && i < manifest->kernel_count; i++) {
        const BroodKernelEntry *kernel = &kernels_of(manifest)[i];
        if (kernel->graph == index && kernel->has_twin)
            bytes = larger(bytes, kernel->emulated_shared + kernel->static_shared +
                                      (uint32_t)info_of(context, i)->max_dynamic_shared);
    }
    return bytes;
}

// The dynamic shared memory of each warp, for `resident` workers of `warps` on a multiprocessor.
static uint32_t slice_for(const Context *context, uint32_t index, uint32_t warps,
                          uint32_t resident) {
    const BroodGraphEntry *graph = &graphs_of(context->manifest)[index];
    uint32_t sixteenth = (uint32_t)context->most_shared / 16 / resident / warps;
    uint32_t slice = smaller(graph->warp_shared, MODEST_SHARE * sixteenth);
    if (graph->has_unknown_shared) slice = larger(slice, UNKNOWN_SHARE * sixteenth);
    slice = larger(slice, (largest_block_shared(context, index) + warps - 1) / warps);
    return (slice + graph->slice_alignment - 1) / graph->slice_alignment * graph->slice_alignment;
}

// Finds the best shape with up to `most_resident` workers on a multiprocessor.
static cudaError_t find_shape(const Context *context, uint32_t index, uint32_t most_resident,
                              WorkerShape *shape) {
    const BroodGraphEntry *graph = &graphs_of(context->manifest)[index];
    const void *worker = named(context->manifest, graph->worker);
    struct cudaFuncAttributes has;
    int processors;
    TRY(cudaFuncGetAttributes(&has, worker));
    TRY(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, context->device));
    uint32_t step = graph->slice_alignment;
    uint32_t available = (uint32_t)context->most_shared - (uint32_t)has.sharedSizeBytes - step;

    WorkerShape best = {0};
    uint32_t most_blocks = (uint32_t)has.maxThreadsPerBlock / 32 / graph->block_warps;
    for (uint32_t resident = 1; resident <= most_resident; resident++) {
        for (uint32_t warps = most_blocks * graph->block_warps; warps;
             warps -= graph->block_warps) {
            uint32_t workers = (uint32_t)processors * resident,
                     wanted = slice_for(context, index, warps, resident);
            if (workers * warps <= best.workers * best.warps) break;
            uint32_t slice = smaller(wanted, available / warps / step * step);
            size_t shared = has.sharedSizeBytes + (size_t)slice * warps + RESERVED_SHARED;
            int occupancy,
                percent = (int)((shared * resident * 100 - 1) / (size_t)context->most_shared + 1);
            TRY(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&occupancy, worker, (int)warps * 32,
                                                              (size_t)slice * warps));
            if ((uint32_t)occupancy >= resident)
                best = (WorkerShape){workers, warps, slice, percent};
        }
    }
    *shape = best;
    return best.workers ? cudaSuccess : cudaErrorLaunchOutOfResources;
}

// A launch on the device gets the shared memory for one worker; see the scheduler's carveout.cuh.
cudaError_t shape_workers(Context *context, uint32_t index) {
    GraphState *state = &context->graphs[index];
    if (state->hosted.workers) return cudaSuccess;
    TRY(find_shape(context, index, 1, &state->dispatched));
    TRY(find_shape(context, index, MAX_RESIDENT, &state->hosted));
    state->lacks_shared =
        state->hosted.slice_bytes * state->hosted.warps < largest_block_shared(context, index);
    return cudaSuccess;
}
