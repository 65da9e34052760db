// The passes that a program needs. Each file says what its pass needs and leaves.
#pragma once

#include "lower/analysis/analysis.h"
#include "lower/ir/copy.h"

// ---- Those in pipeline.c, in its order ----

void flatten_kernels(Program *program);       // flatten.c
void emulate_hardware(Program *program);      // emulate.c
void meet_before_matrices(Program *program);  // matrices.c
void fence_aliases(Program *program);         // aliases.c
void find_deferrals(Program *program);        // defer.c
void build_tasks(Program *program);           // task.c
void start_twins(Program *program);           // twin.c
void add_suspensions(Program *program);       // twin.c
void virtualise_twins(Program *program);      // context.c
void build_workers(Program *program);         // workers.c
void build_real_grids(Program *program);      // real.c
void build_roots(Program *program);           // roots.c
void settle_originals(Program *program);      // originals.c
void fill_table(Program *program);            // table.c
void fold_constants(Program *program);        // fold.c
void save_at_cold_calls(Program *program);    // cold.c
void remove_scheduler(Program *program);      // tidy.c
void mirror_recursion(Program *program);      // mirror.c
void bound_address_takers(Program *program);  // addresses.c
void limit_registers(Program *program);       // entry.c
void fit_callees_to_bounds(Program *program); // callees.c

Text write_manifest(const Program *program);
void dump_program(Program *program, Text *out);

// ---- Steps that several of them take ----

// clone.c
// Adds ORIGINAL$SUFFIX, which no other module sees. Its calls lead where the original's do.
PtxFunction *clone_function(Program *program, PtxFunction *original, const char *suffix);

// parameters.c
void dissolve_parameters(Program *program, Body *body);

// runtime.c
typedef enum Caller { BY_ROOT, BY_REAL_GRID, BY_TEAM, BY_TASK } Caller;
// `others` has other functions of the scheduler for some calls, and may be NULL.
void expand_runtime_calls(Program *program, const Kernel *kernel, Body *body, Caller caller,
                          const Map *others);

// defer.c
void defer_launches(Program *program, Body *body);

// held.c
// Expands the runtime calls of a root's body, and has it run the small children itself.
void expand_root(Program *program, Kernel *kernel, Body *body);

// task.c
// Points a load or a store at this offset past the start of the task's arguments.
void access_task_record(Builder *builder, const Kernel *kernel, PtxInst *inst, int64_t offset);

// context.c
typedef enum Virtual { AS_TWIN, AS_BATCH, AS_GRID, AS_TASK, AS_HELD } Virtual;
void virtualise(Program *program, const Kernel *kernel, Body *body, Virtual form);

// table.c
// Adds the kernel if it is new there. NULL has place 0.
uint32_t place_in_table(Program *program, PtxFunction *kernel);

// questions.c
// Gives each slot from `first` to just before `end` a register.
void assign_slots(Program *program, Body *body, BroodSlot first, BroodSlot end);
// The same for one instruction, with the registers for those slots given.
void assign_slot(Program *program, PtxInst *inst, BroodSlot first, BroodSlot end,
                 const PtxOperand *registers);
// `kernel` is NULL for code that belongs to the whole graph.
void answer_facts(Program *program, const Graph *graph, const Kernel *kernel, Body *body);
void answer_settings(Program *program, Body *body, PtxVariable *settings);
// Makes one slot or setting a constant, ahead of those. `question` is "get" or "setting".
void answer_with(Program *program, Body *body, const char *question, int64_t which, uint32_t value);
