// CUDA's message for a failed assertion names the hardware's block and thread. Where those are not
// the user's, the name of the function is made to carry the right ones.
#pragma once

#include "runtime/device/core/record.cuh"

enum { LONGEST_FUNCTION_NAME = 800, NAME_UNITS = 10 };

INLINE char *append_text(char *to, const char *text, uint32_t most) {
#pragma unroll 1
    for (; *text && most; most--) *to++ = *text++;
    return to;
}

INLINE char *append_index(char *to, const char *label, uint3 index) {
    to = append_text(to, label, ~0u);
#pragma unroll 1
    for (int axis = 0; axis < 3; axis++) {
        uint32_t value = axis == 0 ? index.x : axis == 1 ? index.y : index.z, power = 1;
#pragma unroll 1
        while (value / power >= 10) power *= 10;
#pragma unroll 1
        for (; power; power /= 10) *to++ = '0' + value / power % 10;
        *to++ = axis < 2 ? ',' : ']';
    }
    return to;
}

OUTLINE void brood_name_thread(char *to, const char *function, uint3 block, uint3 thread) {
    to = append_text(to, function, LONGEST_FUNCTION_NAME);
    to = append_index(append_index(to, ": block: [", block), ", thread: [", thread);
    *append_text(to, ", on the GPU's", ~0u) = 0;
}

EXPORT const char *brood_asserting_function(const char *function, uint32_t block_x,
                                            uint32_t block_y, uint32_t block_z, uint32_t x,
                                            uint32_t y, uint32_t z) {
    Ref ref = pool_allocate(record_pool(), NAME_UNITS);
    if (!ref) return function;
    brood_name_thread((char *)record_at(ref), function, make_uint3(block_x, block_y, block_z),
                      make_uint3(x, y, z));
    return (const char *)record_at(ref);
}
