add_executable(trial_test trial_test.c ${PROJECT_SOURCE_DIR}/src/runtime/host/module/trial.c)
target_include_directories(trial_test SYSTEM PRIVATE ${BROOD_CUDA_INCLUDE})
add_test(NAME trial.choices COMMAND trial_test)
set_tests_properties(trial.choices PROPERTIES LABELS host)
