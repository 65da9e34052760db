// Gives back what an image has taken in the contexts that outlive it.
#include <stdlib.h>

#include "runtime/host/module/driver.h"
#include "runtime/host/module/runtime.h"

void forget_trees(Context *context) {
    forget_slots(context);
    forget_votes(context);
    forget_trials(context);
    forget_bypasses(context);
}

void free_context(Context *context) {
    for (Allocation *allocation = context->allocations, *next; allocation; allocation = next) {
        next = allocation->next;
        free(allocation);
    }
    free(context->kernels);
    free(context->graphs);
    free(context->info);
    free(context);
}

// The context must be current.
static void give_back(Context *context) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CALL_DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
    for (Allocation *each = context->allocations; each; each = each->next) cudaFree(each->memory);
    explain_refusals(context);
    restore_stack(context);
    forget_setup(context);
    forget_trees(context);
    CALL_DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
}

// NULL stands for the current one.
static bool is_same(const Context *context, CUcontext handle) {
    unsigned long long id;
    return CALL_DRIVER(cuCtxGetId, handle, &id) == cudaSuccess && id == context->id;
}

static void give_back_in_primary(Context *context) {
    unsigned flags;
    int is_active = 0;
    CUcontext primary;
    CALL_DRIVER(cuDevicePrimaryCtxGetState, context->device, &flags, &is_active);
    if (!is_active ||
        CALL_DRIVER(cuDevicePrimaryCtxRetain, &primary, context->device) != cudaSuccess)
        return;
    if (is_same(context, primary) && CALL_DRIVER(cuCtxPushCurrent, primary) == cudaSuccess) {
        give_back(context);
        CALL_DRIVER(cuCtxPopCurrent, &primary);
    }
    CALL_DRIVER(cuDevicePrimaryCtxRelease, context->device);
}

// Any other context may be gone, and its handle and its addresses be somebody else's by now.
void close_image(const Image *image) {
    forget_kernels(image);
    for (Context *context; (context = take_context(image));) {
        if (is_same(context, NULL)) give_back(context);
        else give_back_in_primary(context);
        free_context(context);
    }
}
