// Whether a loop may be a wait for another thread.
#pragma once

#include "lower/analysis/loops.h"
#include "lower/analysis/values.h"

// False only if a thread that is left alone is sure to come out of it.
bool may_wait(const PtxFlow *flow, const Uses *uses, const Loop *loop);
// Whether a min or max runs only for an offer that beats a bound which it then tightens, and so is
// no wait. In bounds.c.
bool improves_bound(const PtxFlow *flow, const Uses *uses, const PtxInst *atom);
// Whether a load has the same addresses on every trip. `carried` are live at the loop's header.
bool starts_over(const PtxFlow *flow, const Uses *uses, const Loop *loop,
                 const PtxRegisters *carried, const PtxInst *load);
