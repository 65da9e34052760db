// What the device says of itself: a small GPU of compute capability 9.0.
#include <limits.h>

#include "sim/vm/device/device.h"

enum { MULTIPROCESSOR_COUNT = 16, LAST_ATTRIBUTE = 147 };

static int multiprocessors = VM_MULTIPROCESSORS;

// By cudaDeviceAttr. Those left out are zero.
static const int values[LAST_ATTRIBUTE + 1] = {
    [1] = MAX_BLOCK_THREADS,            // MaxThreadsPerBlock
    [2] = MAX_BLOCK_THREADS,            // MaxBlockDimX
    [3] = MAX_BLOCK_THREADS,            // MaxBlockDimY
    [4] = MAX_BLOCK_Z,                  // MaxBlockDimZ
    [5] = INT_MAX,                      // MaxGridDimX
    [6] = MAX_GRID_Y_Z,                 // MaxGridDimY
    [7] = MAX_GRID_Y_Z,                 // MaxGridDimZ
    [8] = DEFAULT_SHARED_BYTES,         // MaxSharedMemoryPerBlock
    [9] = 64 << 10,                     // TotalConstantMemory
    [10] = WARP_SIZE,                   // WarpSize
    [11] = INT_MAX,                     // MaxPitch
    [12] = MULTIPROCESSOR_REGISTERS,    // MaxRegistersPerBlock
    [13] = 1000000,                     // ClockRate, in kHz
    [14] = 512,                         // TextureAlignment
    [15] = true,                        // GpuOverlap
    [19] = true,                        // CanMapHostMemory
    [21] = 131072,                      // MaxTexture1DWidth
    [22] = 131072,                      // MaxTexture2DWidth
    [23] = 65536,                       // MaxTexture2DHeight
    [24] = 16384,                       // MaxTexture3DWidth
    [25] = 16384,                       // MaxTexture3DHeight
    [26] = 16384,                       // MaxTexture3DDepth
    [27] = 32768,                       // MaxTexture2DLayeredWidth
    [28] = 32768,                       // MaxTexture2DLayeredHeight
    [29] = 2048,                        // MaxTexture2DLayeredLayers
    [30] = 512,                         // SurfaceAlignment
    [31] = true,                        // ConcurrentKernels
    [36] = 1000000,                     // MemoryClockRate, in kHz
    [37] = 64,                          // GlobalMemoryBusWidth
    [38] = 1 << 20,                     // L2CacheSize
    [39] = MULTIPROCESSOR_THREADS,      // MaxThreadsPerMultiProcessor
    [40] = 2,                           // AsyncEngineCount
    [41] = true,                        // UnifiedAddressing
    [42] = 32768,                       // MaxTexture1DLayeredWidth
    [43] = 2048,                        // MaxTexture1DLayeredLayers
    [45] = 32768,                       // MaxTexture2DGatherWidth
    [46] = 32768,                       // MaxTexture2DGatherHeight
    [47] = 8192,                        // MaxTexture3DWidthAlt
    [48] = 8192,                        // MaxTexture3DHeightAlt
    [49] = 32768,                       // MaxTexture3DDepthAlt
    [51] = 32,                          // TexturePitchAlignment
    [52] = 32768,                       // MaxTextureCubemapWidth
    [53] = 32768,                       // MaxTextureCubemapLayeredWidth
    [54] = 2046,                        // MaxTextureCubemapLayeredLayers
    [55] = 32768,                       // MaxSurface1DWidth
    [56] = 131072,                      // MaxSurface2DWidth
    [57] = 65536,                       // MaxSurface2DHeight
    [58] = 16384,                       // MaxSurface3DWidth
    [59] = 16384,                       // MaxSurface3DHeight
    [60] = 16384,                       // MaxSurface3DDepth
    [61] = 32768,                       // MaxSurface1DLayeredWidth
    [62] = 2048,                        // MaxSurface1DLayeredLayers
    [63] = 32768,                       // MaxSurface2DLayeredWidth
    [64] = 32768,                       // MaxSurface2DLayeredHeight
    [65] = 2048,                        // MaxSurface2DLayeredLayers
    [66] = 32768,                       // MaxSurfaceCubemapWidth
    [67] = 32768,                       // MaxSurfaceCubemapLayeredWidth
    [68] = 2046,                        // MaxSurfaceCubemapLayeredLayers
    [69] = 268435456,                   // MaxTexture1DLinearWidth
    [70] = 131072,                      // MaxTexture2DLinearWidth
    [71] = 65000,                       // MaxTexture2DLinearHeight
    [72] = 2097120,                     // MaxTexture2DLinearPitch
    [73] = 32768,                       // MaxTexture2DMipmappedWidth
    [74] = 32768,                       // MaxTexture2DMipmappedHeight
    [75] = DEVICE_VERSION / 10,         // ComputeCapabilityMajor
    [76] = DEVICE_VERSION % 10,         // ComputeCapabilityMinor
    [77] = 32768,                       // MaxTexture1DMipmappedWidth
    [78] = true,                        // StreamPrioritiesSupported
    [79] = true,                        // GlobalL1CacheSupported
    [80] = true,                        // LocalL1CacheSupported
    [81] = MULTIPROCESSOR_SHARED_BYTES, // MaxSharedMemoryPerMultiprocessor
    [82] = MULTIPROCESSOR_REGISTERS,    // MaxRegistersPerMultiprocessor
    [83] = true,                        // ManagedMemory
    [86] = true,                        // HostNativeAtomicSupported
    [87] = 2,                           // SingleToDoublePrecisionPerfRatio
    [89] = true,                        // ConcurrentManagedAccess
    [90] = true,                        // ComputePreemptionSupported
    [91] = true,                        // CanUseHostPointerForRegisteredMem
    [95] = true,                        // CooperativeLaunch
    [97] = MAX_SHARED_BYTES,            // MaxSharedMemoryPerBlockOptin
    [99] = true,                        // HostRegisterSupported
    [106] = MULTIPROCESSOR_BLOCKS,      // MaxBlocksPerMultiprocessor
    [111] = RESERVED_SHARED_BYTES,      // ReservedSharedMemoryPerBlock
    [115] = true,                       // MemoryPoolsSupported
    [120] = true,                       // ClusterLaunch
    [126] = 1,                          // MemSyncDomainCount
};

void vm_set_multiprocessors(int count) { multiprocessors = count; }

uint32_t device_multiprocessors(void) { return multiprocessors; }

bool vm_attribute(int attribute, int *value) {
    if (attribute < 1 || attribute > LAST_ATTRIBUTE) return false;
    *value = attribute == MULTIPROCESSOR_COUNT ? multiprocessors : values[attribute];
    return true;
}
