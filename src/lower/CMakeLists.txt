add_library(brood_lower STATIC
  pipeline.c
  ir/build.c ir/copy.c
  analysis/allowed.c analysis/awaited.c analysis/bounds.c analysis/calls.c analysis/conditions.c
  analysis/constants.c analysis/evaluate.c analysis/even.c analysis/executors.c analysis/facts.c
  analysis/forks.c analysis/graphs.c analysis/loops.c analysis/meetings.c analysis/one_block.c
  analysis/polls.c analysis/reach.c analysis/steady.c analysis/suspensions.c analysis/tasks.c
  analysis/terms.c analysis/trips.c analysis/values.c
  opt/barriers.c opt/bypass.c opt/forecast.c opt/hazards.c opt/heap.c opt/independence.c
  opt/overlap.c opt/persistent.c opt/relaunch.c opt/streams.c opt/tails.c
  passes/addresses.c passes/aliases.c passes/callees.c passes/clone.c passes/cold.c passes/context.c
  passes/defer.c passes/dump.c passes/emulate.c passes/entry.c passes/flatten.c passes/fold.c
  passes/held.c passes/manifest.c passes/matrices.c passes/mirror.c passes/originals.c
  passes/parameters.c passes/questions.c passes/real.c passes/recursion.c passes/roots.c
  passes/runtime.c passes/suspend.c passes/table.c passes/task.c passes/tidy.c passes/twin.c
  passes/workers.c)
target_link_libraries(brood_lower PUBLIC brood_ptx brood_sched)
