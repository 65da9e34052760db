// Whatever an operation gives for values in two ranges lies in the range that it gives for those.
#include <stdlib.h>

#include "../base/expect.h"
#include "abi/range.h"

enum { TRIALS = 200000 };

static unsigned short seed[3] = {1, 2, 3};

// Of any size, so that some products overflow.
static int64_t any_integer(void) { return jrand48(seed) / (1L << nrand48(seed) % 32); }

static int64_t any_within(BroodRange range) {
    int64_t width = (int64_t)range.high - range.low, choice = nrand48(seed);
    return choice % 4 < 2 ? range.low + choice % 2 * width : range.low + choice % (width + 1);
}

static BroodRange any_range(void) {
    int64_t a = any_integer(), b = any_integer();
    return brood_range(brood_lesser(a, b), brood_greater(a, b));
}

// As 64-bit instructions would, and unsigned where the lowering allows that.
static int64_t result_of(BroodRangeOp op, int64_t a, int64_t b) {
    switch (op) {
    case BROOD_RANGE_ADD: return a + b;
    case BROOD_RANGE_SUBTRACT: return a - b;
    case BROOD_RANGE_MULTIPLY: return a * b;
    case BROOD_RANGE_DIVIDE: return b ? (int64_t)((uint64_t)a / (uint64_t)b) : INT64_MAX;
    case BROOD_RANGE_REMAINDER: return b ? (int64_t)((uint64_t)a % (uint64_t)b) : INT64_MAX;
    case BROOD_RANGE_MIN: return brood_lesser(a, b);
    case BROOD_RANGE_MAX: return brood_greater(a, b);
    case BROOD_RANGE_EITHER: return a % 2 ? a : b;
    case BROOD_RANGE_NATURAL: return (uint32_t)a;
    default: return a;
    }
}

int main(void) {
    for (int op = 0; op < BROOD_RANGE_OPS; op++) {
        int bounded = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            BroodRange first = any_range(), second = any_range();
            BroodRange range = brood_combine((BroodRangeOp)op, first, second);
            int64_t a = any_within(first), b = any_within(second);
            if (!brood_is_bounded(range) || (op == BROOD_RANGE_AT_MOST && a > b)) continue;
            int64_t result = result_of((BroodRangeOp)op, a, b);
            if (result < range.low || result > range.high)
                FAIL("operation %d on %ld and %ld leaves its range", op, a, b);
            bounded++;
        }
        EXPECT(bounded > TRIALS / 20);
    }
}
