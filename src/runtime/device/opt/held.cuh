// A root's thread may hold one small launch instead of making a record. When all the threads of its
// block have ended, its warp runs the child, a warp of that at a time. A child may start at once,
// and the lowering picks only those whose threads share nothing and wait for nothing.
#pragma once

#include "runtime/device/api/launch.cuh"
#include "runtime/device/block/context.cuh"

// A held launch is its kernel's index, its blocks, and its ticket in the implicit stream or 0.
INLINE uint32_t make_held(uint32_t kernel, uint32_t blocks, uint32_t ticket) {
    return kernel | blocks << 16 | ticket << 20;
}
INLINE uint32_t held_blocks(uint32_t held) { return held >> 16 & 15; }
INLINE uint32_t held_ticket(uint32_t held) { return held >> 20; }

static_assert(MOST_HELD_WARPS < 16, "see make_held()");

INLINE char *held_arguments(void) {
    return (char *)__cvta_local_to_generic(GET_WIDE(LOCALS) + FACT(BROOD_OWN_HELD_OFFSET));
}

INLINE uint32_t root_threads(void) { return blockDim.x * blockDim.y * blockDim.z; }
INLINE bool is_in_full_warp(void) { return (thread_in_block() | 31) < root_threads(); }

// Launches in order take turns anyway. The others lose by that, unless there are few of them or the
// root fills the GPU. A lone launch from a root of several blocks may be counting on the other
// blocks having ended, as in lower/passes/defer.c, and so may any from a short one.
INLINE bool is_worth_holding(uint32_t blocks, uint32_t warps, uint32_t peers, bool is_ordered) {
    uint64_t own_blocks = count_blocks(gridDim.x, gridDim.y | gridDim.z << 16);
    uint32_t own_warps = min(own_blocks, (uint64_t)1 << 20) * (root_threads() / 32);
    uint32_t turns = min(LEAST_HELD_TURNS + own_warps / WARPS_PER_HELD_TURN, MOST_HELD_TURNS);
    bool is_small = (blocks <= MOST_HELD_WARPS) & (blocks * warps <= MOST_HELD_WARPS) &
                    (is_ordered ? warps == 1 : blocks * warps * peers <= turns);
    return is_small & ((own_blocks == 1) | ((own_warps >= SMALLEST_HOLDING_ROOT) & (peers > 1)));
}

// Lanes that call together get one ticket, since nothing orders their launches.
INLINE uint32_t take_ticket(void) {
    uint32_t peers = active_lanes(), ticket = 0;
    if (!(peers & lanes_below())) ticket = atomicAdd(&brood_root_stream.tickets, 1);
    return __shfl_sync(peers, ticket, lowest_bit(peers));
}

// Takes the place of a call for a parameter buffer.
INLINE void *hold_or_open(uint32_t kernel, dim3 grid, dim3 block, uint32_t shared,
                          bool is_ordered) {
    uint32_t warps = (block.x * block.y * block.z + 31) / 32;
    bool may = !GET(HELD) & is_in_full_warp() & is_valid_shape(kernel, grid, block) & !shared &
               ((grid.y | grid.z) == 1) &
               !(is_ordered && (makes_pieces(BY_ROOT) || VOLATILE(Ref, brood_root_stream.last)));
    if (!(may & is_worth_holding(grid.x, warps, __popc(__activemask()), is_ordered)))
        return open_launch(BY_ROOT, kernel, grid, block, shared, false);
    NOTE_PATH(held);
    count_launches(1);
    SET(HELD, make_held(kernel, grid.x, is_ordered ? take_ticket() : 0));
    SET(HELD_BLOCK, BROOD_PACK_BLOCK(block.x, block.y, block.z));
    SET(OPEN_REF, 0);
    SET(OPEN_SIZE, 0);
    return held_arguments();
}

EXPORT void *brood_open_ordered(void *kernel, dim3 grid, dim3 block, uint32_t shared) {
    return hold_or_open(kernel_index(kernel), grid, block, shared, true);
}
EXPORT void *brood_open_unordered(void *kernel, dim3 grid, dim3 block, uint32_t shared) {
    return hold_or_open(kernel_index(kernel), grid, block, shared, false);
}

// Every thread of the root calls when it ends. True if its warp is to call the functions below, and
// then all the block's others have come here or exited. NVIDIA's runtime is slow enough for a child
// to see what its parent's whole block writes, barrier or not, and programs count on that.
EXPORT uint32_t brood_root_end(void) {
    SET(RUNNING, 0);
    if (!is_in_full_warp() || !warp_votes(GET(HELD))) return false;
    __syncthreads();
    return true;
}

// The lanes whose launches may run now, or 0 if the warp holds no more. The wait ends because the
// warp with the lowest ticket has come here too, and waits for nobody.
INLINE uint32_t await_turn(uint32_t held) {
    uint32_t last = held_ticket(GET(RUNNING));
    uint32_t due = warp_votes(held && held_ticket(held) == last);
    if (due || !SELF_HAS(BROOD_IMPLICIT)) return due;
    if (last && lane_index() == 0) {
        fence_block(); // pairs with the fence below
        VOLATILE(uint32_t, brood_root_stream.turn) = last + 1;
    }
    if (!warp_votes(held)) return 0;
#pragma unroll 1
    while (!(
        due = warp_votes(held && held_ticket(held) <= VOLATILE(uint32_t, brood_root_stream.turn))))
        __nanosleep(HELD_NAP_NS);
    fence_block();
    sync_warp();
    return due;
}

// The index of the next held launch's kernel, or BROOD_NO_KERNEL.
EXPORT uint32_t brood_next_held(void) {
    uint32_t held = GET(HELD), due = await_turn(held);
    if (!due) return BROOD_NO_KERNEL;
    uint32_t holder = lowest_bit(due), running = FROM_LANE(held, holder);
    SET(HELD, lane_index() == holder ? 0 : held);
    SET(HOLDER, holder);
    SET(RUNNING, running);
    SET(THREAD, lane_index());
    SET(CTAID_X, 0);
    SET(CTAID_END, held_blocks(running));
    return running % 0x10000;
}

// `block` is the kernel's one shape, or 0.
EXPORT void brood_begin_held(uint32_t block) {
    SET(BLOCK, block ? block : FROM_LANE(GET(HELD_BLOCK), GET(HOLDER)));
}

// The arguments from this byte to the end of its word, and the eight bytes from it.
EXPORT uint32_t brood_held_word(uint32_t offset) {
    uint32_t word = ((const uint32_t *)held_arguments())[offset / 4];
    return FROM_LANE(word, GET(HOLDER)) >> offset % 4 * 8;
}
EXPORT uint64_t brood_held_pair(uint32_t offset) {
    return FROM_LANE(*(const uint64_t *)(held_arguments() + offset), GET(HOLDER));
}

// False for a lane past the end of the block.
EXPORT uint32_t brood_begin_held_thread(void) {
    uint32_t threads = block_threads(GET(BLOCK));
    set_thread_index(GET(THREAD), GET(BLOCK));
    return threads % 32 == 0 || GET(THREAD) < threads;
}

// False when the child is complete.
EXPORT uint32_t brood_next_held_warp(void) {
    sync_warp();
    uint32_t threads = block_threads(GET(BLOCK));
    bool ends_block = threads <= 32 || (GET(THREAD) | 31) + 1 >= threads;
    if (threads > 32) SET(THREAD, ends_block ? GET(THREAD) % 32 : GET(THREAD) + 32);
    SET(CTAID_X, GET(CTAID_X) + ends_block);
    return GET(CTAID_X) < GET(CTAID_END);
}
