add_broodcc_variant(hasty)
add_test(NAME turns.end_anywhere
         COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/tests/cases/run.py --build ${CMAKE_BINARY_DIR}
                 --compiler broodcc_hasty --flags=--brood-cpu --devices cpu-lowered --seeds 2
                 "^launch/(wide_grids_|blocks_of_other|relaunch_order|one_thread_forks|streams_and)"
                 "^wait/(one_thread_joins|uneven_waits)$" --trees 2 --wait-trees 2 --seed 20)
