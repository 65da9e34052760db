// The part of CUDA's runtime API that the host runtime calls, made from the driver API, since a
// client may have no other. These names stay inside libbrood. Both APIs share their handles and the
// numbers of their errors, attributes and limits.
#include "jit/hooks/module.h"

#define DRIVER(name, ...) ((cudaError_t)driver.name(__VA_ARGS__))

_Thread_local Module *entered_module;

// ---- Kernels, which the host runtime knows by the addresses of their names ----

static void *find_kernel(Module *module, const char *name) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    void *owner = (void *)module->handled.handle;
    pthread_mutex_lock(&lock);
    void *kernel = map_get_pointer(&module->kernels, name);
    if (!kernel &&
        !(module->is_library ? driver.cuLibraryGetKernel((CUkernel *)&kernel, owner, name)
                             : driver.cuModuleGetFunction((CUfunction *)&kernel, owner, name)))
        map_put_pointer(module->handled.arena, &module->kernels, name, kernel);
    pthread_mutex_unlock(&lock);
    return kernel;
}

CUfunction module_function(const char *name) {
    CUfunction function = find_kernel(entered_module, name);
    if (!function || !entered_module->is_library) return function;
    return driver.cuKernelGetFunction(&function, (CUkernel)function) ? NULL : function;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *has, const void *name) {
    CUfunction function = module_function(name);
    int value[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT + 1];
    for (unsigned i = 0; i < sizeof value / sizeof *value; i++)
        TRY(DRIVER(cuFuncGetAttribute, &value[i], i, function));
    *has = (struct cudaFuncAttributes){
        .maxThreadsPerBlock = value[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK],
        .sharedSizeBytes = (size_t)value[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES],
        .constSizeBytes = (size_t)value[CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES],
        .localSizeBytes = (size_t)value[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES],
        .numRegs = value[CU_FUNC_ATTRIBUTE_NUM_REGS],
        .ptxVersion = value[CU_FUNC_ATTRIBUTE_PTX_VERSION],
        .binaryVersion = value[CU_FUNC_ATTRIBUTE_BINARY_VERSION],
        .cacheModeCA = value[CU_FUNC_ATTRIBUTE_CACHE_MODE_CA],
        .maxDynamicSharedSizeBytes = value[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES],
        .preferredShmemCarveout = value[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT]};
    return cudaSuccess;
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *name) {
    *function = module_function(name);
    return *function ? cudaSuccess : cudaErrorInvalidDeviceFunction;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *name,
                                                          int threads, size_t shared) {
    return DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, blocks, module_function(name),
                  threads, shared);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *name,
                                void **arguments) {
    dim3 grid = config->gridDim, block = config->blockDim;
    CUlaunchConfig own = {grid.x,
                          grid.y,
                          grid.z,
                          block.x,
                          block.y,
                          block.z,
                          (unsigned)config->dynamicSmemBytes,
                          config->stream,
                          (CUlaunchAttribute *)config->attrs,
                          config->numAttrs};
    return DRIVER(cuLaunchKernelEx, &own, module_function(name), arguments, NULL);
}

// The one symbol is the arena.
cudaError_t cudaGetSymbolAddress(void **address, const void *symbol) {
    (void)symbol;
    void *owner = (void *)entered_module->handled.handle;
    return entered_module->is_library
               ? DRIVER(cuLibraryGetGlobal, (CUdeviceptr *)address, NULL, owner, BROOD_ARENA_SYMBOL)
               : DRIVER(cuModuleGetGlobal_v2, (CUdeviceptr *)address, NULL, owner,
                        BROOD_ARENA_SYMBOL);
}

// ---- The device. The driver keeps no last error, and a client makes its own context. ----

// clang-format off
cudaError_t cudaGetLastError(void) { return cudaSuccess; }
cudaError_t cudaPeekAtLastError(void) { return cudaSuccess; }
cudaError_t cudaSetDevice(int device) { return (void)device, cudaErrorDeviceUninitialized; }

#define FORWARD(name, parameters, ...) cudaError_t name parameters { return DRIVER(__VA_ARGS__); }

cudaError_t cudaDeviceSynchronize(void) { return (cudaError_t)driver.cuCtxSynchronize(); }
FORWARD(cudaGetDevice, (int *device), cuCtxGetDevice, device)
FORWARD(cudaGetDeviceCount, (int *count), cuDeviceGetCount, count)
FORWARD(cudaRuntimeGetVersion, (int *version), cuDriverGetVersion, version)
FORWARD(cudaDeviceGetAttribute, (int *value, enum cudaDeviceAttr attribute, int device),
        cuDeviceGetAttribute, value, (CUdevice_attribute)attribute, device)
