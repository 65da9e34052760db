// Launches and attributes of lowered kernels go to the host runtime. It keeps other launches out of
// its trees, and hands them back.
#include "jit/hooks/module.h"

_Static_assert(sizeof(CUlaunchAttribute) == sizeof(cudaLaunchAttribute), "both APIs share them");

enum { MOST_UNPACKED = 256 };

// Points `arguments` into the buffer that `extra` names. False leaves it to the driver.
static bool unpack_arguments(CUfunction kernel, void **extra, void **arguments) {
    char *buffer = NULL;
    size_t room = 0, offset = 0, size = 0;
    for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1]) room = *(size_t *)extra[1];
        else return false;
    }
    CUfunction function = module_function(find_known(kernel)->stub);
    if (!function || !driver.cuFuncGetParamInfo) return false;
    for (size_t i = 0; !driver.cuFuncGetParamInfo(function, i, &offset, &size); i++) {
        if (i == MOST_UNPACKED || !buffer || offset + size > room) return false;
        arguments[i] = buffer + offset;
    }
    return true;
}

// A library's kernel runs in its stream's context, and the host runtime knows the current one.
static bool is_in_current_context(CUstream stream) {
    CUcontext own = NULL, current = NULL;
    return !entered_module->is_library || stream == CU_STREAM_LEGACY ||
           stream == CU_STREAM_PER_THREAD ||
           (!driver.cuStreamGetCtx(stream, &own) && !driver.cuCtxGetCurrent(&current) &&
            own == current);
}

typedef struct DriverLaunch {
    Launch launch;
    void *unpacked[MOST_UNPACKED];
} DriverLaunch;

// As begin_launch(). A launch that the host runtime cannot make gets no key.
static bool begin_driver_launch(DriverLaunch *own, const CUlaunchConfig *shape,
                                CUstream default_stream, CUfunction kernel, void **arguments,
                                void **extra) {
    Launch *launch = &own->launch;
    *launch = (Launch){.config = {{shape->gridDimX, shape->gridDimY, shape->gridDimZ},
                                  {shape->blockDimX, shape->blockDimY, shape->blockDimZ},
                                  shape->sharedMemBytes,
                                  shape->hStream ? shape->hStream : default_stream,
                                  (cudaLaunchAttribute *)shape->attrs,
                                  shape->numAttrs},
                       .arguments = extra ? own->unpacked : arguments};
    if (module_enter(kernel) &&
        (!extra || (!arguments && unpack_arguments(kernel, extra, own->unpacked))) &&
        is_in_current_context(launch->config.stream))
        launch->key = kernel;
    return begin_launch(launch);
}

static CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                        .value.cooperative = 1};

#define SHAPE_PARAMETERS                                                                           \
    unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned depth,           \
        unsigned shared, CUstream stream
#define SHAPE x, y, z, width, height, depth, shared, stream

// The body of a hook. `call` makes the launch as it is.
#define LAUNCH(call, ...)                                                                          \
    DriverLaunch own;                                                                              \
    if (!begin_driver_launch(&own, __VA_ARGS__)) own.launch.status = (cudaError_t)(call);          \
    return (CUresult)end_launch(&own.launch)

#define LAUNCH_HOOKS(suffix, default_stream)                                                       \
    CUresult hook_cuLaunchKernel##suffix(CUfunction kernel, SHAPE_PARAMETERS, void **arguments,    \
                                         void **extra) {                                           \
        LAUNCH(driver.cuLaunchKernel##suffix(kernel, SHAPE, arguments, extra),                     \
               &(CUlaunchConfig){SHAPE, NULL, 0}, default_stream, kernel, arguments, extra);       \
    }                                                                                              \
    CUresult hook_cuLaunchCooperativeKernel##suffix(CUfunction kernel, SHAPE_PARAMETERS,           \
                                                    void **arguments) {                            \
        LAUNCH(driver.cuLaunchCooperativeKernel##suffix(kernel, SHAPE, arguments),                 \
               &(CUlaunchConfig){SHAPE, &cooperative, 1}, default_stream, kernel, arguments,       \
               NULL);                                                                              \
    }                                                                                              \
    CUresult hook_cuLaunchKernelEx##suffix(const CUlaunchConfig *shape, CUfunction kernel,         \
                                           void **arguments, void **extra) {                       \
        if (!shape) return driver.cuLaunchKernelEx##suffix(shape, kernel, arguments, extra);       \
        LAUNCH(driver.cuLaunchKernelEx##suffix(shape, kernel, arguments, extra), shape,            \
               default_stream, kernel, arguments, extra);                                          \
    }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
LAUNCH_HOOKS(, CU_STREAM_LEGACY)
LAUNCH_HOOKS(_ptsz, CU_STREAM_PER_THREAD)

// ---- Attributes and limits, whose numbers both APIs share ----

CUresult hook_cuFuncSetAttribute(CUfunction kernel, CUfunction_attribute attribute, int value) {
    CUresult status = driver.cuFuncSetAttribute(kernel, attribute, value);
    return status || !module_enter(kernel)
               ? status
               : (CUresult)spread_attribute(kernel, (enum cudaFuncAttribute)attribute, value);
}

CUresult hook_cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                                   CUdevice device) {
    CUresult status = driver.cuKernelSetAttribute(attribute, value, kernel, device);
    CUdevice current = 0;
    if (status || !module_enter(kernel) || driver.cuCtxGetDevice(&current) || current != device)
        return status;
    return (CUresult)spread_attribute(kernel, (enum cudaFuncAttribute)attribute, value);
}

CUresult hook_cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction kernel,
                                                          int threads, size_t shared) {
    CUresult status =
        driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared);
    return status || !module_enter(kernel)
               ? status
               : (CUresult)limit_to_root(blocks, kernel, threads, shared);
}

CUresult hook_cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction kernel,
                                                                   int threads, size_t shared,
                                                                   unsigned flags) {
    CUresult status = driver.cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks, kernel, threads, shared, flags);
    return status || !module_enter(kernel)
               ? status
               : (CUresult)limit_to_root(blocks, kernel, threads, shared);
}

// Programs that wait have always set a depth for it, which the driver now refuses.
CUresult hook_cuCtxSetLimit(CUlimit limit, size_t value) {
    CUresult status = driver.cuCtxSetLimit(limit, value);
    return limit == CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH && status == CUDA_ERROR_UNSUPPORTED_LIMIT
               ? CUDA_SUCCESS
               : status;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
