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

// Its status is a branch on what malloc gives, which retries_launches() must be able to follow.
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
    uint64_t to, from; // the second is 0 for a fill
    size_t to_pitch, from_pitch, width;
    uint32_t to_rows, from_rows; // of a slice
    uint32_t fill, depth;
} Transfer;

enum { TRANSFER_THREADS = 128, TRANSFER_TILE = TRANSFER_THREADS * 16 * 4 };

INLINE uint32_t tiles_in_row(size_t width) { return (width - 1) / TRANSFER_TILE + 1; }

// A block takes one tile of one row. All of a graph's twins get the registers that this needs, so
// it keeps little across its loops.
extern "C" __global__ void brood_transfer(Transfer transfer) {
    uint32_t tiles = tiles_in_row(transfer.width);
    uint32_t y = blockIdx.x / tiles, z = blockIdx.z * gridDim.y + blockIdx.y;
    size_t begin = (size_t)(blockIdx.x - y * tiles) * TRANSFER_TILE;
    uint32_t bytes = z < transfer.depth ? min(transfer.width - begin, (size_t)TRANSFER_TILE) : 0;
    size_t to_row = (size_t)z * transfer.to_rows + y, from_row = (size_t)z * transfer.from_rows + y;
    char *to = (char *)(transfer.to + begin + to_row * transfer.to_pitch);
    const char *from = (char *)(transfer.from + begin + from_row * transfer.from_pitch);
    uint32_t word = transfer.fill * 0x01010101u;
    uint32_t quads_end = ((size_t)to | (size_t)from) % 16 ? 0 : bytes / 16 * 16;
#pragma unroll 1
    for (uint32_t x = threadIdx.x * 16; x < quads_end; x += TRANSFER_THREADS * 16)
        *(uint4 *)(to + x) =
            transfer.from ? *(const uint4 *)(from + x) : make_uint4(word, word, word, word);
#pragma unroll 1
    for (uint32_t x = quads_end + threadIdx.x; x < bytes; x += TRANSFER_THREADS)
        to[x] = transfer.from ? from[x] : (char)word;
}

INLINE bool is_device_memory(const void *pointer) {
    return pointer && !__isLocal(pointer) && !__isShared(pointer) && !__isConstant(pointer);
}

// Too many rows or slices for a grid are refused as one.
INLINE cudaError_t start_transfer(cudaPitchedPtr to, cudaPitchedPtr from, cudaExtent extent,
                                  uint8_t fill, cudaStream_t stream) {
    if (!extent.width || !extent.height || !extent.depth) return cudaSuccess;
    if (!is_device_memory(to.ptr)) return report(cudaErrorInvalidValue);
    Transfer transfer = {(uint64_t)to.ptr,
                         (uint64_t)from.ptr,
                         to.pitch,
                         from.pitch,
                         extent.width,
                         (uint32_t)to.ysize,
                         (uint32_t)from.ysize,
                         fill,
                         (uint32_t)extent.depth};
    dim3 grid(min(tiles_in_row(extent.width) * extent.height, (size_t)UINT32_MAX),
              min(extent.depth, (size_t)0xffff), (extent.depth - 1) / 0xffff + 1);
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
    return start_transfer(to, from, extent, 0, stream);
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
    return start_transfer(to, cudaPitchedPtr{}, extent, value, stream);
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
