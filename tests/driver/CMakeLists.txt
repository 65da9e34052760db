add_executable(driver_units units.c)
target_link_libraries(driver_units PRIVATE brood_driver)
add_test(NAME driver.units COMMAND driver_units ${CMAKE_CURRENT_SOURCE_DIR}/plans)

add_executable(driver_fuzz_replay fuzz_plan.c)
target_link_libraries(driver_fuzz_replay PRIVATE brood_driver)
file(GLOB plans ${CMAKE_CURRENT_SOURCE_DIR}/plans/*)
add_test(NAME driver.fuzz_replay COMMAND driver_fuzz_replay ${plans})
set_tests_properties(driver.units driver.fuzz_replay PROPERTIES LABELS host)

function(add_build_tests script)
  foreach(class ${ARGN})
    string(TOLOWER ${class} name)
    add_test(NAME driver.${name} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/${script}
                                         ${CMAKE_BINARY_DIR} ${BROOD_NVCC} ${CMAKE_COMMAND} ${class})
    set_tests_properties(driver.${name} PROPERTIES SKIP_RETURN_CODE 77)
  endforeach()
endfunction()
add_build_tests(builds.py LikeNvcc Failures Linking Projects)
add_build_tests(outputs.py DeviceCode Architectures LinkErrors)
add_build_tests(surroundings.py Cross OldLibc BuildTools FirstRelease)

# Built on request, in a tree that is configured as docs/testing.md says.
if(CMAKE_C_FLAGS MATCHES "fuzzer-no-link")
  add_executable(driver_fuzz EXCLUDE_FROM_ALL fuzz_plan.c)
  target_compile_definitions(driver_fuzz PRIVATE WITH_LIBFUZZER)
  target_link_libraries(driver_fuzz PRIVATE brood_driver -fsanitize=fuzzer)
endif()
