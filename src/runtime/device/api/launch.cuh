// The runtime calls that make records. Each exists for every Caller: as brood_root_X, brood_real_X,
// brood_team_X and brood_task_X. A launch is given its executor here.
#pragma once

#include "runtime/device/api/handles.cuh"
#include "runtime/device/block/context.cuh"
#include "runtime/device/core/likeness.cuh"
#include "runtime/device/team/timing.cuh"

INLINE bool fills_clusters(uint32_t kernel, dim3 grid) {
    uint32_t cluster = KERNEL_FACT(kernel, BROOD_KERNEL_CLUSTER);
    return !cluster || !(grid.x % (cluster % 2048) | grid.y % (cluster >> 11 & 2047) |
                         grid.z % (cluster >> 22));
}

INLINE bool is_valid_shape(uint32_t kernel, dim3 grid, dim3 block) {
    uint32_t required = KERNEL_FACT(kernel, BROOD_KERNEL_REQUIRED_BLOCK);
    return (grid.x - 1 < 0x7fffffffu) & (grid.y - 1 < 0xffffu) & (grid.z - 1 < 0xffffu) &
           (block.x - 1 < 1024) & (block.y - 1 < 1024) & (block.z - 1 < 64) &
           (block.x * block.y * block.z <= KERNEL_FACT(kernel, BROOD_KERNEL_MAX_THREADS)) &
           fills_clusters(kernel, grid) &
           (!required | (required == BROOD_PACK_BLOCK(block.x, block.y, block.z)));
}

// The blocks of this width that all workers hold.
INLINE uint32_t wave_of(uint32_t width) { return SETTING(workers) * SETTING(worker_warps) / width; }

// Of a grid that is real if it is wide. Blocks that poll are claimed one by one and never persist.
// So teams gain on the hardware only where twins launch, or many streams are served side by side.
// Single blocks that wait for more than a lock could keep out the wider grids that they wait for.
INLINE uint32_t most_blocks_on_teams(uint32_t kernel, uint32_t width) {
    bool has_many_streams = GRAPH_HAS(BROOD_IMPLICIT | BROOD_STREAMS) && gridDim.x > 1;
    if (!kernel_polls(kernel) || FACT(BROOD_TWINS_LAUNCH) || has_many_streams)
        return wave_of(width) / 2;
    return KERNEL_FACT(kernel, BROOD_KERNEL_RESERVES_TEAMS) ? 0 : 1;
}

// Whether earlier grids, or the host, take this one to be faster as a real grid.
INLINE bool has_proved_slow(uint32_t kernel, uint64_t blocks, uint32_t width) {
    uint32_t traits = KERNEL_FACT(kernel, BROOD_KERNEL_TRAITS);
    uint32_t waves = traits & BROOD_EVEN ? LONG_GRID_WAVES : 1;
    if (traits & BROOD_REAL_IF_FASTER && SETTING(has_real_long_grids) &&
        blocks > waves * wave_of(width))
        return NOTE_PATH(long_real_grid), true;
    return traits & BROOD_REAL_IF_SLOW && is_known_slow(kernel, blocks) &&
           (NOTE_PATH(known_slow), true);
}

