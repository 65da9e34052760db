// A tree is several launches, and another thread's kernel must not come between them. So a launch
// waits for earlier ones whose streams are ordered with its own, if either is a tree. It waits for
// no others: they may be held up by a running kernel that waits for this one.
#include "runtime/host/module/driver.h"
#include "runtime/host/module/runtime.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t one_has_left = PTHREAD_COND_INITIALIZER;
static Passage *passages; // the latest first
// Past 1 in a signal's handler, which must not wait for its own thread.
static _Thread_local volatile unsigned depth;

// One that is being captured runs nothing, and further questions could end its capture.
static bool is_ordered_with_legacy(cudaStream_t stream) {
    CUstreamCaptureStatus capture;
    unsigned flags;
    if (stream == cudaStreamLegacy || stream == cudaStreamPerThread) return true;
    return CALL_DRIVER(cuStreamIsCapturing, stream, &capture) == cudaSuccess &&
           capture == CU_STREAM_CAPTURE_STATUS_NONE &&
           CALL_DRIVER(cuStreamGetFlags, stream, &flags) == cudaSuccess &&
           !(flags & CU_STREAM_NON_BLOCKING);
}

// Each context has a legacy stream of its own.
static bool are_ordered(const Passage *one, const Passage *other) {
    if (one->stream != cudaStreamLegacy && other->stream != cudaStreamLegacy)
        return one->stream == other->stream && one->stream != cudaStreamPerThread;
    if (one->context && other->context && one->context != other->context) return false;
    return is_ordered_with_legacy(one->stream) && is_ordered_with_legacy(other->stream);
}

static bool must_wait(const Passage *passage) {
    for (const Passage *earlier = passage->next; earlier; earlier = earlier->next)
        if ((passage->is_tree || earlier->is_tree) && are_ordered(passage, earlier)) return true;
    return false;
}

void enter_gate(Passage *passage) {
    CUcontext context = NULL;
    if (depth++) return;
    CALL_DRIVER(cuCtxGetCurrent, &context);
    passage->context = context;
    pthread_mutex_lock(&lock);
    passage->next = passages;
    passages = passage;
    while (must_wait(passage)) pthread_cond_wait(&one_has_left, &lock);
    pthread_mutex_unlock(&lock);
}

static void remove_passage(const Passage *passage) {
    pthread_mutex_lock(&lock);
    Passage **link = &passages;
    while (*link != passage) link = &(*link)->next;
    *link = passage->next;
    if (link != &passages) pthread_cond_broadcast(&one_has_left); // to the later ones
    pthread_mutex_unlock(&lock);
}

void leave_gate(Passage *passage) {
    if (depth == 1) remove_passage(passage);
    depth--;
}

bool is_launching(void) { return depth; }
