// What runs in a real grid besides the user's code: the start of its grid and batch forms, and the
// finisher, which follows it in its stream of NVIDIA's runtime.
#pragma once

#include "runtime/device/api/launch.cuh"

// A batch's arguments are the records that it stands for. It has a row of blocks for each.
INLINE Ref *batch_members(Ref batch) { return (Ref *)(record_at(batch) + 1); }

// Levels hold up the chains that leave them, and need many places at once. A poll could wait for
// either.
INLINE bool may_have_levels(void) {
    return GRAPH_HAS(BROOD_BATCHES) && GRAPH_HAS(BROOD_IMPLICIT | BROOD_STREAMS) &&
           !GRAPH_HAS(BROOD_POLLS);
}

INLINE bool has_levels(const Record *job) {
    return may_have_levels() && job->size & REAL_BATCH && job->further_levels;
}

INLINE Ref further_level(const Record *batch, uint32_t index) {
    return batch->second_level + index * size_units(batch->size);
}

INLINE void begin_real_block(void) {
    if (!SELF_HAS(BROOD_IMPLICIT)) return;
    Ref *stream = real_block_stream();
    if (thread_in_block() == 0 && __isShared(stream)) *stream = 0;
    __syncthreads();
}

// Every thread of a grid form calls first.
EXPORT void brood_grid_begin(void) {
    SET(GRID, SETTING(real_record));
    SET(CTAID_X, blockIdx.x);
    SET(CTAID_Y, blockIdx.y);
    SET(CTAID_Z, blockIdx.z);
    begin_real_block();
}

INLINE uint32_t block_width_in_batch(Ref ref) {
    return FACT(BROOD_OWN_BLOCK) ? blockDim.x : __ldg(&record_at(ref)->block) % 2048;
}

// The same for a batch form. False if the thread lies past the end of its block or its grid.
EXPORT uint32_t brood_batch_begin(void) {
    Ref ref = __ldg(&batch_members(SETTING(real_record))[blockIdx.y]);
    if (may_have_levels() && !ref) return false;
    uint2 grid = __ldg((const uint2 *)&record_at(ref)->grid_x);
    uint32_t x = blockIdx.x, y = 0, z = 0;
    if (!FACT(BROOD_OWN_BLOCK) && threadIdx.x >= block_width_in_batch(ref)) return false;
    if (x >= grid.x) {
        y = x / grid.x, x -= y * grid.x;
        z = y / (grid.y % 0x10000), y -= z * (grid.y % 0x10000);
        if (z >= grid.y >> 16) return false;
    }
    SET(GRID, ref);
    SET(CTAID_X, x);
    SET(CTAID_Y, y);
    SET(CTAID_Z, z);
    begin_real_block();
    return true;
}

INLINE const Record *real_record(void) { return record_at(GET(GRID)); }

EXPORT uint32_t brood_batch_ctaid_x(void) { return GET(CTAID_X); }
EXPORT uint32_t brood_batch_ctaid_y(void) { return GET(CTAID_Y); }
EXPORT uint32_t brood_batch_ctaid_z(void) { return GET(CTAID_Z); }
EXPORT uint32_t brood_batch_ntid_x(void) { return block_width_in_batch(GET(GRID)); }
EXPORT uint32_t brood_batch_nctaid_x(void) { return __ldg(&real_record()->grid_x); }
EXPORT uint32_t brood_batch_nctaid_y(void) { return __ldg(&real_record()->grid_yz) % 0x10000; }
EXPORT uint32_t brood_batch_nctaid_z(void) { return __ldg(&real_record()->grid_yz) >> 16; }
EXPORT uint32_t brood_batch_dynamic_smem_size(void) { return __ldg(&real_record()->shared_bytes); }
EXPORT uint32_t brood_grid_dynamic_smem_size(void) { return SETTING(shared_bytes); }
EXPORT uint64_t brood_batch_arguments(void) {
    return __cvta_generic_to_global(record_arguments(GET(GRID), FACT(BROOD_OWN_INDEX)));
}

// ---- The finisher ----

enum { FINISHER_THREADS = 64 };

typedef enum JobKind {
    HOG = 1,       // has a grid that polls, and may count on all its blocks being resident
    DEPENDENT = 2, // has a grid that may wait for work which the dispatcher has yet to start
} JobKind;

INLINE void count_job(uint32_t kinds, int32_t count) {
    if (kinds & HOG) atomicAdd(&TREE->hogs, count);
    if (kinds & DEPENDENT) atomicAdd(&TREE->dependent_jobs, count);
}

