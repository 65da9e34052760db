// For programs that queue their kernels with the same code on the host and on the device.
#pragma once

#include "harness.h"

// Follows every such launch.
__host__ __device__ inline void launched() {
#ifdef __CUDA_ARCH__
    check_launch();
#endif
}
