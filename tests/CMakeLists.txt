# broodcc_NAME has NAME.cu as its scheduler, since its own object wins over the library's.
# Further arguments are options for compiling it.
function(add_broodcc_variant name)
  file(GLOB_RECURSE scheduler CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/runtime/device/*
       ${PROJECT_SOURCE_DIR}/src/abi/*.h)
  set(ptx ${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx)
  add_custom_command(
    OUTPUT ${ptx}
    COMMAND ${BROOD_NVCC} -ptx -rdc=true -arch=compute_75 -I${PROJECT_SOURCE_DIR}/src ${ARGN}
            ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu -o ${ptx}
    DEPENDS ${name}.cu ${scheduler}
    VERBATIM)

  set(embedding ${PROJECT_SOURCE_DIR}/src/runtime/device/ptx.c)
  add_executable(broodcc_${name} ${PROJECT_SOURCE_DIR}/src/driver/main.c ${embedding} ${ptx})
  set_source_files_properties(${embedding} PROPERTIES OBJECT_DEPENDS ${ptx})
  target_compile_definitions(broodcc_${name} PRIVATE BROOD_SCHEDULER_PTX="${ptx}"
                                                     BROOD_VERSION="${PROJECT_VERSION}")
  target_link_libraries(broodcc_${name} PRIVATE brood_driver)
  add_dependencies(broodcc_${name} broodcc) # for the files beside it
endfunction()

# Every subfolder with a CMakeLists.txt is a suite of CTest tests. Exit status 77 means skipped.
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)

file(GLOB_RECURSE suites CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*/CMakeLists.txt)
list(FILTER suites EXCLUDE REGEX "/driver/project/")
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
