# `brood run` puts this folder first in the program's library path.
set(cpu_dir ${BROOD_LIBRARY_DIR}/cpu)
include_directories(SYSTEM ${BROOD_CUDA_INCLUDE})

file(STRINGS ${BROOD_CUDA_INCLUDE}/cuda_runtime_api.h version REGEX "^#define +CUDART_VERSION ")
string(REGEX MATCH "[0-9][0-9]" toolkit_major "${version}")

add_library(brood_cudart OBJECT
  array_copies.c arrays.c capture.c contexts.c copies.c device.c errors.c events.c handles.c
  launch.c libraries.c memory.c modules.c observe.c per_thread.c pools.c runtime.c streams.c
  textures.c unsupported.c
  graph/conditions.c graph/graph.c graph/instances.c graph/nodes.c graph/objects.c)

foreach(major 12 13)
  configure_file(exports.map.in exports${major}.map @ONLY)
  add_library(brood_cudart${major} SHARED properties.c versions.c)
  target_compile_definitions(brood_cudart${major}
    PRIVATE RUNTIME_MAJOR=${major} TOOLKIT_MAJOR=${toolkit_major})
  target_link_libraries(brood_cudart${major}
    PRIVATE brood_cudart brood_check brood_stale brood_tracer brood_vm brood_ptx pthread)
  # nodelete: the device's threads may outlast the plugin that brought this library in.
  target_link_options(brood_cudart${major} PRIVATE
    "LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports${major}.map"
    LINKER:-Bsymbolic,-z,nodelete,--no-undefined)
  set_target_properties(brood_cudart${major} PROPERTIES
    OUTPUT_NAME cudart SUFFIX .so.${major} LIBRARY_OUTPUT_DIRECTORY ${cpu_dir})
endforeach()

install(TARGETS brood_cudart12 brood_cudart13 LIBRARY DESTINATION lib/brood/cpu)
