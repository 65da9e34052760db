// No fact tells whether a tree is faster under NVIDIA's runtime, with its long grids as real ones,
// or with a lazy root: each can win or lose by half. So where a kernel's trees repeat, the host
// times them. Two trees in the usual way must take about as long as each other, and then two in
// the rival way must both beat them. Nobody waits for a time.
#include "runtime/host/module/runtime.h"

enum {
    ROUNDS = 2,
    MOST_TIES = 4, // which are timed again; or trees that wait for a further rival
    BACKOFF = 4,   // the number of trees grows by this between trials
    LONGEST_PAUSE = 512,
};

static const float LEAST_SPENT_MS = 0.2F;         // in all trees so far, for a trial's own costs
static const float SHORTEST_DISPATCHED_MS = 0.3F; // could not make up for a dispatcher
static const float LONGEST_LAZY_MS = 0.1F;        // past this, a second launch hardly shows
static const float JITTER_MS = 0.002F;
// Shares of the usual time. A tree under the last of them must be doing other work.
static const float MOST_DRIFT = 0.05F, MOST_EXCESS = 0.15F, MOST_TO_WIN = 0.99F,
                   LEAST_TO_WIN = 0.33F;

static void pause_trials(Trial *trial) {
    uint64_t pause = (BACKOFF - 1) * trial->trees;
    trial->next_tree = trial->trees + (pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE);
}

static void start_again(Trial *trial) {
    trial->way = WAY_USUAL;
    trial->has_time = false;
    trial->rounds = trial->ties = 0;
}

static void back_off(Trial *trial) {
    start_again(trial);
    pause_trials(trial);
    trial->usual = 0;
}

// A process's first tree is slow, so there is a round to spare. If the times still differ a little,
// a rival must win by that much more.
static void judge_usual(Trial *trial, float time) {
    float earlier = trial->usual, less = earlier < time ? earlier : time;
    float excess = earlier + time - 2 * less - MOST_DRIFT * less - JITTER_MS;
    if (trial->has_time) return;
    trial->usual = time;
    if (time * (float)trial->trees < LEAST_SPENT_MS) {
        back_off(trial);
    } else if (trial->rounds && excess < (trial->rounds == ROUNDS ? MOST_EXCESS * less : 0)) {
        trial->has_time = true;
        trial->rounds = 0;
        trial->usual = excess > 0 ? less - excess : less;
    } else if (++trial->rounds > ROUNDS) {
        back_off(trial);
    }
}

static void judge_rival(Trial *trial, float time) {
    bool is_slower = time > MOST_TO_WIN * trial->usual;
    if (is_slower && time < MOST_TO_WIN * trial->usual + JITTER_MS && trial->ties++ < MOST_TIES)
        return;
    if (is_slower || time < LEAST_TO_WIN * trial->usual) {
        trial->turn++;
        back_off(trial);
    } else if (++trial->rounds == ROUNDS) {
        pause_trials(trial);
    }
}

void note_votes(Trial *trial) {
    if (!trial->follows_votes) trial->before_votes = trial->latest;
    trial->follows_votes = true;
}

// Votes tell only that twins take long, and real grids may take longer. A trial then comes at once.
static void judge_votes(Trial *trial, float time) {
    trial->doubts_votes = time > (1 + MOST_DRIFT) * trial->before_votes;
    trial->before_votes = 0;
    if (!trial->doubts_votes) return;
    start_again(trial);
    trial->turn = WAY_TWINS;
}

void judge_trial(Trial *trial) {
    float time;
    trial->trees++;
    if (!trial->is_pending || cudaEventElapsedTime(&time, trial->start, trial->stop) != cudaSuccess)
        return;
    trial->is_pending = false;
    trial->latest = time;
    if (trial->before_votes != 0) judge_votes(trial, time);
    if (trial->way == WAY_USUAL) judge_usual(trial, time);
    else judge_rival(trial, time);
}

static bool has_won(const Trial *trial) {
    return trial->way != WAY_USUAL && trial->rounds == ROUNDS;
}

static uint32_t likely_rivals(const Trial *trial, uint32_t rivals) {
    if (trial->usual < SHORTEST_DISPATCHED_MS) rivals &= ~(1u << WAY_REAL_LONG_GRIDS);
    if (trial->usual > LONGEST_LAZY_MS) rivals &= ~(1u << WAY_LAZY);
    return rivals;
}

// The rivals take turns, and one that wins keeps its own.
static void take_up_rival(Trial *trial, uint32_t rivals) {
    while (!(rivals >> trial->turn % WAY_COUNT & 1)) trial->turn++;
    trial->way = trial->turn % WAY_COUNT;
    trial->ties = 0;
}

// For a tree that is to be timed, unless this finds that of no use.
static void choose_timed_way(Trial *trial, uint32_t rivals) {
    if (has_won(trial)) start_again(trial); // the trees may have changed
    if (trial->way != WAY_USUAL) {
        if (!(rivals >> trial->way & 1)) back_off(trial);
        return;
    }
    bool waits = rivals & MORE_RIVALS_SOON && trial->ties++ < MOST_TIES;
    uint32_t likely = likely_rivals(trial, rivals & ~MORE_RIVALS_SOON);
    if (waits || trial->usual == 0) return;
    if (!likely) back_off(trial);
    else if (trial->has_time) take_up_rival(trial, likely);
}

TrialPlan plan_trial(Trial *trial, uint32_t rivals, bool runs_alone) {
    bool may_be_timed = runs_alone && !trial->is_pending;
    if (may_be_timed && trial->trees >= trial->next_tree) choose_timed_way(trial, rivals);
    bool is_timed = may_be_timed && trial->trees >= trial->next_tree;
    bool takes_rival = rivals >> trial->way & 1 && (is_timed || has_won(trial));
    return (TrialPlan){takes_rival ? trial->way : WAY_USUAL, is_timed};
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
    for (uint32_t i = 0; context->kernels && i < context->manifest->kernel_count; i++) {
        const Trial *trial = &context->kernels[i].trial;
        if (trial->start) cudaEventDestroy(trial->start);
        if (trial->stop) cudaEventDestroy(trial->stop);
    }
}
