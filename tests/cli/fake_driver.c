// Stands in for libcuda.so.1 on a machine with an sm_86 GPU, which CUDA_VISIBLE_DEVICES hides. It
// does not start if BROKEN_DRIVER is set.
#include <stdlib.h>

enum { INVALID_VALUE = 1, NO_DEVICE = 100, COMPUTE_CAPABILITY_MAJOR = 75 };

int cuInit(unsigned flags) {
    if (flags || getenv("BROKEN_DRIVER")) return INVALID_VALUE;
    return getenv("CUDA_VISIBLE_DEVICES") ? NO_DEVICE : 0;
}

int cuDeviceGet(int *device, int ordinal) { return *device = ordinal; }

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == COMPUTE_CAPABILITY_MAJOR ? 8 : 6;
    return device;
}
