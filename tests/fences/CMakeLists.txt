add_broodcc_variant(located -lineinfo)

# A sample: a release, an acquire and a block's fence. The whole survey takes no arguments.
add_test(NAME fences.removed COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/remove.py
         --build ${CMAKE_BINARY_DIR} --jobs 1 --seeds 2
         --only " (drop_count|load_record|form_teams):" "^handoffs/(ancestors|wait_is_over)$")
