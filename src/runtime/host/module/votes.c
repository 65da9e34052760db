// Finds whether a graph's trees have spent so long in slow twins that real grids would make up for
// a dispatcher. The votes are those of the scheduler's timing.cuh.
#include <stdlib.h>
#include <string.h>

#include "runtime/host/module/runtime.h"

enum {
    VOTES_FOR_A_TREE = 12,  // a dispatcher and its first launch take a quarter of these
    LONGEST_INTERVAL = 256, // of trees between two copies
    PAGE_BYTES = 1 << 16,   // on any host; the program may pin the pages around ours
};

static const float MS_FOR_A_TREE = 0.27F; // that those votes stand for

// Nobody waits for the copy. It may be behind one of the user's, whose kernel waits for this tree.
cudaError_t fetch_votes(Context *context) {
    size_t bytes = context->manifest->kernel_count * sizeof(BroodVotes);
    if (!context->votes_stream)
        TRY(cudaStreamCreateWithFlags(&context->votes_stream, cudaStreamNonBlocking));
    if (!context->votes) {
        size_t size = (bytes / PAGE_BYTES + 1) * PAGE_BYTES;
        BroodVotes *votes = aligned_alloc(PAGE_BYTES, size);
        if (!votes) abort();
        cudaError_t status = cudaHostRegister(memset(votes, 0, bytes), bytes, 0);
        if (status != cudaSuccess) return free(votes), status;
        context->votes = votes;
    }
    return cudaMemcpyAsync(context->votes, context->arena + BROOD_VOTES_OFFSET, bytes,
                           cudaMemcpyDeviceToHost, context->votes_stream);
}

static uint64_t slow_votes(const Context *context, uint32_t graph) {
    uint64_t sum = 0;
    for (uint32_t i = 0; context->votes && i < context->manifest->kernel_count; i++) {
        const BroodKernelEntry *kernel = &kernels_of(context->manifest)[i];
        if (kernel->graph != graph || !(kernel->traits & BROOD_REAL_IF_SLOW)) continue;
        for (uint32_t size = 0; size < BROOD_VOTE_SIZES; size++) {
            int64_t votes = (int64_t)context->votes[i].by_size[size];
            if (votes > BROOD_MOST_VOTES) sum += votes;
        }
    }
    return sum;
}

static bool awaits_votes(const Context *context, uint32_t graph) {
    uint32_t traits = graphs_of(context->manifest)[graph].traits;
    return traits & BROOD_REAL_IF_SLOW && !(traits & BROOD_NEEDS_DISPATCHER) &&
           !context->graphs[graph].has_slow_grids;
}

// The copy may be of the trees before the last.
void count_votes(Context *context, uint32_t graph) {
    GraphState *state = &context->graphs[graph];
    if (++state->trees > 2 && awaits_votes(context, graph))
        state->has_slow_grids = slow_votes(context, graph) >= VOTES_FOR_A_TREE * (state->trees - 2);
}

// The first copy takes the host 0.5 ms, which a short tree could neither hide nor gain by.
bool are_votes_due(const Context *context, uint32_t kernel) {
    uint32_t graph = kernels_of(context->manifest)[kernel].graph;
    uint64_t earlier = context->graphs[graph].trees - 1;
    float time = context->kernels[kernel].trial.latest;
    return earlier && awaits_votes(context, graph) && (time == 0 || time >= MS_FOR_A_TREE) &&
           (earlier == 1 || earlier == 4 || earlier == 16 || earlier == 64 ||
            earlier % LONGEST_INTERVAL == 0);
}

void forget_votes(Context *context) {
    if (context->votes) cudaHostUnregister(context->votes);
    if (context->votes_stream) cudaStreamDestroy(context->votes_stream);
    free(context->votes);
}
