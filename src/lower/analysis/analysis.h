// The analyses that the passes share. None changes any code.
#pragma once

#include "lower/analysis/calls.h"
#include "lower/analysis/values.h"
#include "lower/ir/build.h"
#include "ptx/analysis/flow.h"

// facts.c
Kernel *kernel_for(Program *program, PtxFunction *function);
void find_facts(Program *program);
bool shares_nothing(const Kernel *kernel); // among the threads of a block
bool has_space_for_settings(const Program *program, const Kernel *kernel);
// "FILE:LINE: kernel NAME ...", for something that `kernel` does at `inst`, which may be NULL.
const char *describe(Program *program, const Kernel *kernel, const PtxInst *inst,
                     const char *reason);

// polls.c
typedef struct Polls {
    Insts all;
    Insts in_place; // those that may come round to the same address, unlike a walk through a tree
} Polls;

Polls find_polls(Program *program, Body *body);
// Whether it goes round some loop only when a launch or a malloc has failed.
bool retries_launches(Program *program, const Kernel *kernel);

// awaited.c
bool is_cubs(const Kernel *kernel);
Awaited find_awaited(Arena *arena, const Kernel *kernel, const Uses *uses, const Polls *polls);

// even.c
bool is_even(const Kernel *kernel, const PtxFlow *flow);

// meetings.c
PtxOperand *mask_of(const PtxInst *collective);
int64_t constant_mask(const Uses *uses, const PtxInst *collective); // or -1
// For each block, whether a warp collective there may meet lanes that are at another.
bool *find_mixed_meetings(const PtxFlow *flow);

// one_block.c
bool launches_from_one_block(Program *program, const Kernel *kernel);
bool launches_from_one_thread(Program *program, const Kernel *kernel); // of each row of a block
// Those two are guesses. This is sure, again of each row.
bool only_first_thread_calls(Program *program, const Kernel *kernel);

// graphs.c
void find_graphs(Program *program);

// steady.c
void find_steady_kernels(Program *program, const Kernels *parents);
bool has_launching_child(const Kernel *kernel);

// suspensions.c
void choose_suspensions(Graph *graph);
bool may_poll_for_later_work(const Kernel *kernel);
bool reserves_teams(const Kernel *kernel); // for all blocks of a grid, before it starts

// tasks.c
void choose_tasks(const Program *program, Graph *graph);

// executors.c
void choose_executors(Program *program);
bool must_keep_twin(const Kernel *kernel); // where it has one
// What NVIDIA's runtime does badly; see the scheduler's job.cuh and carveout.cuh.
bool is_misaligned(const Kernel *kernel);
bool loses_by_bounds(const Kernel *kernel);
bool must_be_seeded(const Kernel *kernel);
bool may_be_seeded(const Kernel *kernel);