// The footprint that each block needs and the flags that go with it, or REFUSED.
INLINE uint32_t launch_footprint(uint32_t kernel, dim3 grid, dim3 block, uint32_t dynamic_shared,
                                 bool must_be_real) {
    if (!is_valid_shape(kernel, grid, block)) return REFUSED;
    uint32_t threads = block.x * block.y * block.z, warps = (threads + 31) / 32, width = warps;
    uint32_t static_shared = KERNEL_FACT(kernel, BROOD_KERNEL_STATIC_SHARED);
    uint32_t traits = KERNEL_FACT(kernel, BROOD_KERNEL_TRAITS);
    if (dynamic_shared &&
        ((uint64_t)dynamic_shared + static_shared > BROOD_PLAIN_SHARED ||
         SETTING(has_limited_children)) &&
        dynamic_shared > (uint32_t)kernel_info(kernel)->max_dynamic_shared)
        return REFUSED;
    uint32_t shared =
        KERNEL_FACT(kernel, BROOD_KERNEL_EMULATED_SHARED) + static_shared + dynamic_shared;
    uint32_t slice = SETTING(slice_bytes);
    uint64_t blocks = count_blocks(grid.x, grid.y | grid.z << 16);
    bool is_too_large = false;
    if (!(traits & BROOD_ALWAYS_REAL) && shared && shared > warps * slice) {
        width = (shared + slice - 1) / slice;
        // The host leaves out the dispatcher only if every block fits.
        is_too_large = SETTING(has_dispatcher) && width > SETTING(worker_warps);
    }
    if (must_be_real || traits & BROOD_ALWAYS_REAL ||
        (traits & BROOD_REAL_IF_LARGE && is_too_large) ||
        (traits & BROOD_REAL_IF_WIDE && blocks > most_blocks_on_teams(kernel, width)))
        return threads > (uint32_t)kernel_info(kernel)->max_threads ? REFUSED
                                                                    : make_footprint(1, 1) | REAL;
    if (has_proved_slow(kernel, blocks, width) &&
        threads <= (uint32_t)kernel_info(kernel)->max_threads)
        return make_footprint(1, 1) | REAL;
    if (KERNEL_FACT(kernel, BROOD_KERNEL_TASK_BYTES) && (threads | grid.x | grid.y | grid.z) == 1)
        return task_footprint() | TASK;
    // Any other block fits a worker or may be real.
    if (GRAPH_HAS(BROOD_SUSPENDS) && is_too_large)
        give_up("a block that waits needs the shared memory that brood's scheduler takes");
    if (traits & BROOD_PINNED) width = SETTING(worker_warps);
    bool is_one_run = (grid.x <= (is_coarse(traits) ? FEW_BRIEF_BLOCKS : 1)) &
                      ((grid.y | grid.z) == 1) & !(traits & (BROOD_SUSPENDS | BROOD_POLLS));
    bool is_slight = (traits & (BROOD_BRIEF | BROOD_CALLS_RUNTIME)) == BROOD_BRIEF;
    return make_footprint(warps, width) | (is_one_run ? ONE_RUN | (is_slight ? SLIGHT : 0) : 0);
}

INLINE uint32_t most_demand(void) { return SETTING(workers) * SETTING(demand_per_worker); }

// Where only the host's grid launches, it can tell the workers how many of them are of use. A block
// has no use for more than one.
INLINE uint32_t demand_of(dim3 grid, uint32_t size) {
    uint32_t blocks = min(count_blocks(grid.x, grid.y | grid.z << 16), (uint64_t)most_demand());
    return blocks * min(footprint_width(size), SETTING(demand_per_worker));
}

// Tails run one at a time, after all the rest.
INLINE void add_demand(cudaStream_t stream) {
    if (FACT(BROOD_TWINS_LAUNCH)) return;
    if (stream == cudaStreamTailLaunch) atomicMax(&TREE->tail_demand, GET(OPEN_DEMAND));
    else SET(DEMAND, min(GET(DEMAND) + GET(OPEN_DEMAND), most_demand()));
}

// Once for each thread, since the look takes a round trip.
INLINE void report_demand(void) {
    uint32_t warps = GET(DEMAND), most = most_demand();
    if (!warps || load_relaxed(&TREE->demand) >= most) return;
    uint32_t peers = active_lanes();
    if (!__all_sync(peers, warps == __shfl_sync(peers, warps, lowest_bit(peers))))
        atomicAdd(&TREE->demand, warps);
    else if (!(peers & lanes_below())) atomicAdd(&TREE->demand, min(warps * __popc(peers), most));
}

// A bad configuration still gets a buffer, since its arguments are still evaluated.
INLINE void *open_launch(Caller caller, uint32_t kernel, dim3 grid, dim3 block, uint32_t shared,
                         bool must_be_real) {
    if (!KERNEL_FACT(kernel, BROOD_KERNEL_MAX_THREADS)) {
        SET(OPEN_REF, 0); // on every path, so that neither is live before a launch
        SET(OPEN_SIZE, 0);
        report(cudaErrorInvalidDeviceFunction);
        return NULL;
    }
    uint32_t units = record_units(kernel);
    uint32_t size = launch_footprint(kernel, grid, block, shared, must_be_real) | units << 16;
    count_launches(1);
    Ref ref = allocate_record(caller, units);
    SET(OPEN_REF, ref);
    SET(OPEN_SIZE, size);
    if (!ref) {
        report(cudaErrorLaunchPendingCountExceeded);
        return NULL;
    }
    if (caller == BY_ROOT) SET(OPEN_DEMAND, demand_of(grid, size));
    // No path of a team's takes a record without traits for its own.
    uint32_t traits = is_real(size) ? 0 : KERNEL_FACT(kernel, BROOD_KERNEL_TRAITS);
    uint32_t grid_yz = grid.y | grid.z << 16, packed = BROOD_PACK_BLOCK(block.x, block.y, block.z);
    write_header(ref, 0, make_uint4(kernel | traits << 16, size, grid.x, grid_yz), packed, shared);
    note_padding(ref, kernel);
    if (is_real(size))
        offer_for_batch(record_at(ref), kernel, count_blocks(grid.x, grid_yz),
                        BlockShape{packed, shared});
    // Reading a sector that was only partly written would fetch the rest from memory first.
    uint4 *arguments = (uint4 *)record_arguments(ref, kernel);
    uint32_t bytes = KERNEL_FACT(kernel, BROOD_KERNEL_ARGUMENT_BYTES);
    if (bytes % 32)
        arguments[bytes / 32 * 2] = arguments[bytes / 32 * 2 + 1] = make_uint4(0, 0, 0, 0);

    return arguments;
}

