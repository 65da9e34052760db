// A persistent grid runs wide grids in a row without being invited to each. The team that would run
// such a grid alone, the coordinator, posts it to the members and waits for them to arrive. They go
// on down its chain by themselves, through a barrier, for as long as the grids suit them.
//
// Only teams that are running when enrolment closes become members, and their kernels neither
// poll nor launch anything but tails, so every wait ends. This is what both sides know;
// coordinator.cuh and member.cuh have each.
#pragma once

#include "runtime/device/team/chunks.cuh"
#include "runtime/device/team/copy.cuh"
#include "runtime/device/team/spares.cuh"

// It lies in a record's unit. Its count is of those who may still look at it.
typedef struct PersistentGrid {
    Record head; // `next_chunk` counts those who enrol, and `link` all arrivals
    // A grid, or 0 to dismiss them; then those enrolled, and a parity. These serve in turn, since a
    // slow member may have yet to see the post before.
    uint64_t posts[2];
} PersistentGrid;

#define ENROLMENT_CLOSED 0x80000000u
#define POST_PARITY 0x80000000u
#define POSTED_AHEAD 0x80000000u // with a grid that must wait for the barrier

// Those who enrol are counted in the two halves of a word. A multiprocessor's second worker ranks
// after all first ones, so that a grid of few long blocks gets a multiprocessor for each.
enum { SECOND_MEMBER = 1 << 16 };
static_assert(MAX_SHARES * SECOND_MEMBER < ENROLMENT_CLOSED, "the counts must leave its bit alone");

INLINE uint32_t count_enrolled(uint32_t enrolled) {
    return enrolled % SECOND_MEMBER + enrolled / SECOND_MEMBER;
}

INLINE PersistentGrid *persistent_of(const Team *team) {
    return (PersistentGrid *)record_at(team->persistent);
}

INLINE uint64_t *next_post(const Team *team) {
    return &persistent_of(team)->posts[team->posts % 2];
}
INLINE uint32_t next_parity(const Team *team) { return team->posts & 2 ? 0 : POST_PARITY; }

INLINE bool is_persistent_work(uint32_t kernel, uint64_t blocks) {
    return (~kernel >> 16 & (BROOD_WIDE | BROOD_DETACHED)) == 0 && blocks <= LONGEST_STRIDING_GRID;
}

// Of such work. What follows it is known only when all its blocks have ended.
INLINE bool launches_tails(uint32_t kernel) {
    return FACT(BROOD_HAS_WIDE_TAILS) && kernel >> 16 & BROOD_TAILS;
}

INLINE bool members_fill_gpu(const Team *team) {
    return team->member_count * footprint_width(team->member_footprint) * 2 >=
           SETTING(workers) * SETTING(worker_warps);
}

// A lone leaf of several warps counts as wide, since the members would have to go if it did not fit
// the coordinator's team.
INLINE bool is_members_kind(uint32_t kernel, uint32_t size, uint64_t blocks) {
    if (blocks == 1 && launches_tails(kernel)) return false;
    if (members_split() && blocks == 1 && footprint_warps(size) > 1) kernel |= BROOD_WIDE << 16;
    return is_persistent_work(kernel, blocks) && !is_task(size);
}

// The coordinator and the members each work this out, and must agree.
INLINE bool suits_members(const Team *team, uint32_t kernel, uint32_t size, uint64_t blocks) {
    if (!is_members_kind(kernel, size, blocks) ||
        (!members_split() && (size & FOOTPRINT_MASK) != team->member_footprint))
        return false;
    return members_fill_gpu(team) || blocks <= team->member_count * BLOCKS_PER_MEMBER;
}

// All below that take or give a record's `words` are for the leader's whole warp.
INLINE bool loaded_suits_members(const Team *team, uint64_t words) {
    uint64_t blocks = grid_blocks(LOADED_FIELD(words, grid_x), LOADED_FIELD(words, grid_yz));
    return suits_members(team, LOADED_FIELD(words, kernel), LOADED_FIELD(words, size), blocks);
}

// The next grid of the chain, if the persistent grid may go on to it by itself. Load it before
// arriving, since it may be freed after that.
INLINE Ref successor_of(const Team *team) {
    Links links = team->record.links;
    if (launches_tails(team->record.kernel)) return 0;
    return team->record.size & IN_NAMED_STREAM || links.pending != 1 ? 0 : links.next;
}

// True if the persistent grid does go on. The team's copy is then of the successor.
INLINE bool keep_successor(Team *team, uint64_t words) {
    if (!loaded_suits_members(team, words)) return false;
    keep_record(team, words);
    return true;
}

INLINE bool is_independent(const Team *team) {
    return FACT(BROOD_HAS_INDEPENDENT_GRIDS) && team->record.size & INDEPENDENT;
}

// Independent grids of one shape that lie side by side are a batch, which counts as one grid. Each
// of them gets its own members, who then stride through it as through a long one. This gives their
// number, from the one at `first` that the team has a copy of. All must agree on it.
INLINE uint32_t count_in_batch(const Team *team, Ref first) {
    const Record *own = &team->record;
    uint32_t lane = lane_index(), units = size_units(own->size);
    Ref ref = first + (lane + 1) * units;
    if (!USES(BATCH) || !is_independent(team) || successor_of(team) != first + units ||
        own_blocks(team) > team->member_count * LONGEST_BATCHED_SHARE)
        return 1;
    bool is_alike = false, leads_on = false;
    if (lane + 1 < team->member_count / FEWEST_BATCHED_MEMBERS && ref < SETTING(records.capacity)) {
        const Record *record = record_at(ref);
        is_alike = (record->kernel == own->kernel) & ((record->size | INDEPENDENT) == own->size) &
                   (record->grid_x == own->grid_x) & (record->grid_yz == own->grid_yz);
        leads_on = (record->size == own->size) & (record->links.pending == 1) &
                   (record->links.next == ref + units);
    }
    return 1 + batch_length(is_alike, leads_on);
}

// Those that the next grid need not wait for. After a run of independent grids, any may be at work.
INLINE uint32_t count_idle_members(const Team *team) {
    if (FACT(BROOD_HAS_INDEPENDENT_GRIDS) && team->record.size & UNFENCED)
        return is_independent(team) ? team->member_count : 0;
    return team->member_count - min((uint32_t)own_blocks(team), team->member_count);
}

// Idle members need not arrive after a grid, if its successor suits them too. All come to every
// 32nd barrier, after which the coordinator can free the records.
INLINE uint32_t excused_members(uint32_t idle, uint32_t round) { return round % 32 ? idle : 0; }

INLINE uint32_t arrivals_due(const Team *team) {
    return team->rounds * team->member_count - team->excused;
}

// Pairs with the fence before each arrival.
INLINE void await_arrivals(const Team *team) {
    uint32_t due = arrivals_due(team);
    await_count(&persistent_of(team)->head.link, due - 1, due);
}

// Only a guess, unless the caller holds the entry and has acquired it.
INLINE bool is_late_invitation(Entry entry) {
    const Record *record = record_at(entry_ref(entry));
    return has_persistent_grids() && load_relaxed(&record->kernel) == KERNEL_PERSISTENT &&
           load_relaxed(&record->next_chunk) & ENROLMENT_CLOSED;
}

INLINE void let_go_of_persistent(Ref persistent, uint32_t shares) {
    if (atomicSub(&record_at(persistent)->links.pending, shares) == shares)
        free_record(persistent, ONE_UNIT);
}

// The team's first thread calls.
INLINE void leave_persistent(Team *team) {
    let_go_of_persistent(team->persistent, 1);
    team->persistent = 0;
}