// It has a thread for each record that the job stands for.
INLINE uint32_t members_of(const Record *job) {
    return job->size & REAL_BATCH ? job->grid_yz % 0x10000 : 1;
}
INLINE uint32_t finisher_blocks(uint32_t members) { return (members - 1) / FINISHER_THREADS + 1; }

// Gives up the count that the record's own threads stood for.
INLINE void finish_real(Ref ref) {
    trace_record(BROOD_EVENT_END, ref);
    const Record *record = record_at(ref);
    uint32_t size = load_relaxed(&record->size);
    Links links;
#pragma unroll 1
    for (bool is_last = false;; is_last = true) {
        links = as_links(load_acquire_quad(record));
        if (is_last || (links.pending & COUNT_MASK) == 1) break;
        if (!drop_count(ref, 0)) return;
    }
    Ready ready = complete(ref, links, size, true);
    if (ready.ref) publish_ready(ready);
}

// How many threads end with the caller, if it is to count them; else 0. They can wait for their
// whole block only if no barrier or collective is waiting for them to exit.
INLINE uint32_t ending_together(void) {
    if (SELF_HAS(BROOD_LOOSE)) {
        asm volatile("barrier.sync 0;" ::: "memory");
        return thread_in_block() ? 0 : blockDim.x * blockDim.y * blockDim.z;
    }
    uint32_t peers = active_lanes();
    __syncwarp(peers);
    return peers & lanes_below() ? 0 : __popc(peers);
}

// Every thread of a batch form calls last. Those of a row may count themselves on their record,
// from the key that it shares with the batch. The last then takes the record from the finisher.
EXPORT void brood_batch_end(void) {
    if (!completes_in_batch(FACT(BROOD_OWN_INDEX))) return;
    Ref batch = SETTING(real_record), *member = &batch_members(batch)[blockIdx.y], ref = *member;
    uint64_t all =
        record_at(batch)->batch_key + (uint64_t)gridDim.x * (blockDim.x * blockDim.y * blockDim.z);
    uint32_t count = ending_together();
    if (!count) return;
    fence_release(); // pairs with the acquire in finish_real()
    if (add_wide(&record_at(ref)->threads_done, count) + count != all) return;
    *member = 0;
    finish_real(ref);
}

// Frees the records of a row but for the last, which then stands for them all.
INLINE Ref pass_levels(const Record *batch, uint32_t row, Ref first) {
    Ref last = first, parent = record_at(first)->links.parent;
#pragma unroll 1
    for (uint32_t i = 0; i < batch->further_levels; i++) {
        uint32_t size = record_at(last)->size;
        Ref next = batch_members(further_level(batch, i))[row];
        if (!next) break;
        free_record(last, size);
        last = next;
    }
    if (last != first) record_at(last)->links.parent = parent;
    return last;
}

INLINE void retire_job(Ref ref, uint32_t size, uint32_t members) {
    const Record *batch = record_at(ref);
    if (has_levels(batch))
        free_units(batch->second_level, batch->further_levels * size_units(size));
    if (size & REAL_BATCH) free_record(ref, size);
    count_job(SETTING(job_kinds), -1);
    atomicSub(&POINTER(BroodCommon, common)->real_launches, SETTING(real_launches));
    atomicAdd(&TREE->real_retired, members); // after the fence of each push; see take_look()
}

// The end of the grid before it has made that grid's writes visible.
EXPORT void brood_finish(void) {
    Ref ref = SETTING(real_record);
    if (!ref) return; // a rehearsal
    Record *job = record_at(ref);
    uint32_t size = job->size, count = members_of(job),
             member = blockIdx.x * blockDim.x + threadIdx.x;
    Ref own = member < count ? ref : 0;
    if (own && size & REAL_BATCH) own = batch_members(ref)[member];
    bool is_levelled = has_levels(job);
    if (is_levelled && threadIdx.x == 0) atomicAdd(&TREE->finishing, 1);
    if (own && is_levelled) own = pass_levels(job, member, own);
    if (own) finish_real(own);
    __syncthreads();
    if (threadIdx.x != 0) return;
    if (!(size & REAL_BATCH) || atomicAdd(&job->links.pending, 1) == gridDim.x)
        retire_job(ref, size, count);
    if (is_levelled) atomicSub(&TREE->finishing, 1);
}