INLINE uint32_t thread_in_block(void) {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

INLINE void trace_own_launch(Caller caller, Ref ref, cudaStream_t stream) {
    if (caller == BY_TASK) return trace_launch(ref, stream, GET(GRID), make_uint3(0, 0, 0), 0);
    uint3 block = caller == BY_ROOT        ? blockIdx
                  : caller == BY_REAL_GRID ? make_uint3(GET(CTAID_X), GET(CTAID_Y), GET(CTAID_Z))
                                           : make_uint3(GET(CTAID_X), own_block_y(), own_block_z());
    trace_launch(ref, stream, own_grid(caller), block,
                 caller == BY_TEAM ? team_thread() : thread_in_block());
}

// `is_paired` says that the lowering knows where the buffer was taken.
INLINE cudaError_t launch(Caller caller, bool is_paired, void *buffer, cudaStream_t stream) {
    if (!buffer) return report(cudaErrorInvalidValue);
    Ref ref = is_paired ? GET(OPEN_REF) : record_with_arguments(buffer);
    if (caller == BY_ROOT && !ref) return cudaSuccess; // the thread holds it
    uint32_t size = is_paired ? GET(OPEN_SIZE) : record_at(ref)->size;
    Ref passed = GET(PASSED);
    if (passed && !(size & REFUSED)) {
        record_at(ref)->links.pending = HAS_LEFTOVERS + 1;
        record_at(ref)->leftovers = passed;
        SET(PASSED, 0);
    }
    if (!(size & REFUSED)) {
        if (caller == BY_ROOT) add_demand(stream);
        trace_own_launch(caller, ref, stream);
        return submit(caller, ref, size, stream);
    }
    discard_record(ref, size);
    return report(cudaErrorInvalidConfiguration);
}

INLINE cudaError_t create_handle(Caller caller, void *handle, uint32_t kind) {
    Ref ref = new_owned_handle(caller, kind);
    *(uint64_t *)handle = (uint64_t)ref << 32;
    if (ref && kind == HANDLE_STREAM) trace_record(BROOD_EVENT_STREAM, ref);
    return ref ? cudaSuccess : report(cudaErrorMemoryAllocation);
}

// The copy is freed with the leftovers of the thread's next launch.
INLINE void *pass_array(Caller caller, const char *source, size_t bytes) {
    size_t units = (sizeof(Handle) + bytes + BROOD_RECORD_UNIT - 1) / BROOD_RECORD_UNIT;
    Ref ref = bytes < (size_t)SETTING(records.capacity) * BROOD_RECORD_UNIT
                  ? allocate_record(caller, units)
                  : 0;
    if (!ref) {
        report(cudaErrorMemoryAllocation);
        return NULL;
    }
    *(uint4 *)handle_at(ref) = make_uint4(0, GET(PASSED), HANDLE_ARRAY, units);
    SET(PASSED, ref);
    char *copy = (char *)(handle_at(ref) + 1);
    size_t done = 0;
    if ((size_t)source % 4 == 0)
        for (; done + 4 <= bytes; done += 4)
            *(uint32_t *)(copy + done) = *(const uint32_t *)(source + done);
#pragma unroll 1
    for (; done < bytes; done++) copy[done] = source[done];
    return copy;
}

// Every thread of a kernel that launches calls when it ends.
INLINE void end_thread(Caller caller) {
    if (caller == BY_TASK) return;
    bool has_implicit_handle = caller == BY_REAL_GRID && SELF_HAS(BROOD_IMPLICIT);
    if (SELF_HAS(BROOD_STREAMS) || has_implicit_handle) leave_handles(caller);
    if (caller != BY_TEAM && SELF_HAS(BROOD_LAUNCHES_IN_LOOP)) return_thread_spares();
    if (makes_pieces(caller)) close_piece(caller, true);
    if (caller == BY_ROOT && !SETTING(overlaps_root)) report_demand();
}

#define EXPORT_FOR(prefix, who, Result, name, parameters, ...)                                     \
    EXPORT Result prefix##name parameters {                                                        \
        const Caller caller = who;                                                                 \
        return __VA_ARGS__;                                                                        \
    }
