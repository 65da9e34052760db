// No fact tells whether a long grid of a light kernel is faster in workers or as a real grid:
// either can win by half. So where a graph's trees repeat, the host times them both ways. Two trees
// in workers must take about as long as each other, and then two with real grids must both beat
// them. Nobody waits for a time.
#include "runtime/host/module/runtime.h"

enum {
    ROUNDS = 2,
    TREES_BETWEEN_CHECKS = 64, // that real grids are still faster
    BACKOFF = 4,               // after a trial that fails, the number of trees must grow by this
};

static const float SHORTEST_TREE_MS = 0.3F; // could not make up for a dispatcher
// Shares of the time in workers. A tree under the last of them must be doing other work.
static const float MOST_DRIFT = 0.05F, MOST_TO_WIN = 0.99F, LEAST_TO_WIN = 0.33F;

static void begin_rounds(Trial *trial, bool tries_real, uint64_t next_tree) {
    trial->tries_real = tries_real;
    trial->rounds = 0;
    trial->next_tree = next_tree;
}

static void judge_in_workers(Trial *trial, float time, uint64_t trees) {
    float earlier = trial->in_workers;
    trial->in_workers = time;
    bool is_long = time >= SHORTEST_TREE_MS, repeats = is_long && trial->rounds &&
                                                       time < earlier * (1 + MOST_DRIFT) &&
                                                       earlier < time * (1 + MOST_DRIFT);
    // A process's first tree may be slow for other reasons, so there is one round to spare.
    if (is_long && !repeats && ++trial->rounds <= ROUNDS) return;
    if (earlier < time) trial->in_workers = earlier;
    begin_rounds(trial, repeats, repeats ? trees : BACKOFF * trees);
}

static void judge_real(Trial *trial, float time, uint64_t trees) {
    if (time > MOST_TO_WIN * trial->in_workers || time < LEAST_TO_WIN * trial->in_workers)
        begin_rounds(trial, false, BACKOFF * trees);
    else if (++trial->rounds >= ROUNDS) trial->next_tree = trees + TREES_BETWEEN_CHECKS;
}

TrialPlan plan_trial(GraphState *state, bool runs_alone) {
    Trial *trial = &state->trial;
    float time;
    if (trial->is_pending &&
        cudaEventElapsedTime(&time, trial->start, trial->stop) == cudaSuccess) {
        trial->is_pending = false;
        if (trial->tries_real) judge_real(trial, time, state->trees);
        else judge_in_workers(trial, time, state->trees);
    }
    bool is_timed = runs_alone && !trial->is_pending && state->trees >= trial->next_tree;
    return (TrialPlan){is_timed, trial->tries_real && (is_timed || trial->rounds >= ROUNDS)};
}

cudaError_t start_trial(Trial *trial, cudaStream_t stream) {
    if (!trial->start) TRY(cudaEventCreateWithFlags(&trial->start, cudaEventDefault));
    if (!trial->stop) TRY(cudaEventCreateWithFlags(&trial->stop, cudaEventDefault));
    return cudaEventRecord(trial->start, stream);
}

cudaError_t stop_trial(Trial *trial, cudaStream_t stream) {
    TRY(cudaEventRecord(trial->stop, stream));
    trial->is_pending = true;
    return cudaSuccess;
}

void forget_trials(Context *context) {
    for (uint32_t i = 0; context->graphs && i < context->manifest->graph_count; i++) {
        const Trial *trial = &context->graphs[i].trial;
        if (trial->start) cudaEventDestroy(trial->start);
        if (trial->stop) cudaEventDestroy(trial->stop);
    }
}