FORWARD(cudaDeviceGetCacheConfig, (enum cudaFuncCache *choice),
        cuCtxGetCacheConfig, (CUfunc_cache *)choice)
FORWARD(cudaDeviceGetLimit, (size_t *value, enum cudaLimit limit),
        cuCtxGetLimit, value, (CUlimit)limit)
FORWARD(cudaDeviceSetLimit, (enum cudaLimit limit, size_t value),
        cuCtxSetLimit, (CUlimit)limit, value)

// ---- Memory ----

FORWARD(cudaMalloc, (void **memory, size_t size), cuMemAlloc_v2, (CUdeviceptr *)memory, size)
FORWARD(cudaFree, (void *memory), cuMemFree_v2, (CUdeviceptr)memory)
FORWARD(cudaHostRegister, (void *memory, size_t size, unsigned flags),
        cuMemHostRegister_v2, memory, size, flags)
FORWARD(cudaHostUnregister, (void *memory), cuMemHostUnregister, memory)
FORWARD(cudaMemGetInfo, (size_t *available, size_t *total), cuMemGetInfo_v2, available, total)
FORWARD(cudaMemsetAsync, (void *memory, int value, size_t size, cudaStream_t stream),
        cuMemsetD8Async, (CUdeviceptr)memory, (unsigned char)value, size, stream)
FORWARD(cudaMemcpy, (void *to, const void *from, size_t size, enum cudaMemcpyKind kind),
        cuMemcpy, ((void)kind, (CUdeviceptr)to), (CUdeviceptr)from, size)
FORWARD(cudaMemcpyAsync,
        (void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream),
        cuMemcpyAsync, ((void)kind, (CUdeviceptr)to), (CUdeviceptr)from, size, stream)

// ---- Streams and events ----

FORWARD(cudaStreamCreateWithFlags, (cudaStream_t *stream, unsigned flags),
        cuStreamCreate, stream, flags)
FORWARD(cudaStreamDestroy, (cudaStream_t stream), cuStreamDestroy_v2, stream)
FORWARD(cudaStreamGetId, (cudaStream_t stream, unsigned long long *id), cuStreamGetId, stream, id)
FORWARD(cudaStreamQuery, (cudaStream_t stream), cuStreamQuery, stream)
FORWARD(cudaStreamSynchronize, (cudaStream_t stream), cuStreamSynchronize, stream)
FORWARD(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
        cuStreamWaitEvent, stream, event, flags)
FORWARD(cudaEventCreateWithFlags, (cudaEvent_t *event, unsigned flags), cuEventCreate, event, flags)
FORWARD(cudaEventDestroy, (cudaEvent_t event), cuEventDestroy_v2, event)
FORWARD(cudaEventElapsedTime, (float *milliseconds, cudaEvent_t start, cudaEvent_t stop),
        cuEventElapsedTime, milliseconds, start, stop)
FORWARD(cudaEventQuery, (cudaEvent_t event), cuEventQuery, event)
FORWARD(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream), cuEventRecord, event, stream)

FORWARD(cudaStreamIsCapturing, (cudaStream_t stream, enum cudaStreamCaptureStatus *status),
        cuStreamIsCapturing, stream, (CUstreamCaptureStatus *)status)
FORWARD(cudaThreadExchangeStreamCaptureMode, (enum cudaStreamCaptureMode *mode),
        cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *)mode)

// Under its name in CUDA 12 and in 13. The host runtime asks for the ID alone.
#define CAPTURE_INFO (cudaStream_t stream, CUstreamCaptureStatus *status, cuuint64_t *id)
cudaError_t capture_info_12 CAPTURE_INFO __asm__("cudaStreamGetCaptureInfo_v2");
cudaError_t capture_info_13 CAPTURE_INFO __asm__("cudaStreamGetCaptureInfo");
FORWARD(capture_info_12, CAPTURE_INFO,
        cuStreamGetCaptureInfo_v2, stream, status, id, NULL, NULL, NULL)
FORWARD(capture_info_13, CAPTURE_INFO,
        cuStreamGetCaptureInfo_v2, stream, status, id, NULL, NULL, NULL)
// clang-format on
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
