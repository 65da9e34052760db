// A job is what one thread of the dispatcher puts in one stream of NVIDIA's runtime: a batch, or a
// grid and as many of its successors as are better off there; and then a finisher. A launch keeps
// its thread for 6 us, so each thread makes one launch a round, and all from the same statement.
#pragma once

#include "runtime/device/real/carveout.cuh"
#include "runtime/device/real/grid.cuh"
#include "runtime/device/real/window.cuh"

typedef struct Job {
    Ref ref; // the next to launch, or the last if that is launched; 0 when the thread is free
    bool is_launched;
    uint32_t launches; // that it has counted against NVIDIA's limit, its finisher among them
    cudaStream_t stream;
    bool crowds;        // some grid of it would run better on a GPU without the dispatcher
    bool launches_more; // its last grid makes records, which it may need the dispatcher for
} Job;

// One launch through NVIDIA's runtime.
typedef struct Launch {
    void *code; // NULL for none
    dim3 grid, block;
    uint32_t shared_bytes;
    cudaStream_t stream;
    const char *arguments;
    uint32_t argument_bytes;
    bool takes_settings; // after those arguments, and with the two below
    Ref real_record;
    uint32_t real_launches;
} Launch;

// False when NVIDIA's runtime is full for now, which kernels that brood does not run can cause.
INLINE bool try_launch(const Launch *launch) {
    char *buffer = (char *)cudaGetParameterBufferV2(launch->code, launch->grid, launch->block,
                                                    launch->shared_bytes);
    cudaError_t status;
    if (buffer) {
        uint32_t words = (launch->argument_bytes + 3) / 4;
#pragma unroll 4
        for (uint32_t i = 0; i < words; i++)
            ((uint32_t *)buffer)[i] = ((const uint32_t *)launch->arguments)[i];
        if (launch->takes_settings) {
            BroodSettings *settings = copy_settings(buffer + round_up(launch->argument_bytes, 8));
            settings->real_record = launch->real_record;
            settings->real_launches = launch->real_launches;
        }
        status = cudaLaunchDeviceV2(buffer, launch->stream);
    } else {
        status = cudaGetLastError();
    }
    // The launch was validated when it was made. A message here would cost every first tree 5 ms.
    CHECK(status == cudaSuccess || status == cudaErrorLaunchPendingCountExceeded);
    if (status != cudaSuccess && status != cudaErrorLaunchPendingCountExceeded) __trap();
    return status == cudaSuccess;
}

// Takes places under the limit that all trees share. They come back as finishers run.
INLINE bool reserve_launches(Job *job, int32_t count) {
    int32_t *pending = &POINTER(BroodCommon, common)->real_launches;
    bool fits = atomicAdd(pending, count) + count <= (int32_t)SETTING(real_limit);
    if (fits) job->launches += count;
    else atomicSub(pending, count);
    return fits;
}

// Whether a grid can go to NVIDIA's runtime as the user's own kernel, ahead of its turn.
INLINE bool can_follow(const Record *record) {
    uint32_t kernel = record->kernel % 0x10000;
    return kernel < BROOD_NO_KERNEL && record->links.pending == 1 && !needs_batch(kernel) &&
           !(KERNEL_FACT(kernel, BROOD_KERNEL_TRAITS) & BROOD_LAUNCHES) &&
           block_threads(record->block) <= kernel_info(kernel)->max_threads;
}

// Pairs with the fence in append_to_stream().
INLINE Ref known_successor(const Record *record) {
    Ref next = load_acquire(&record->links.next);
    return next < NEXT_DONE ? next : 0;
}

// The successor, if it or one soon after it is real, and nothing can tell that the record before
// it is never completed on its own. A trace must show each grid's end.
INLINE Ref real_successor(const Record *record) {
    if (FACT(BROOD_IS_TRACED) || record->size & REAL_BATCH || !can_follow(record)) return 0;
    Ref first = known_successor(record), next = first;
#pragma unroll 1
    for (int i = 0; next && i <= REAL_LOOKAHEAD && can_follow(record_at(next)); i++) {
        if (record_at(next)->size & REAL) return first;
        next = known_successor(record_at(next));
    }
    return 0;
}

