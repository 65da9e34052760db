// What to do, and what to say, when a device link fails. The build is holding its log, in which the
// link's messages start at `logged`.
#pragma once

#include "driver/link/inputs.h"

// The first error of an attempt that began when the log had `logged` bytes.
const char *failure_reason(Build *build, size_t logged);
// Whether another attempt is worth its time: the program itself lacks and repeats no symbol.
bool failure_may_be_cured(Build *build, const Step *nvlink);

// After the lowered link has failed. If nvcc's own would succeed, takes the failure back and
// returns a note about it. If not, returns NULL and leaves the failure that is closest to the
// cause.
const char *failure_recover(Build *build, const Step *nvlink, size_t logged);

// After nvcc's own link has failed: says so if that is for lack of lowering.
void failure_explain(Build *build, const Inputs *inputs, size_t logged);
