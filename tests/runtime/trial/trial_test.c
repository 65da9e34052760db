// Which trees get real long grids, given made-up times in place of CUDA's events.
#include "../../base/expect.h"
#include "runtime/host/module/runtime.h"

enum { TREES = 24 };

static const float NEVER_ENDS = -1;
static float timed; // what the last timed tree took

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    *event = (cudaEvent_t)&timed;
    return flags & cudaEventDisableTiming ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return event && !stream ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return event ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t cudaEventElapsedTime(float *time, cudaEvent_t start, cudaEvent_t stop) {
    *time = timed;
    return start && stop && timed != NEVER_ENDS ? cudaSuccess : cudaErrorNotReady;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

typedef float Program(int tree, bool is_real);

// A letter for each of the last TREES of `count`: R for real grids, and w for workers.
static const char *choices(Program *program, int count, bool runs_alone) {
    static char letters[TREES + 1];
    GraphState state = {0};
    for (int tree = 0; tree < count; tree++) {
        state.trees++;
        TrialPlan plan = plan_trial(&state, runs_alone);
        if (tree >= count - TREES) letters[tree - count + TREES] = "wR"[plan.has_real_long_grids];
        if (!plan.is_timed) continue;
        EXPECT_EQUAL(start_trial(&state.trial, NULL), cudaSuccess);
        EXPECT_EQUAL(stop_trial(&state.trial, NULL), cudaSuccess);
        timed = program(tree, plan.has_real_long_grids);
    }
    return letters;
}

#define PROGRAM(name, time)                                                                        \
    static float name(int tree, bool is_real) { return (void)tree, (void)is_real, (float)(time); }

PROGRAM(gains, is_real ? 2 : 3)
PROGRAM(loses, is_real ? 3 : 2)
PROGRAM(starts_cold, tree ? gains(tree, is_real) : 9)
PROGRAM(is_short, gains(tree, is_real) / 20)
PROGRAM(alternates, gains(tree, is_real) * (float)(1 + tree % 2))
PROGRAM(gains_once, tree == 2 ? 1 : loses(tree, is_real))
PROGRAM(shrinks_later, gains(tree, is_real) / (tree < 50 ? 1.0F : 100.0F))
PROGRAM(runs_ahead, tree < 2 ? 3 : NEVER_ENDS)

int main(void) {
    EXPECT_TEXT(choices(gains, TREES, true), "wwRRRRRRRRRRRRRRRRRRRRRR");
    EXPECT_TEXT(choices(gains, 1000, true), "RRRRRRRRRRRRRRRRRRRRRRRR");
    EXPECT_TEXT(choices(gains, TREES, false), "wwwwwwwwwwwwwwwwwwwwwwww");
    EXPECT_TEXT(choices(loses, TREES, true), "wwRwwwwwwwwwwwwwwRwwwwww");
    EXPECT_TEXT(choices(starts_cold, TREES, true), "wwwRRRRRRRRRRRRRRRRRRRRR");
    EXPECT_TEXT(choices(is_short, TREES, true), "wwwwwwwwwwwwwwwwwwwwwwww");
    EXPECT_TEXT(choices(alternates, TREES, true), "wwwwwwwwwwwwwwwwwwwwwwww");
    EXPECT_TEXT(choices(gains_once, TREES, true), "wwRRwwwwwwwwwwwwwwwwwRww");
    EXPECT_TEXT(choices(shrinks_later, 100, true), "wwwwwwwwwwwwwwwwwwwwwwww");
    EXPECT_TEXT(choices(runs_ahead, TREES, true), "wwRwwwwwwwwwwwwwwwwwwwww");
    return 0;
}
