// No fact tells whether a tree is faster under NVIDIA's runtime, with its long grids as real ones,
// or with a lazy root: each can win or lose by half. So where a kernel's trees repeat, the host
// times them. Two trees in the usual way must take about as long as each other, and then two in
// the rival way must both beat them. Nobody waits for a time: where the host runs ahead, all four
// are launched in a row, and judged later.
#include "runtime/host/module/runtime.h"

enum {
    ROUNDS = TRIAL_ROUNDS,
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

// Counted from the oldest that has yet to be judged.
static Timing *timing_at(Trial *trial, uint32_t place) {
    return &trial->timings[(trial->judged + place) % MOST_TIMINGS];
}

static void pause_trials(Trial *trial) {
    uint64_t pause = (BACKOFF - 1) * trial->trees;
    trial->next_tree = trial->trees + (pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE);
}

static void start_again(Trial *trial) {
    trial->way = WAY_USUAL;
    trial->has_time = false;
    trial->rounds = trial->ties = 0;
    for (uint32_t i = 0; i < trial->pending; i++) timing_at(trial, i)->way = WAY_COUNT;
}

static void back_off(Trial *trial) {
    start_again(trial);
    pause_trials(trial);
}

// A process's first tree is slow, so there is a round to spare. If the times still differ a little,
// a rival must win by that much more.
static void judge_usual(Trial *trial, float time) {
    float earlier = trial->usual, less = earlier < time ? earlier : time;
    float excess = earlier + time - 2 * less - MOST_DRIFT * less - JITTER_MS;
    if (trial->has_time && !trial->pending) return;
    trial->usual = time;
    if (time * (float)trial->trees < LEAST_SPENT_MS) {
        back_off(trial);
    } else if ((trial->rounds || trial->has_time) &&
               excess < (trial->rounds >= ROUNDS || trial->pending ? MOST_EXCESS * less : 0)) {
        trial->has_time = true;
        trial->rounds = 0;
        trial->usual = excess > 0 ? less - excess : less;
    } else if (trial->has_time || ++trial->rounds > ROUNDS + (trial->pending > 0)) {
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
static bool loses_by_votes(Trial *trial, float time) {
    if (trial->before_votes == 0) return false;
    trial->doubts_votes = time > (1 + MOST_DRIFT) * trial->before_votes;
    trial->before_votes = 0;
    if (!trial->doubts_votes) return false;
    start_again(trial);
    trial->turn = WAY_TWINS;
    return true;
}

static void judge_timing(Trial *trial, Way way, float time) {
    trial->latest = time;
    if (loses_by_votes(trial, time) || way == WAY_USUAL) {
        judge_usual(trial, time);
    } else if (!trial->has_time) {
        back_off(trial);
    } else {
        trial->way = way;
        judge_rival(trial, time);
    }
}

void judge_trial(Trial *trial) {
    trial->trees++;
    while (trial->pending) {
        const Timing *timing = timing_at(trial, 0);
        float time;
        if (cudaEventElapsedTime(&time, timing->start, timing->stop) != cudaSuccess) return;
        trial->judged++, trial->pending--;
        if (timing->way != WAY_COUNT) judge_timing(trial, timing->way, time);
    }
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
static Way take_up_rival(Trial *trial, uint32_t rivals) {
    while (!(rivals >> trial->turn % WAY_COUNT & 1)) trial->turn++;
    trial->ties = 0;
    return trial->turn % WAY_COUNT;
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
    if (waits || !(trial->rounds || trial->has_time)) return;
    if (!likely) back_off(trial);
    else if (trial->has_time) trial->way = take_up_rival(trial, likely);
}

// The way in which to time a tree behind others that are being timed, or WAY_COUNT for none.
static Way choose_way_ahead(Trial *trial, uint32_t rivals) {
    Way last = timing_at(trial, trial->pending - 1)->way;
    uint32_t alike = last == WAY_USUAL ? trial->has_time : trial->rounds * (last == trial->way);
    for (uint32_t i = 0; i < trial->pending; i++) alike += timing_at(trial, i)->way == last;
    if (last == WAY_COUNT || (last != WAY_USUAL && !(rivals >> last & 1))) return WAY_COUNT;
    if (alike < ROUNDS) return last;
    uint32_t likely = likely_rivals(trial, rivals);
    if (last != WAY_USUAL || trial->usual == 0 || !likely || likely & MORE_RIVALS_SOON)
        return WAY_COUNT;
    return take_up_rival(trial, likely);
}

// The way in which to time the tree, or WAY_COUNT for none.
static Way find_timed_way(Trial *trial, uint32_t rivals) {
    if (trial->trees < trial->next_tree) return WAY_COUNT;
    if (trial->pending) return choose_way_ahead(trial, rivals);
    choose_timed_way(trial, rivals);
    return trial->trees < trial->next_tree ? WAY_COUNT : trial->way;
}

TrialPlan plan_trial(Trial *trial, uint32_t rivals, bool runs_alone) {
    Way timed = runs_alone ? find_timed_way(trial, rivals) : WAY_COUNT;
    if (timed == WAY_COUNT)
        return (TrialPlan){has_won(trial) && rivals >> trial->way & 1 ? trial->way : WAY_USUAL,
                           false};
    timing_at(trial, trial->pending)->way = timed;
    return (TrialPlan){timed, true};
}

cudaError_t start_trial(Trial *trial, cudaStream_t stream) {
    Timing *timing = timing_at(trial, trial->pending);
    if (!timing->start) TRY(cudaEventCreateWithFlags(&timing->start, cudaEventDefault));
    if (!timing->stop) TRY(cudaEventCreateWithFlags(&timing->stop, cudaEventDefault));
    return cudaEventRecord(timing->start, stream);
}

cudaError_t stop_trial(Trial *trial, cudaStream_t stream) {
    TRY(cudaEventRecord(timing_at(trial, trial->pending)->stop, stream));
    trial->pending++;
    return cudaSuccess;
}

void forget_trials(Context *context) {
    for (uint32_t i = 0; context->kernels && i < context->manifest->kernel_count; i++)
        for (uint32_t j = 0; j < MOST_TIMINGS; j++) {
            const Timing *timing = &context->kernels[i].trial.timings[j];
            if (timing->start) cudaEventDestroy(timing->start);
            if (timing->stop) cudaEventDestroy(timing->stop);
        }
}
