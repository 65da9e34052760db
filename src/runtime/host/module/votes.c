// Finds whether a graph's trees have spent so long in slow twins that real grids would make up for
// a dispatcher. The votes are those of the scheduler's timing.cuh.
#include <stdlib.h>

#include "runtime/host/module/runtime.h"

enum {
    VOTES_FOR_A_TREE = 12,  // about 270 us; a dispatcher and its first launch take 70
    LONGEST_INTERVAL = 256, // of trees between two counts, each of which takes the host 10 us
};

static bool is_due(uint64_t trees) {
    return trees == 1 || trees == 4 || trees == 16 || trees == 64 ||
           (trees && trees % LONGEST_INTERVAL == 0);
}

static uint64_t slow_votes(const BroodManifest *manifest, uint32_t graph, const BroodVotes *votes) {
    uint64_t sum = 0;
    for (uint32_t i = 0; i < manifest->kernel_count; i++)
        for (uint32_t size = 0; size < BROOD_VOTE_SIZES; size++)
            if (kernels_of(manifest)[i].graph == graph &&
                (int64_t)votes[i].by_size[size] > BROOD_MOST_VOTES)
                sum += votes[i].by_size[size];
    return sum;
}

cudaError_t count_votes(Context *context, uint32_t graph) {
    const BroodManifest *manifest = context->manifest;
    GraphState *state = &context->graphs[graph];
    uint64_t trees = state->trees++;
    if (!(graphs_of(manifest)[graph].traits & BROOD_REAL_IF_SLOW) || state->has_slow_grids ||
        !is_due(trees))
        return cudaSuccess;
    cudaStream_t stream;
    TRY(find_setup_stream(context, &stream));
    BroodVotes *votes = calloc(manifest->kernel_count, sizeof *votes);
    if (!votes) abort();
    cudaError_t status =
        cudaMemcpyAsync(votes, context->arena + BROOD_VOTES_OFFSET,
                        manifest->kernel_count * sizeof *votes, cudaMemcpyDeviceToHost, stream);
    if (status == cudaSuccess) status = cudaStreamSynchronize(stream);
    state->has_slow_grids = slow_votes(manifest, graph, votes) >= VOTES_FOR_A_TREE * trees;
    free(votes);
    return status;
}
