// The runtime calls that ask about the device and its kernels. The host has written the answers.
#pragma once

#include "runtime/device/api/launch.cuh"

#define DEVICE POINTER(const BroodDeviceInfo, device)

// A multiprocessor's limits. Loading them all at once takes one round trip.
typedef struct Processor {
    uint32_t count, warps, registers, blocks, shared, reserved_shared;
} Processor;

INLINE Processor load_processor(void) {
    const uint32_t *has = (const uint32_t *)DEVICE->attributes;
    return Processor{has[cudaDevAttrMultiProcessorCount],
                     has[cudaDevAttrMaxThreadsPerMultiProcessor] / 32,
                     has[cudaDevAttrMaxRegistersPerMultiprocessor],
                     has[cudaDevAttrMaxBlocksPerMultiprocessor],
                     has[cudaDevAttrMaxSharedMemoryPerMultiprocessor],
                     has[cudaDevAttrReservedSharedMemoryPerBlock]};
}

// What a multiprocessor would hold of the kernel's own code. Each quarter of it has its share of
// the registers, which it hands to warps 256 at a time.
INLINE uint32_t resident_blocks(const Processor *has, const BroodKernelInfo *info, uint32_t threads,
                                uint32_t dynamic_shared) {
    uint32_t warps = (threads + 31) / 32,
             warp_registers = round_up(max(info->registers, 1) * 32, 256);
    uint32_t most_warps = min(has->warps, has->registers / 4 / warp_registers * 4);
    uint32_t shared = round_up(info->static_shared + dynamic_shared + has->reserved_shared, 128);
    uint32_t most = min(most_warps / warps, has->blocks);
    return shared ? min(most, has->shared / shared) : most;
}

INLINE cudaError_t answer(int *result, int value) {
    if (!result) return report(cudaErrorInvalidValue);
    *result = value;
    return cudaSuccess;
}

EXPORT cudaError_t brood_query_GetDevice(int *device) { return answer(device, DEVICE->device); }
EXPORT cudaError_t brood_query_GetDeviceCount(int *count) {
    return answer(count, DEVICE->device_count);
}
EXPORT cudaError_t brood_query_RuntimeGetVersion(int *version) {
    return answer(version, DEVICE->runtime_version);
}
EXPORT cudaError_t brood_query_DeviceGetCacheConfig(int *config) {
    return answer(config, DEVICE->cache_config);
}
EXPORT cudaError_t brood_query_DeviceGetSharedMemConfig(int *config) {
    const int four_byte_banks = 1;
    return answer(config, four_byte_banks);
}

EXPORT cudaError_t brood_query_DeviceGetAttribute(int *value, uint32_t attribute, int device) {
    if (device != DEVICE->device) return report(cudaErrorInvalidDevice);
    if (attribute >= BROOD_ATTRIBUTES || !DEVICE->has_attribute[attribute])
        return report(cudaErrorInvalidValue);
    return answer(value, DEVICE->attributes[attribute]);
}

EXPORT cudaError_t brood_query_DeviceGetLimit(size_t *value, uint32_t limit) {
    if (!value || limit >= BROOD_LIMITS) return report(cudaErrorInvalidValue);
    *value = DEVICE->limits[limit];
    return cudaSuccess;
}

INLINE const BroodKernelInfo *find_kernel(const void *kernel) {
    uint32_t index = kernel_index(kernel);
    return KERNEL_FACT(index, BROOD_KERNEL_MAX_THREADS) ? kernel_info(index) : NULL;
}

EXPORT cudaError_t brood_query_FuncGetAttributes(cudaFuncAttributes *attributes,
                                                 const void *kernel) {
    const BroodKernelInfo *info = find_kernel(kernel);
    if (!info) return report(cudaErrorInvalidDeviceFunction);
    if (!attributes) return report(cudaErrorInvalidValue);
    attributes->sharedSizeBytes = info->static_shared;
    attributes->constSizeBytes = info->constant_bytes;
    attributes->localSizeBytes = info->local_bytes;
    attributes->maxThreadsPerBlock = info->max_threads;
    attributes->numRegs = info->registers;
    attributes->ptxVersion = info->ptx_version;
    attributes->binaryVersion = info->binary_version;
    attributes->cacheModeCA = info->cache_mode;
    attributes->maxDynamicSharedSizeBytes = info->max_dynamic_shared;
    attributes->preferredShmemCarveout = info->carveout;
    return cudaSuccess;
}

EXPORT cudaError_t brood_query_OccupancyMaxActiveBlocksPerMultiprocessor(int *blocks,
                                                                         const void *kernel,
                                                                         int threads,
                                                                         size_t dynamic_shared) {
    const BroodKernelInfo *info = find_kernel(kernel);
    if (!info) return report(cudaErrorInvalidDeviceFunction);
    if (threads <= 0) return report(cudaErrorInvalidValue);
    if (threads > info->max_threads || dynamic_shared > (size_t)info->max_dynamic_shared)
        return answer(blocks, 0);
    Processor processor = load_processor();
    return answer(blocks, resident_blocks(&processor, info, threads, dynamic_shared));
}

EXPORT cudaError_t brood_query_OccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int *blocks, const void *kernel, int threads, size_t dynamic_shared, uint32_t flags) {
    if (flags > cudaOccupancyDisableCachingOverride) return report(cudaErrorInvalidValue);
    return brood_query_OccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads,
                                                                 dynamic_shared);
}
