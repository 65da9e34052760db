// A job is what goes into one stream of NVIDIA's runtime: a batch, or a grid and as many of its
// successors as are better off there; and then a finisher. One lane of a launcher plans it, in
// rounds, and several make a round's launches.
#pragma once

#include "runtime/device/real/carveout.cuh"
#include "runtime/device/real/nvidia.cuh"
#include "runtime/device/real/window.cuh"

typedef struct Job {
    Ref head;             // 0 for no job
    Ref last, parent;     // the record that was launched last, and the one that counts their chain
    uint32_t launches;    // that it has counted against NVIDIA's limit, its finisher among them
    uint32_t level;       // of a batch, that is to be launched next
    uint32_t idle_rounds; // for which it has waited for its chain's next piece
    cudaStream_t stream;
} Job;

// A lane's part in a round.
typedef struct Part {
    Ref ref;           // 0 for none
    Ref previous;      // the record that this grid makes needless
    uint32_t launches; // the job's, if the part is to launch the finisher for `ref`
    cudaStream_t stream;
} Part;

// NVIDIA's runtime corrupts arguments that are aligned to 32 bytes or more (CUDA 13.0), so these go
// as a batch, which reads them from the record.
INLINE bool needs_batch(uint32_t kernel) {
    return KERNEL_FACT(kernel, BROOD_KERNEL_ARGUMENT_ALIGNMENT) >= 32;
}

// The record itself if it needs no batch, and 0 while the arena is full.
INLINE Ref in_batch_if_needed(Ref ref) {
    const Record *record = record_at(ref);
    if (!needs_batch(record->kernel % 0x10000) || !record->batch_blocks || !fits_batch_form(record))
        return ref;
    Ref batch = pool_allocate(record_pool(), batch_units(1));
    if (!batch) return 0;
    write_batch(batch, record, 1, record->batch_blocks);
    batch_members(batch)[0] = ref;
    trace_record(BROOD_EVENT_START, ref);
    return batch;
}

// What a job needs to know of a record, which takes one round trip.
typedef struct Link {
    Ref next; // may be one of the marks
    bool is_real, will_grow;
    bool can_follow; // it can go to NVIDIA's runtime as the user's own kernel, ahead of its turn
} Link;

// Nothing must be able to tell that a record that is followed is never completed on its own, and a
// trace shows each grid's end.
INLINE Link read_link(Ref ref) {
    enum { WARPS_OF_ANY_KERNEL = 8 };
    const Record *record = record_at(ref);
    Links links = as_links(load_relaxed_quad(record));
    uint4 launch = load_relaxed_quad(&record->kernel);
    uint32_t kernel = launch.x % 0x10000;
    if (launch.y & IN_NAMED_STREAM) fence_acquire(); // pairs with the fence in replace_last()
    bool can_follow = !FACT(BROOD_IS_TRACED) & (kernel < BROOD_NO_KERNEL) & (links.pending == 1) &
                      !needs_batch(kernel) & !(launch.y & REAL_BATCH) &
                      !(KERNEL_FACT(kernel, BROOD_KERNEL_TRAITS) & BROOD_LAUNCHES);
    if (can_follow && footprint_warps(launch.y) > WARPS_OF_ANY_KERNEL)
        can_follow = block_threads(record->block) <= kernel_info(kernel)->max_threads;
    Ref next = can_follow ? links.next : NEXT_DONE;
    return Link{next, (launch.y & REAL) != 0, next == NEXT_OPEN && launch.y & ENDS_PIECE,
                can_follow};
}

// The waves of a grid that the multiprocessors which we keep would cost a further one; else 0.
INLINE uint32_t crowded_waves(const Processor *has, const Record *record,
                              const BroodKernelInfo *info) {
    uint64_t blocks = count_blocks(record->grid_x, record->grid_yz);
    uint32_t others = has->count - min(DISPATCHER_PROCESSORS, has->count);
    if (blocks <= others || record->size & REAL_BATCH) return 0;
    uint32_t each = resident_blocks(has, info, block_threads(record->block), record->shared_bytes);
    if (!each || blocks > CROWDED_WAVES * each * has->count) return 0;
    uint32_t waves = ((uint32_t)blocks - 1) / (each * has->count) + 1;
    return blocks > waves * each * others ? waves : 0;
}

