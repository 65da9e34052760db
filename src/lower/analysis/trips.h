// Whether a loop's number of trips is settled when it begins.
#pragma once

#include "lower/analysis/loops.h"
#include "lower/analysis/values.h"

bool has_settled_trips(const PtxFlow *flow, const Uses *uses, const Loop *loop);
