add_executable(jit_client client.c)
target_include_directories(jit_client PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(jit_client SYSTEM PRIVATE ${BROOD_CUDA_INCLUDE})
target_link_libraries(jit_client PRIVATE brood_libcuda ${CMAKE_DL_LIBS})
set_target_properties(jit_client PROPERTIES SKIP_BUILD_RPATH ON) # brood run chooses the driver

foreach(class Clients Mistakes Notebook Caches Nvcc Pycuda Gpu)
  string(TOLOWER ${class} name)
  add_test(NAME jit.${name} COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_jit.py
                                    ${CMAKE_BINARY_DIR} ${class})
  set_tests_properties(jit.${name} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
