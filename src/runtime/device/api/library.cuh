// The runtime calls that are ordinary device code on top of those in launch.cuh. The lowering
// treats brood_lib_X as the body of the user's call to cudaX.
#pragma once

#include "runtime/device/api/launch.cuh"

EXPORT cudaError_t brood_lib_PeekAtLastError(void) { return (cudaError_t)GET(ERROR); }

EXPORT cudaError_t brood_lib_GetLastError(void) {
    cudaError_t error = (cudaError_t)GET(ERROR);
    SET(ERROR, cudaSuccess);
    return error;
}

EXPORT cudaError_t brood_lib_Malloc(void **pointer, size_t size) {
    if (!size) return *pointer = NULL, cudaSuccess;
    return (*pointer = malloc(size)) ? cudaSuccess : report(cudaErrorMemoryAllocation);
}

EXPORT cudaError_t brood_lib_Free(void *pointer) {
    free(pointer);
    return cudaSuccess;
}

// ---- Launches whose buffer is taken before the kernel is named ----

// The buffer's record is named just before it.
EXPORT void *brood_lib_GetParameterBuffer(size_t alignment, size_t size) {
    (void)alignment;
    uint32_t units = (min(size, (size_t)1 << 20) + 2 * BROOD_HEADER_BYTES) / BROOD_RECORD_UNIT + 1;
    Ref ref = pool_allocate(record_pool(), units);
    if (!ref) {
        POINTER(BroodCommon, common)->records_ran_out = true;
        report(cudaErrorLaunchPendingCountExceeded);
        return NULL;
    }
    char *buffer = (char *)record_at(ref) + BROOD_HEADER_BYTES - ref % 2 * BROOD_RECORD_ALIGNMENT;
    ((uint2 *)buffer)[-1] = make_uint2(ref, units);
    return buffer;
}

EXPORT cudaError_t brood_lib_LaunchDevice(void *kernel, void *buffer, dim3 grid, dim3 block,
                                          uint32_t shared, cudaStream_t stream) {
    uint32_t bytes = KERNEL_FACT(kernel_index(kernel), BROOD_KERNEL_ARGUMENT_BYTES);
    if (bytes && !buffer) return report(cudaErrorInvalidValue);
    uint4 *arguments = (uint4 *)cudaGetParameterBufferV2(kernel, grid, block, shared);
    if (buffer) {
#pragma unroll 1
        for (uint32_t i = 0; arguments && i * 16 < bytes; i++) arguments[i] = ((uint4 *)buffer)[i];
        uint2 scratch = ((uint2 *)buffer)[-1];
        pool_free(record_pool(), scratch.x, scratch.y);
    }
    return arguments ? cudaLaunchDeviceV2(arguments, stream) : (cudaError_t)GET(ERROR);
}

// ---- Copies and fills, which are launches of one kernel ----

typedef struct Transfer {
    char *to;
    const char *from; // NULL for a fill
    size_t to_pitch, from_pitch, to_slice, from_slice, width, height, depth;
    uint32_t fill;
} Transfer;

enum { TRANSFER_THREADS = 128, TRANSFER_TILE = TRANSFER_THREADS * 16 * 4 };

extern "C" __global__ void brood_transfer(Transfer transfer) {
    size_t begin = (size_t)blockIdx.x * TRANSFER_TILE,
           end = min(begin + TRANSFER_TILE, transfer.width);
    uint32_t word = transfer.fill * 0x01010101u;
#pragma unroll 1
    for (size_t z = blockIdx.z; z < transfer.depth; z += gridDim.z)
#pragma unroll 1
        for (size_t y = blockIdx.y; y < transfer.height; y += gridDim.y) {
            char *to = transfer.to + z * transfer.to_slice + y * transfer.to_pitch;
            const char *from = transfer.from + z * transfer.from_slice + y * transfer.from_pitch;
            size_t quads_end = ((size_t)to | (size_t)from) % 16 ? begin : end / 16 * 16;
#pragma unroll 1
            for (size_t x = begin + threadIdx.x * 16; x < quads_end; x += TRANSFER_THREADS * 16)
                *(uint4 *)(to + x) =
                    transfer.from ? *(const uint4 *)(from + x) : make_uint4(word, word, word, word);
#pragma unroll 1
            for (size_t x = quads_end + threadIdx.x; x < end; x += TRANSFER_THREADS)
                to[x] = transfer.from ? from[x] : (char)word;
        }
}

