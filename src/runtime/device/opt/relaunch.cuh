// The first launch of a grid of one block takes over its record and its team, if it has the same
// shape. Its arguments then need only a place in the team's copy, and a launch of the same kernel
// is a loop. All the kernel's launches go to one ordered stream, so any others become the child's
// successors.
#pragma once

#include "runtime/device/api/launch.cuh"
#include "runtime/device/block/block.cuh"

// The two halves of the team's arguments serve the generations in turn.
INLINE uint4 *relaunch_arguments(void) {
    return own_team()->arguments + ~GET(GENERATION) % 2 * (BROOD_RELAUNCH_ARGUMENTS / 16);
}

INLINE Ref *last_launched(Team *team) {
    return SELF_HAS(BROOD_TAILS) ? &team->record.tail_last : &team->implicit_last;
}

INLINE bool suits_team(const Team *team, uint32_t kernel, dim3 grid, dim3 block, uint32_t shared) {
    if (kernel == FACT(BROOD_OWN_INDEX)) return true;
    return FACT(BROOD_OWN_HANDS_OVER) && KERNEL_FACT(kernel, BROOD_KERNEL_TAKES_OVER) &&
           (launch_footprint(kernel, grid, block, shared, false) & ~SLIGHT) ==
               (team->footprint | ONE_RUN);
}

// Slow threads may still be reading what the generation before has launched.
INLINE Offspring *own_offspring(void) { return &own_team()->offspring[GET(GENERATION) % 2]; }

// Tells an heir from the one of two generations ago.
INLINE uint32_t generation_mark(void) { return (GET(GENERATION) & 2) << 14; }

// Takes the place of a call for a parameter buffer. It is true for at most one launch of the block.
// A coordinator must go back to see to its persistent grid.
EXPORT uint64_t brood_claim_relaunch(void *code, dim3 grid, dim3 block, uint32_t shared) {
    uint32_t kernel = kernel_index(code);
    if (!suits_team(own_team(), kernel, grid, block, shared)) return 0;
    Team *team = own_team();
    uint32_t own = own_block();
    bool is_alike = (grid.x == 1) & (grid.y == 1) & (grid.z == 1) & (block.x == own % 2048) &
                    (block.y == (own >> 11 & 2047)) & (block.z == own >> 22) &
                    (shared == team->record.shared_bytes);
    bool is_first = !VOLATILE(Ref, *last_launched(team));
    bool may = is_alike & is_first & (team->state == TEAM_WHOLE_GRID) & !is_turn_over(team) &
               !(has_persistent_grids() ? team->persistent : 0);
    may &= atomicExch(&team->claimed, GET(GENERATION) + 1) != GET(GENERATION) + 1;
    if (may) own_offspring()->heir = generation_mark() + kernel + 1, count_run(team);
    return may;
}

// An address in shared memory.
EXPORT uint32_t brood_relaunch_buffer(void) {
    return __cvta_generic_to_shared(relaunch_arguments());
}

// A thread calls for each launch that has no such claim.
EXPORT void brood_note_sibling(void) {
    VOLATILE(uint16_t, own_offspring()->siblings) = GET(GENERATION) + 1;
}

// Puts the block's other launches between the child and what followed its parent.
INLINE void splice_siblings(Team *team) {
    Links *links = &team->record.links;
    Ref first = SELF_HAS(BROOD_TAILS) ? links->tail_first : team->implicit_first;
    record_at(*last_launched(team))->links.next = links->next;
    record_at(team->grid)->links.next = links->next = first;
    team->owner = team->grid;
    *last_launched(team) = links->tail_first = 0;
}

// The team's first thread calls these two, once the block has ended.
INLINE void make_way_for_child(Team *team) {
    if (SELF_HAS(BROOD_OBSERVES)) fence_acquire(); // as in acquire_for_followers()
    if (*last_launched(team)) splice_siblings(team);
}

// lead() then finds the team relaunched.
INLINE void hand_over(Team *team, uint32_t kernel) {
    NOTE_PATH(relaunch);
    uint32_t bytes = KERNEL_FACT(kernel, BROOD_KERNEL_ARGUMENT_BYTES);
#pragma unroll
    for (uint32_t i = 0; i < BROOD_RELAUNCH_ARGUMENTS / 16; i++)
        if (i * 16 < bytes) team->arguments[i] = relaunch_arguments()[i];
    make_way_for_child(team);
    team->record.kernel = kernel | KERNEL_FACT(kernel, BROOD_KERNEL_TRAITS) << 16;
    team->owner = team->grid;
    change_state(team, STATE(WHOLE_GRID), TEAM_RELAUNCHED);
}

// All the team's threads call in place of brood_block_end(). True if the same twin is to run again.
EXPORT uint32_t brood_relaunch(void) {
    Team *team = own_team();
    if (may_end_apart()) await_block_mates();
    else team_sync();
    uint32_t seen = VOLATILE(uint32_t, *own_offspring());
    uint32_t heir = (seen % 0x10000 ^ generation_mark()) - 1;
    if (heir == FACT(BROOD_OWN_INDEX)) {
        if (team_thread() == 0) NOTE_PATH(relaunch);
        SET(GENERATION, GET(GENERATION) + 1);
        if (!SELF_HAS(BROOD_OBSERVES) && seen >> 16 != GET(GENERATION) % 0x10000) return true;
        if (team_thread() == 0) make_way_for_child(team);
        team_sync();
        return true;
    }
    if (team_thread() == 0) {
        bool hands_over = FACT(BROOD_OWN_HANDS_OVER) && heir < BROOD_NO_KERNEL;
        count_launches(GET(GENERATION) + hands_over);
        if (hands_over) hand_over(team, heir);
        else acquire_for_followers();
        forget_offspring(team); // to a slow thread, that still means no relaunch
    }
    sync_warp();
    return false;
}
