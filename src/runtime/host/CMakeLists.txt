# One relocatable object, which broodcc joins to each lowered image. It ends up in users' programs,
# however brood itself is built.
add_library(brood_host_modules OBJECT
  module/attributes.c module/bypass.c module/context.c module/describe.c module/driver.c
  module/forecast.c module/gate.c module/image.c module/launch.c module/limits.c module/peers.c
  module/plan.c module/pools.c module/prime.c module/setup.c module/slots.c module/trace.c
  module/trial.c module/unload.c module/votes.c module/workers.c)
add_library(brood_host_hooks OBJECT interpose/attach.c interpose/closer.c)
foreach(part brood_host_modules brood_host_hooks)
  target_include_directories(${part} SYSTEM PRIVATE ${BROOD_CUDA_INCLUDE})
  target_compile_options(${part} PRIVATE -O2 -g0 -fno-lto -fno-sanitize=all)
  list(APPEND objects $<TARGET_OBJECTS:${part}>)
endforeach()

add_custom_command(
  OUTPUT ${BROOD_LIBRARY_DIR}/host.o
  COMMAND ${CMAKE_LINKER} -r ${objects} -o ${BROOD_LIBRARY_DIR}/host.o
  DEPENDS brood_host_modules brood_host_hooks ${objects}
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(brood_host ALL DEPENDS ${BROOD_LIBRARY_DIR}/host.o)
