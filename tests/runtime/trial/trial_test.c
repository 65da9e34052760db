// Which way each tree takes, given made-up times in place of CUDA's events.
#include <limits.h>

#include "../../base/expect.h"
#include "runtime/host/module/runtime.h"

enum { TREES = 24, MOST_EVENTS = 2 * MOST_TIMINGS };

// Of the tree that an event was last recorded for.
typedef struct Event {
    float time;
    int tree;
} Event;

static Event events[MOST_EVENTS], launched;
static int event_count;
static int lead; // the trees that the host is ahead of the device

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    EXPECT(event_count < MOST_EVENTS);
    *event = (cudaEvent_t)&events[event_count++];
    return flags & cudaEventDisableTiming ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    *(Event *)event = launched;
    return stream ? cudaErrorInvalidResourceHandle : cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return event ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t cudaEventElapsedTime(float *time, cudaEvent_t start, cudaEvent_t stop) {
    const Event *timed = (const Event *)stop;
    EXPECT_EQUAL(((const Event *)start)->tree, timed->tree);
    *time = timed->time;
    return timed->tree + lead < launched.tree ? cudaSuccess : cudaErrorNotReady;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

typedef float Program(int tree, Way way);

enum { BYPASS = 1 << WAY_BYPASS, REAL = 1 << WAY_REAL_LONG_GRIDS, LAZY = 1 << WAY_LAZY };

static int barred_tree = -1;      // which has no rivals
static int first_voted = INT_MAX; // which has real grids by the votes
static int first_offer, timed_trees;

// A letter for each of the last TREES of `count`: the rival's first, or a dot for the usual way.
static const char *choices(Program *program, int count, uint32_t rivals, bool runs_alone) {
    static char letters[TREES + 1];
    Trial trial = {0};
    event_count = 0;
    for (int tree = 0; tree < count; tree++) {
        launched.tree = tree;
        uint32_t offered = tree < first_offer ? MORE_RIVALS_SOON : tree == barred_tree ? 0 : rivals;
        if (tree > first_voted) note_votes(&trial);
        judge_trial(&trial);
        offered |= (uint32_t)trial.doubts_votes << WAY_TWINS;
        TrialPlan plan = plan_trial(&trial, offered, runs_alone);
        timed_trees += plan.is_timed;
        if (tree >= count - TREES) letters[tree - count + TREES] = ".BPTRL"[plan.way];
        if (!plan.is_timed) continue;
        EXPECT(trial.pending < MOST_TIMINGS);
        launched.time = program(tree, plan.way);
        EXPECT_EQUAL(start_trial(&trial, NULL), cudaSuccess);
        EXPECT_EQUAL(stop_trial(&trial, NULL), cudaSuccess);
    }
    return letters;
}

#define PROGRAM(name, time)                                                                        \
    static float name(int tree, Way way) { return (void)tree, (void)way, (float)(time); }

PROGRAM(gains, way ? 2 : 3)
PROGRAM(loses, way ? 3 : 2)
PROGRAM(starts_cold, tree ? gains(tree, way) : 9)
PROGRAM(is_short, gains(tree, way) / 20)
PROGRAM(is_tiny, gains(tree, way) / 50)
PROGRAM(alternates, gains(tree, way) * (float)(1 + tree % 2))
PROGRAM(wavers, gains(tree, way) * (1 + 0.15 * (tree % 2)))
PROGRAM(wavers_more_than_it_gains, way ? 2.9 : 3 + 0.45 * (tree % 2))
PROGRAM(gains_once, tree == 2 ? 1 : loses(tree, way))
PROGRAM(gains_by_real, way == WAY_BYPASS ? 4 : gains(tree, way))
PROGRAM(shrinks, gains(tree, way) / (tree < 2 ? 1.0F : 100.0F))
PROGRAM(ties_at_first, tree < 11 ? 0.06 : is_tiny(tree, way))
PROGRAM(loses_later, tree < 10 ? gains(tree, way) : loses(tree, way))
PROGRAM(loses_by_votes, tree < 2 || way == WAY_TWINS ? 2 : 3)
PROGRAM(gains_by_votes, tree < 2 || way ? 3 : 2)
PROGRAM(grows, starts_cold(tree, way) * (1 + 0.02 * tree * tree / 8))

int main(void) {
    EXPECT_TEXT(choices(gains, TREES, REAL, true), "..RRRRRRRRRRRRRRRRR..RRR");
    EXPECT_TEXT(choices(gains, 1000, REAL, true), "RRRRRRRRRRRRRRRRRRRRRRRR");
    EXPECT_TEXT(choices(gains, TREES, REAL, false), "........................");
    EXPECT_TEXT(choices(gains, TREES, LAZY, true), "........................");
    EXPECT_TEXT(choices(loses, TREES, REAL, true), "..R..............R......");
    EXPECT_TEXT(choices(starts_cold, TREES, REAL, true), "...RRRRRRRRRRRRRRRRRRRR.");
    EXPECT_TEXT(choices(is_short, TREES, REAL, true), "........................");
    EXPECT_TEXT(choices(is_short, TREES, BYPASS, true), "..BBBBBBBBBBBBBBBBB..BBB");
    EXPECT_TEXT(choices(is_tiny, TREES, REAL | LAZY, true), ".........LLLLLLLLLLLLLLL");
    EXPECT_TEXT(choices(ties_at_first, TREES, LAZY, true), ".........LLLLLLLLLLLLLLL");
    EXPECT_TEXT(choices(alternates, TREES, REAL, true), "........................");
    EXPECT_TEXT(choices(wavers, TREES, REAL, true), "...RRRRRRRRRRRRRRRRRRRR.");
    EXPECT_TEXT(choices(wavers_more_than_it_gains, TREES, REAL, true), "...R..................R.");
    EXPECT_TEXT(choices(gains_once, TREES, REAL, true), "..RR.................R..");
    EXPECT_TEXT(choices(gains_by_real, TREES, BYPASS | REAL, true), "..B..............RRRRRRR");
    EXPECT_TEXT(choices(shrinks, TREES, BYPASS, true), "..B..............BBBBBBB");
    EXPECT_TEXT(choices(loses_later, TREES, REAL, true), "..RRRRRRRRRRRRRRRRR..R..");
    lead = 1;
    EXPECT_TEXT(choices(starts_cold, TREES, REAL, true), "....RR.RRRRRRRRRRRRRRRRR");
    EXPECT_TEXT(choices(alternates, TREES, REAL, true), "........................");
    lead = 4;
    EXPECT_TEXT(choices(starts_cold, TREES, REAL, true), ".......RR....RRRRRRRRRRR");
    EXPECT_TEXT(choices(grows, TREES, REAL, true), ".......RR....RRRRRRRRRRR");
    EXPECT_TEXT(choices(loses, TREES, REAL, true), "......RR................");
    EXPECT_TEXT(choices(alternates, TREES, REAL, true), ".......RR...............");
    lead = TREES;
    EXPECT_TEXT(choices(gains, TREES, REAL, true), "........................");
    lead = 0;
    first_voted = 2;
    EXPECT_TEXT(choices(loses_by_votes, TREES, BYPASS, true), "..B.TTTTTTTTTTTTTTTTTTTT");
    EXPECT_TEXT(choices(gains_by_votes, TREES, BYPASS, true), "..B..............B......");
    first_voted = INT_MAX;
    timed_trees = 0;
    choices(gains, 6, LAZY, true);
    EXPECT_EQUAL(timed_trees, 1);
    first_offer = 3;
    EXPECT_TEXT(choices(gains, TREES, BYPASS, true), "...BBBBBBBBBBBBBBBBBBBB.");
    first_offer = 0;
    barred_tree = 9;
    EXPECT_TEXT(choices(gains, TREES, BYPASS, true), "..BBBBBBB.BBBBBBBBB..BBB");
    barred_tree = 3;
    EXPECT_TEXT(choices(gains, TREES, BYPASS, true), "..B..............BBBBBBB");
    return 0;
}
