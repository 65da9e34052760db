# Built for the oldest architecture, so that it links with PTX for any.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS *.cuh *.h ${PROJECT_SOURCE_DIR}/src/abi/*.h)
set(ptx ${CMAKE_CURRENT_BINARY_DIR}/scheduler.ptx)
add_custom_command(
  OUTPUT ${ptx}
  COMMAND ${BROOD_NVCC} -ptx -rdc=true -arch=compute_75 -Werror all-warnings
          -I${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR}/scheduler.cu -o ${ptx}
  DEPENDS scheduler.cu ${headers}
  VERBATIM)

add_library(brood_sched STATIC ptx.c ${ptx})
set_source_files_properties(ptx.c PROPERTIES OBJECT_DEPENDS ${ptx})
target_compile_definitions(brood_sched PRIVATE BROOD_SCHEDULER_PTX="${ptx}")
