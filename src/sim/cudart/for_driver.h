// What libcuda.so.1 needs of this library beyond the runtime API. Handles of every kind are the
// same in both APIs, and so are the numbers of errors.
#pragma once

#include <driver_types.h>
#include <stdbool.h>
#include <stdint.h>

// The runtime's calls between these two are made for the driver: they leave the thread's last error
// alone. The first returns whether the thread has a context.
bool brood_cudart_begin_driver_call(bool is_per_thread);
void brood_cudart_end_driver_call(void);
// Says that the CPU device lacks `what`.
cudaError_t brood_cudart_refuse(const char *what);

cudaError_t brood_cudart_create_context(void **handle, unsigned flags, int gpu);
cudaError_t brood_cudart_destroy_context(void *handle);
cudaError_t brood_cudart_push_context(void *handle);
cudaError_t brood_cudart_pop_context(void **handle);
cudaError_t brood_cudart_set_context(void *handle);
cudaError_t brood_cudart_get_context(void **handle);
// A NULL handle stands for the current context. One of the outputs may be NULL.
cudaError_t brood_cudart_describe_context(void *handle, int *gpu, unsigned long long *id);
cudaError_t brood_cudart_stream_context(cudaStream_t stream, void **handle);

// cudaStreamGetCaptureInfo, whose parameters differ between the runtime's versions.
cudaError_t brood_cudart_capture_info(cudaStream_t handle, enum cudaStreamCaptureStatus *status,
                                      unsigned long long *id, cudaGraph_t *graph,
                                      const cudaGraphNode_t **tails, const uint64_t **edge_data,
                                      size_t *count);

cudaError_t brood_cudart_retain_primary(void **handle, int gpu);
cudaError_t brood_cudart_release_primary(int gpu);
cudaError_t brood_cudart_reset_primary(int gpu);
cudaError_t brood_cudart_primary_state(int gpu, unsigned *flags, int *is_active);

// The handle of the kernel's module, even if the program did not load that itself.
cudaError_t brood_cudart_kernel_library(void **library, const void *kernel);

// The allocation that holds `pointer`, and its context. Any output may be NULL.
cudaError_t brood_cudart_describe_memory(const void *pointer, void **start_out, size_t *size,
                                         void **handle);
// A fill with elements of 1, 2 or 4 bytes.
cudaError_t brood_cudart_fill(const struct cudaMemsetParams *what, cudaStream_t stream,
                              bool is_async);
