// A lazy root is all that the host launches of its tree. Only if it makes a record does it start
// the rest, as its tail launch in NVIDIA's runtime.
#pragma once

#include "runtime/device/api/chain.cuh"
#include "runtime/device/real/nvidia.cuh"

// Every thread of such a root calls these two.
EXPORT void brood_lazy_begin(void) {
    SET(HAS_RECORDS, false);
    SET(DIRECT_CALLS, 0);
}

// The wait ends as that in launch_in_order() does.
EXPORT void brood_lazy_end(void) {
    if (!GET(HAS_RECORDS) || atomicExch(&TREE->has_started_rest, true)) return;
    NOTE_PATH(lazy_start);
    uint32_t warps = SETTING(worker_warps);
    Launch launch = {GRAPH_CODE(WORKER), SETTING(workers), warps * 32,
                     warps * SETTING(slice_bytes)};
    if (SETTING(has_dispatcher))
        launch = Launch{GRAPH_CODE(DISPATCHER), 1, BROOD_DISPATCHER_THREADS};
    else wake_workers(); // they must clear the tree, even if all the records were refused
    launch.takes_settings = true;
#pragma unroll 1
    for (char *buffer; !(buffer = fill_buffer(&launch)) ||
                       !is_accepted(cudaLaunchDeviceV2(buffer, cudaStreamTailLaunch));) {
    }
}