// `record` and `info` are copies.
INLINE Launch grid_launch(const Processor *has, Part part, const Record *record,
                          const BroodKernelInfo *info) {
    uint32_t kernel = record->kernel % 0x10000, block = record->block;
    uint32_t traits = KERNEL_FACT(kernel, BROOD_KERNEL_TRAITS), shared = record->shared_bytes;
    bool is_batch = record->size & REAL_BATCH;
    void *form = is_batch                                            ? KERNEL_CODE(kernel, BATCH)
                 : traits & BROOD_LAUNCHES || info->grid_max_threads ? KERNEL_CODE(kernel, GRID)
                                                                     : NULL;
    uint32_t with_stream = round_up(shared, BROOD_STREAM_SHARED) + BROOD_STREAM_SHARED;
    if (traits & BROOD_IMPLICIT && with_stream <= info->grid_max_shared) shared = with_stream;
    uint32_t most_threads = is_batch ? info->batch_max_threads
                            : form   ? info->grid_max_threads
                                     : info->max_threads;
    if (!(traits & BROOD_MEASURES_SHARED) &&
        count_blocks(record->grid_x, record->grid_yz) > has->count)
        shared = padded_shared(has, info, most_threads, block_threads(block), shared);
    return Launch{form ? form : KERNEL_CODE(kernel, OWN),
                  dim3(record->grid_x, record->grid_yz % 0x10000, record->grid_yz >> 16),
                  dim3(block % 2048, block >> 11 & 2047, block >> 22),
                  shared,
                  part.stream,
                  record_arguments(part.ref, kernel),
                  is_batch ? 0 : KERNEL_FACT(kernel, BROOD_KERNEL_ARGUMENT_BYTES),
                  form != NULL,
                  part.ref,
                  0,
                  record->shared_bytes};
}

INLINE Launch finisher_launch(Part part) {
    const Record *record = record_at(part.ref);
    uint32_t threads = record->size & REAL_BATCH ? FINISHER_THREADS : 1;
    return Launch{GRAPH_CODE(FINISHER),
                  finisher_blocks(members_of(record)),
                  threads,
                  0,
                  part.stream,
                  NULL,
                  0,
                  true,
                  part.ref,
                  part.launches};
}

// False if the job must try again, as while the arena or NVIDIA's runtime is full.
INLINE bool open_job(Job *job) {
    Ref head = in_batch_if_needed(job->head);
    if (!head) return false;
    job->head = head;
    job->parent = record_at(head)->links.parent;
    return create_real_stream(&job->stream);
}

// Makes parts of the job's next grids. Light ones go along only if a real one or the chain's end
// comes soon after them. Returns how many are worth it, which may be more than the `most` it makes.
INLINE uint32_t find_grids(const Job *job, Part *parts, uint32_t most, bool *will_grow) {
    Link link = job->last ? read_link(job->last) : Link{job->head};
    Ref last = job->last, next = link.next;
    uint32_t found = 0, worth = 0;
#pragma unroll 1
    while (next && next < NEXT_DONE && worth <= most &&
           found - worth <= (worth | job->last ? LIGHT_RUN : LIGHT_HEAD)) {
        link = read_link(next);
        if (!link.can_follow && (last || !link.is_real)) break;
        if (found < most) parts[found] = Part{next, last, 0, job->stream};
        found++;
        if (link.is_real || (!link.next && (worth | job->last))) worth = found;
        last = next, next = link.next;
    }
    for (uint32_t i = worth; i < min(found, most); i++) parts[i].ref = 0;
    *will_grow = FACT(BROOD_HAS_PIECES) && link.will_grow;
    return worth;
}

// Hands a job that has launched nothing back to a queue, where it is counted anew. A launcher that
// waited for places instead could keep the dispatcher from leaving for a hog that holds them.
INLINE void give_back(Job *job, bool is_for_workers) {
    if (is_for_workers)
        NOTE_PATH(left_to_workers), ring_push(opening_entry(job->head, record_at(job->head)->size));
    else push_real(job->head);
    atomicAdd(&TREE->real_retired, 1); // after the fence of that push; see take_look()
    *job = Job{};
}

// Fills in up to `lanes` parts, the last of which is kept for the finisher. A chain that gets no
// more places in NVIDIA's runtime ends early, and its finisher makes the rest ready.
INLINE void plan_round(Job *job, Part *parts, uint32_t lanes) {
    bool is_new = !job->last;
    uint32_t most =
        min(lanes - 1, min(FIRST_REAL_ROUND + job->launches, LONGEST_REAL_CHAIN - job->launches));
    uint32_t places = reserve_launches(is_new ? LEAST_JOB_PLACES : 0, most + is_new);
    if (is_new && !(places && open_job(job)))
        return release_launches(places), give_back(job, false);
    if (is_new) places--, job->launches = 1;
    bool will_grow;
    uint32_t worth = find_grids(job, parts, places, &will_grow), count = min(worth, places);
    job->launches += count;
    release_launches(places - count);
    if (is_new && !count) { // see offer_to_dispatcher()
        release_launches(1);
        cudaStreamDestroy(job->stream);
        return give_back(job, true);
    }
    if (count) job->last = parts[count - 1].ref;
    if (count && worth > count) return;
    // A finisher between two pieces would leave the GPU idle for 20 us.
    job->idle_rounds = count ? 0 : job->idle_rounds + 1;
    if (will_grow && worth == count && job->idle_rounds < PIECE_PATIENCE) return;
    if (!is_new || count > 1) record_at(job->last)->links.parent = job->parent;
    parts[count] = Part{job->last, 0, job->launches, job->stream};
    *job = Job{};
}
