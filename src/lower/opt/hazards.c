// Finds the trees that would meet a fault of NVIDIA's runtime, or an answer that is not brood's, if
// they were left to it.
#include "abi/manifest.h"
#include "lower/opt/opt.h"

// It corrupts misaligned arguments, and leaves a grid fewer blocks on a multiprocessor than their
// polls may count on. A recursion may need brood's larger stack.
bool suits_nvidia(Arena *arena, Kernel *kernel, Kernels *tree) {
    VEC_EACH (known, tree)
        if (*known == kernel) return true;
    VEC_PUSH(arena, tree, kernel);
    VEC_EACH (site, &kernel->sites) {
        if (!site->targets.count) return false;
        VEC_EACH (child, &site->targets)
            if (is_misaligned(*child) ||
                ((*child)->must_be_lone && site->block != BROOD_PACK_BLOCK(1, 1, 1)) ||
                !suits_nvidia(arena, *child, tree))
                return false;
    }
    return !may_poll_for_later_work(kernel) && !has_all(kernel, BROOD_LAUNCHES | BROOD_POLLS) &&
           !has_all(kernel, BROOD_RECURSES) && !kernel->has_deep_calls;
}

// Whether a launch that brood's library makes for the kernel may be a tail or fire-and-forget.
static bool gives_library_special_stream(const Program *program, const Kernel *kernel) {
    Uses uses = find_uses(program->arena, kernel->flat.function);
    PTX_EACH (inst, kernel->flat.function) {
        if (runtime_call(inst) != CALL_LAUNCH || inst->ptx_line ||
            map_get_pointer(&program->in_created_streams, inst))
            continue;
        Values streams = argument_values(&uses, inst, 1, 0);
        if (!streams.is_known) return true;
        for (uint32_t i = 0; i < streams.count; i++)
            if (streams.items[i].value >= STREAM_TAIL) return true;
    }
    return false;
}

// NVIDIA's own library fills memory with zeros only, does not know the limits that brood keeps, and
// refuses those two streams in cudaLaunchDevice(), which is how CUB launches.
bool needs_our_library(const Program *program, const Kernels *tree) {
    VEC_EACH (kernel, tree)
        if (map_get_pointer(&program->from_scheduler, (*kernel)->function) ||
            (*kernel)->asks_about_limits || gives_library_special_stream(program, *kernel))
            return true;
    return false;
}