// Whether the multiprocessors that we keep would cost the grid a further wave. For one that counts
// on all its blocks being resident, that would be a deadlock.
INLINE bool would_crowd(const Record *record, uint32_t kernel) {
    uint32_t processors = DEVICE->attributes[cudaDevAttrMultiProcessorCount];
    uint32_t each =
        resident_blocks(kernel_info(kernel), block_threads(record->block), record->shared_bytes);
    uint64_t blocks = count_blocks(record->grid_x, record->grid_yz);
    if (!each || blocks > CROWDED_WAVES * each * processors) return false;
    uint32_t waves = ((uint32_t)blocks - 1) / (each * processors) + 1;
    return blocks > waves * each * (processors - min(DISPATCHER_PROCESSORS, processors));
}

INLINE Launch grid_launch(const Job *job) {
    const Record *record = record_at(job->ref);
    uint32_t kernel = record->kernel % 0x10000, block = record->block;
    uint32_t traits = KERNEL_FACT(kernel, BROOD_KERNEL_TRAITS), shared = record->shared_bytes;
    const BroodKernelInfo *info = kernel_info(kernel);
    bool is_batch = record->size & REAL_BATCH;
    void *form = is_batch                                            ? KERNEL_CODE(kernel, BATCH)
                 : traits & BROOD_LAUNCHES || info->grid_max_threads ? KERNEL_CODE(kernel, GRID)
                                                                     : NULL;
    uint32_t with_stream = round_up(shared, BROOD_STREAM_SHARED) + BROOD_STREAM_SHARED;
    if (traits & BROOD_IMPLICIT && with_stream <= info->grid_max_shared) shared = with_stream;
    uint32_t most_threads = is_batch ? info->batch_max_threads
                            : form   ? info->grid_max_threads
                                     : info->max_threads;
    if (!(traits & BROOD_MEASURES_SHARED))
        shared = padded_shared(info, most_threads, block_threads(block), shared);
    return Launch{form ? form : KERNEL_CODE(kernel, OWN),
                  dim3(record->grid_x, record->grid_yz % 0x10000, record->grid_yz >> 16),
                  dim3(block % 2048, block >> 11 & 2047, block >> 22),
                  shared,
                  job->stream,
                  record_arguments(job->ref, kernel),
                  is_batch ? 0 : KERNEL_FACT(kernel, BROOD_KERNEL_ARGUMENT_BYTES),
                  form != NULL,
                  job->ref};
}

// The job's next launch; none while NVIDIA's runtime has no place for it.
INLINE Launch next_launch(Job *job) {
    if (!job->launches && !reserve_launches(job, 2)) return Launch{};
    if (!job->stream && cudaStreamCreateWithFlags(&job->stream, cudaStreamNonBlocking)) {
        job->stream = NULL;
        return Launch{};
    }
    const Record *record = record_at(job->ref);
    bool is_batch = record->size & REAL_BATCH;
    if (job->is_launched)
        return Launch{GRAPH_CODE(FINISHER),
                      finisher_blocks(members_of(record)),
                      is_batch ? FINISHER_THREADS : 1,
                      0,
                      job->stream,
                      NULL,
                      0,
                      true,
                      job->ref,
                      job->launches};
    if (!is_batch) trace_record(BROOD_EVENT_START, job->ref);
    return grid_launch(job);
}

// Call once the launch from next_launch() is made.
INLINE void note_launched(Job *job) {
    if (job->is_launched) {
        cudaStreamDestroy(job->stream);
        *job = Job{};
        return;
    }
    NOTE_PATH(real_grid);
    const Record *record = record_at(job->ref);
    uint32_t kernel = record->kernel % 0x10000;
    job->crowds |= !(record->size & REAL_BATCH) && would_crowd(record, kernel);
    job->launches_more = KERNEL_FACT(kernel, BROOD_KERNEL_TRAITS) & BROOD_LAUNCHES;
    Ref next = job->launches < LONGEST_REAL_CHAIN ? real_successor(record) : 0;
    job->is_launched = !next || !reserve_launches(job, 1);
    if (job->is_launched) return;
    NOTE_PATH(real_chain);
    record_at(next)->links.parent = record->links.parent;
    discard_record(job->ref, record->size);
    job->ref = next;
}
