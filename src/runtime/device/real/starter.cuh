// A kernel of a graph that waits cannot be left to NVIDIA's runtime when it is launched in a way
// that brood does not see. Under its own name it is a starter instead: one thread that does what
// the host runtime would, through NVIDIA's runtime and with what the arena holds.
#pragma once

#include "runtime/device/core/arena.cuh"
#include "runtime/device/real/marker.cuh"

INLINE void must(bool has_worked) {
    if (!has_worked)
        brood_give_up(&arena_common()->has_given_up,
                      "a launch that brood's host runtime did not see could not start its tree");
}

INLINE void describe_kernel(BroodKernelInfo *info, uint32_t kernel) {
    cudaFuncAttributes has;
    void *code = KERNEL_CODE(kernel, OWN), *batch = KERNEL_CODE(kernel, BATCH);
    if (!code || cudaFuncGetAttributes(&has, code) != cudaSuccess) return;
    int32_t plain = BROOD_PLAIN_SHARED - KERNEL_FACT(kernel, BROOD_KERNEL_STATIC_SHARED);
    *info = BroodKernelInfo{has.sharedSizeBytes,
                            has.constSizeBytes,
                            has.localSizeBytes,
                            has.maxThreadsPerBlock,
                            has.numRegs,
                            has.ptxVersion,
                            has.binaryVersion,
                            has.cacheModeCA,
                            max(has.maxDynamicSharedSizeBytes, plain),
                            has.preferredShmemCarveout,
                            0,
                            0,
                            plain};
    if (batch && cudaFuncGetAttributes(&has, batch) == cudaSuccess)
        info->batch_max_threads = has.maxThreadsPerBlock;
}

INLINE void describe_device(BroodDeviceInfo *info) {
#pragma unroll 1
    for (uint32_t i = 0; i < FACT(BROOD_KERNEL_COUNT); i++)
        describe_kernel((BroodKernelInfo *)(info + 1) + i, i);
#pragma unroll 1
    for (int i = 0; i < BROOD_LIMITS; i++) cudaDeviceGetLimit(&info->limits[i], (cudaLimit)i);
    if (info->device_count) return; // the rest never changes
    cudaGetDevice(&info->device);
    cudaGetDeviceCount(&info->device_count);
    cudaRuntimeGetVersion(&info->runtime_version);
#pragma unroll 1
    for (int i = 1; i < cudaDevAttrMax; i++)
        info->has_attribute[i] =
            !cudaDeviceGetAttribute(&info->attributes[i], (cudaDeviceAttr)i, info->device);
}

// Only the host can opt a kernel in to more shared memory, so these workers have the plain amount.
INLINE void shape_workers(BroodSettings *settings) {
    cudaFuncAttributes has;
    void *worker = GRAPH_CODE(WORKER);
    must(cudaFuncGetAttributes(&has, worker) == cudaSuccess);
    uint32_t block_warps = FACT(BROOD_GRAPH_BLOCK_WARPS), step = FACT(BROOD_GRAPH_SLICE_ALIGNMENT);
    uint32_t warps = has.maxThreadsPerBlock / 32 / block_warps * block_warps;
    uint64_t stack = settings->device->limits[cudaLimitStackSize];
    settings->workers = settings->device->attributes[cudaDevAttrMultiProcessorCount];
    settings->worker_warps = warps;
    settings->slice_bytes = (BROOD_PLAIN_SHARED - has.sharedSizeBytes - step) / warps / step * step;
    settings->stack_bytes = max(stack - min(stack, has.localSizeBytes + BROOD_CALLEE_FRAMES),
                                (size_t)BROOD_STATIC_STACK);
}

INLINE BroodSettings *settings_in(void *buffer) {
    uint32_t bytes = KERNEL_FACT(FACT(BROOD_OWN_INDEX), BROOD_KERNEL_ARGUMENT_BYTES);
    return (BroodSettings *)((char *)buffer + round_up(bytes, 8));
}

// Every thread calls. One gets the buffer for the arguments of the root or the seed.
EXPORT void *brood_starter_open(uint32_t is_seeded) {
    if (threadIdx.x | threadIdx.y | threadIdx.z | blockIdx.x | blockIdx.y | blockIdx.z) return NULL;
    BroodArenaPlan plan = brood_plan_arena(FACT(BROOD_KERNEL_COUNT), true);
    lock_tree((BroodTree *)(brood_arena + plan.own_slot));
    describe_device((BroodDeviceInfo *)(brood_arena + plan.own_device));
    uint32_t shared;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared));
    void *buffer = cudaGetParameterBufferV2(
        KERNEL_CODE(FACT(BROOD_OWN_INDEX), FIRST), is_seeded ? dim3(1) : dim3(gridDim),
        is_seeded ? dim3(1) : dim3(blockDim), is_seeded ? 0 : shared);
    must(buffer);
    BroodSettings *settings = settings_in(buffer);
    *settings = BroodSettings{};
    settings->records = brood_pool_at(brood_arena + plan.records, BROOD_DEFAULT_RECORDS);
    settings->frames = brood_pool_at(brood_arena + plan.own_frames, BROOD_ARENA_FRAME_UNITS);
    settings->device = (BroodDeviceInfo *)(brood_arena + plan.own_device);
    settings->common = arena_common();
    settings->has_dispatcher = true;
    settings->real_limit =
        max(settings->device->limits[cudaLimitDevRuntimePendingLaunchCount] / 2, (uint64_t)2);
    *(uint3 *)settings->grid = gridDim, *(uint3 *)settings->block = blockDim;
    settings->shared_bytes = shared;
    shape_workers(settings);
    brood_use_slot(settings, brood_arena + plan.own_slot, BROOD_CURSOR_SPREAD - 1);
    return buffer;
}

// Launches that buffer, and after it the dispatcher and the marker that lets the slot go.
EXPORT void brood_starter_launch(void *buffer) {
    BroodSettings settings = *settings_in(buffer);
    settings.mark = BROOD_MARK_UNLOCK;
#pragma unroll 1
    for (int step = 0;; step++) {
        must(cudaLaunchDeviceV2(buffer, NULL) == cudaSuccess);
        if (step == 2) return;
        buffer = cudaGetParameterBufferV2(step ? GRAPH_CODE(MARKER) : GRAPH_CODE(DISPATCHER), 1,
                                          step ? 1 : BROOD_DISPATCHER_THREADS, 0);
        must(buffer);
        *(BroodSettings *)buffer = settings;
    }
}