INLINE bool is_device_memory(const void *pointer) {
    return pointer && !__isLocal(pointer) && !__isShared(pointer) && !__isConstant(pointer);
}

INLINE cudaError_t start_transfer(Transfer transfer, cudaStream_t stream) {
    if (!transfer.width || !transfer.height || !transfer.depth) return cudaSuccess;
    if (!is_device_memory(transfer.to)) return report(cudaErrorInvalidValue);
    dim3 grid((transfer.width + TRANSFER_TILE - 1) / TRANSFER_TILE,
              min(transfer.height, (size_t)0xffff), min(transfer.depth, (size_t)0xffff));
    Ref passed = GET(PASSED); // those are for a kernel of the user's
    SET(PASSED, 0);
    Transfer *arguments =
        (Transfer *)cudaGetParameterBufferV2((void *)brood_transfer, grid, TRANSFER_THREADS, 0);
    cudaError_t status = (cudaError_t)GET(ERROR);
    if (arguments) *arguments = transfer, status = cudaLaunchDeviceV2(arguments, stream);
    SET(PASSED, passed);
    return status;
}

INLINE cudaError_t copy(cudaPitchedPtr to, cudaPitchedPtr from, cudaExtent extent,
                        cudaMemcpyKind kind, cudaStream_t stream) {
    if (kind != cudaMemcpyDeviceToDevice && kind != cudaMemcpyDefault)
        return report(cudaErrorInvalidMemcpyDirection);
    if (extent.width > to.pitch || extent.width > from.pitch)
        return report(cudaErrorInvalidPitchValue);
    if (extent.width && !is_device_memory(from.ptr)) return report(cudaErrorInvalidValue);
    return start_transfer(Transfer{(char *)to.ptr, (char *)from.ptr, to.pitch, from.pitch,
                                   to.pitch * to.ysize, from.pitch * from.ysize, extent.width,
                                   extent.height, extent.depth, 0},
                          stream);
}

INLINE cudaPitchedPtr moved(cudaPitchedPtr array, cudaPos place) {
    array.ptr = (char *)array.ptr + (place.z * array.ysize + place.y) * array.pitch + place.x;
    return array;
}

EXPORT cudaError_t brood_lib_Memcpy2DAsync(void *to, size_t to_pitch, void *from, size_t from_pitch,
                                           size_t width, size_t height, cudaMemcpyKind kind,
                                           cudaStream_t stream) {
    return copy(cudaPitchedPtr{to, to_pitch, 0, 0}, cudaPitchedPtr{from, from_pitch, 0, 0},
                cudaExtent{width, height, 1}, kind, stream);
}

EXPORT cudaError_t brood_lib_MemcpyAsync(void *to, void *from, size_t size, cudaMemcpyKind kind,
                                         cudaStream_t stream) {
    return brood_lib_Memcpy2DAsync(to, size, from, size, size, 1, kind, stream);
}

EXPORT cudaError_t brood_lib_Memcpy3DAsync(const cudaMemcpy3DParms *request, cudaStream_t stream) {
    if (!request || request->srcArray || request->dstArray) return report(cudaErrorInvalidValue);
    return copy(moved(request->dstPtr, request->dstPos), moved(request->srcPtr, request->srcPos),
                request->extent, request->kind, stream);
}

EXPORT cudaError_t brood_lib_Memset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent,
                                           cudaStream_t stream) {
    if (extent.width > to.pitch) return report(cudaErrorInvalidValue);
    return start_transfer(Transfer{(char *)to.ptr, NULL, to.pitch, 0, to.pitch * to.ysize, 0,
                                   extent.width, extent.height, extent.depth, (uint8_t)value},
                          stream);
}

EXPORT cudaError_t brood_lib_Memset2DAsync(void *to, size_t pitch, int value, size_t width,
                                           size_t height, cudaStream_t stream) {
    return brood_lib_Memset3DAsync(cudaPitchedPtr{to, pitch, 0, 0}, value,
                                   cudaExtent{width, height, 1}, stream);
}

EXPORT cudaError_t brood_lib_MemsetAsync(void *to, int value, size_t size, cudaStream_t stream) {
    return brood_lib_Memset2DAsync(to, size, value, size, 1, stream);
}

EXPORT cudaError_t brood_lib_EventRecordWithFlags(cudaEvent_t event, cudaStream_t stream,
                                                  uint32_t flags) {
    return flags ? report(cudaErrorInvalidValue) : cudaEventRecord(event, stream);
}
