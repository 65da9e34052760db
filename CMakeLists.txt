cmake_minimum_required(VERSION 3.20)
project(brood VERSION 0.2.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# What the programs need at run time lies here, at ../lib/brood from their own folder.
set(BROOD_LIBRARY_DIR ${CMAKE_BINARY_DIR}/lib/brood)
file(MAKE_DIRECTORY ${BROOD_LIBRARY_DIR})

# The suffix finds NVIDIA's wheels, when pip builds ours.
find_program(BROOD_NVCC nvcc PATHS ${BROOD_LIBRARY_DIR}/cuda/bin PATH_SUFFIXES nvidia/cu13/bin
             REQUIRED)
# Only nvcc knows its toolkit, since it may be a script that runs the real one.
execute_process(COMMAND ${BROOD_NVCC} --dryrun -E a.cu ERROR_VARIABLE plan)
string(REGEX MATCH "_HERE_=([^\n]*)" plan "${plan}")
get_filename_component(BROOD_CUDA_ROOT "${CMAKE_MATCH_1}/.." REALPATH)
find_path(BROOD_CUDA_INCLUDE cuda_runtime_api.h REQUIRED HINTS ${BROOD_CUDA_ROOT}/include
          ${BROOD_CUDA_ROOT}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)

add_compile_definitions(_GNU_SOURCE)
option(BROOD_WERROR "Treat compiler warnings as errors" ON)
# Later toolkits wrap fields of their structures in unions, which older ones cannot have braces for.
add_compile_options(-Wall -Wextra -Wno-missing-braces $<$<BOOL:${BROOD_WERROR}>:-Werror>)
include_directories(src)
enable_testing()

# The build tree is laid out like an installed one. For another processor, broodcc compiles the host
# code again, so its sources come along.
set(copies COMMAND ${CMAKE_COMMAND} -E rm -rf ${BROOD_LIBRARY_DIR}/src)
foreach(folder abi runtime/host runtime/hooks)
  list(APPEND copies COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/src/${folder}
       ${BROOD_LIBRARY_DIR}/src/${folder})
endforeach()
add_custom_target(brood_headers ALL ${copies}
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/include ${CMAKE_BINARY_DIR}/include)

foreach(folder base ptx runtime/device lower runtime/host runtime/hooks sim/vm sim/check sim/stale
        sim/tracer trace sim/cudart sim/libcuda driver cache jit cli)
  add_subdirectory(src/${folder})
endforeach()
option(BROOD_TESTS "Build the tests" ON)
if(BROOD_TESTS)
  add_subdirectory(tests)
endif()

install(DIRECTORY include/ DESTINATION include)
install(DIRECTORY ${BROOD_LIBRARY_DIR}/src DESTINATION lib/brood PATTERN CMakeLists.txt EXCLUDE)
install(DIRECTORY examples DESTINATION share/brood)
install(DIRECTORY docs/man/ DESTINATION share/man/man1)
install(DIRECTORY docs/ DESTINATION share/doc/brood PATTERN man EXCLUDE)
# A compiler that `make` fetched goes along with `make install`, but into no package.
install(DIRECTORY ${BROOD_LIBRARY_DIR}/cuda DESTINATION lib/brood USE_SOURCE_PERMISSIONS OPTIONAL
        MESSAGE_NEVER COMPONENT fetched EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "the brood maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Toolchain for CUDA programs whose kernels launch kernels")
set(CPACK_PACKAGE_DESCRIPTION "Builds, runs and checks CUDA programs that use dynamic parallelism.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "binutils, g++")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cuda-toolkit | nvidia-cuda-toolkit")
include(CPack)