#define EXPORT_EACH(...)                                                                           \
    EXPORT_FOR(brood_root_, BY_ROOT, __VA_ARGS__)                                                  \
    EXPORT_FOR(brood_real_, BY_REAL_GRID, __VA_ARGS__)                                             \
    EXPORT_FOR(brood_team_, BY_TEAM, __VA_ARGS__)                                                  \
    EXPORT_FOR(brood_task_, BY_TASK, __VA_ARGS__)

EXPORT_EACH(void *, GetParameterBufferV2, (void *kernel, dim3 grid, dim3 block, uint32_t shared),
            open_launch(caller, kernel_index(kernel), grid, block, shared, false))
EXPORT_EACH(cudaError_t, LaunchDeviceV2, (void *buffer, cudaStream_t stream),
            launch(caller, false, buffer, stream))
EXPORT_EACH(cudaError_t, launch_paired, (void *buffer, cudaStream_t stream),
            launch(caller, true, buffer, stream))
EXPORT_EACH(cudaError_t, StreamCreateWithFlags, (cudaStream_t * stream, uint32_t flags),
            flags > cudaStreamNonBlocking ? report(cudaErrorInvalidValue)
                                          : create_handle(caller, stream, HANDLE_STREAM))
EXPORT_EACH(cudaError_t, StreamDestroy, (cudaStream_t stream), destroy_handle(caller, stream, true))
EXPORT_EACH(cudaError_t, EventCreateWithFlags, (cudaEvent_t * event, uint32_t flags),
            flags != cudaEventDisableTiming ? report(cudaErrorInvalidValue)
                                            : create_handle(caller, event, HANDLE_EVENT))
EXPORT_EACH(cudaError_t, EventDestroy, (cudaEvent_t event), destroy_handle(caller, event, false))
EXPORT_EACH(cudaError_t, EventRecord, (cudaEvent_t event, cudaStream_t stream),
            record_event(caller, event, stream))
EXPORT_EACH(cudaError_t, StreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, uint32_t flags),
            flags ? report(cudaErrorInvalidValue) : wait_for_event(caller, stream, event))
EXPORT_EACH(void *, Pass, (const char *source, size_t bytes), pass_array(caller, source, bytes))
EXPORT_EACH(void, end_thread, (void), end_thread(caller))

// On Hopper the workers start once every block of a root or a seed has called this, which hides the
// time of their launch. With no workers, the user's next kernel could start instead.
EXPORT void brood_admit_workers(void) {
    if (FACT(BROOD_TARGET_SM) >= 90 && !SETTING(is_only_root))
        asm volatile("griddepcontrol.launch_dependents;");
}

// Every thread of the host's grid calls first, if it may use its implicit stream.
EXPORT void brood_root_begin(void) {
    if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0) brood_root_stream = RootStream{0, 1, 1};
    __syncthreads();
}

// One thread launches the host's grid as a child, when that cannot run as a root. Only a
// twin that suspends is built for any shape. Returns the buffer for its arguments.
EXPORT void *brood_seed_open(void) {
    SET(DEMAND, 0);
    void *buffer = open_launch(BY_ROOT, FACT(BROOD_OWN_INDEX),
                               dim3(SETTING(grid[0]), SETTING(grid[1]), SETTING(grid[2])),
                               dim3(SETTING(block[0]), SETTING(block[1]), SETTING(block[2])),
                               SETTING(shared_bytes), !SELF_HAS(BROOD_SUSPENDS));
    if (!buffer || GET(OPEN_SIZE) & REFUSED) give_up("the host's launch could not be queued");
    add_demand(NULL);
    report_demand();
    trace_seed(GET(OPEN_REF));
    start_chain(BY_ROOT, GET(OPEN_REF), GET(OPEN_SIZE));
    return buffer;
}
