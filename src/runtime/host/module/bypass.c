// Decides when a tree may go to NVIDIA's runtime, which fails or hangs if it has no places for all
// the launches. The lowering has ruled out most of its other faults.
#include <string.h>

#include "runtime/host/module/runtime.h"

// What NVIDIA's runtime takes for a launch at best, in one stream and in many. Where brood is
// quicker, a trial could only lose, and by much. A few launches are always worth one.
static const float MS_IN_ORDER = 0.003F, MS_SIDE_BY_SIDE = 0.0005F, MS_TO_RISK = 0.1F;

// The dispatchers' jobs may take the other half of the limit, and their workers some of this one.
uint32_t bypass_places(const Context *context) { return context->settings.real_limit / 8 * 7; }

static double most_calls(const BroodKernelEntry *kernel, const Launch *launch) {
    return count_threads(&launch->config) * kernel->most_calls;
}

static bool suits_nvidia(const Context *context, const BroodKernelEntry *kernel,
                         const Launch *launch) {
    dim3 block = launch->config.blockDim;
    return !context->graphs[kernel->graph].needs_twins &&
           (!kernel->must_be_lone || (block.x | block.y | block.z) == 1);
}

// That one thread launches is a guess, so there must be places for them all. NVIDIA's runtime does
// not run the children of a graph's last node.
bool is_faster_bypassed(const Context *context, uint32_t index, const Launch *launch) {
    const BroodKernelEntry *kernel = &kernels_of(context->manifest)[index];
    const cudaLaunchConfig_t *config = &launch->config;
    if (!kernel->bypass || count_threads(config) != config->blockDim.x ||
        !suits_nvidia(context, kernel, launch))
        return false;
    enum cudaStreamCaptureStatus capture;
    return (config->blockDim.x == 1 || kernel->bypass == BROOD_BYPASSES_IF_ONE_ROW) &&
           most_calls(kernel, launch) <= bypass_places(context) &&
           cudaStreamIsCapturing(config->stream, &capture) == cudaSuccess &&
           capture == cudaStreamCaptureStatusNone;
}

// Whether the tally is known, and is of trees like this one. A counted tree whose tally was never
// fetched adds to the next one's, which errs on the safe side.
static bool has_tally(Context *context, uint32_t index, const Launch *launch) {
    const BroodKernelEntry *kernel = &kernels_of(context->manifest)[index];
    Tally *tally = &context->kernels[index].tally;
    Likeness own = {launch->config.gridDim, launch->config.blockDim, {0}};
    for (uint32_t i = 0; i < kernel->decisive_count; i++) {
        BroodByte byte = kernel->decisive[i];
        own.decisive[i] = ((const char *)launch->arguments[byte.parameter])[byte.offset];
    }
    if (tally->state == TALLY_ON_ITS_WAY && cudaStreamQuery(context->votes_stream) == cudaSuccess) {
        tally->launches = context->votes[index].launches - tally->total;
        tally->total += tally->launches;
        tally->state = TALLY_KNOWN;
    }
    if (tally->state == TALLY_NONE || memcmp(&own, &tally->of, sizeof own) != 0)
        tally->of = own, tally->state = TALLY_WANTED;
    return tally->state == TALLY_KNOWN;
}

static bool is_worth_trying(const Context *context, uint32_t index, double launches) {
    const BroodManifest *manifest = context->manifest;
    uint32_t traits = graphs_of(manifest)[kernels_of(manifest)[index].graph].traits;
    float each = traits & (BROOD_UNORDERED | BROOD_STREAMS) ? MS_SIDE_BY_SIDE : MS_IN_ORDER;
    return launches <= bypass_places(context) &&
           launches * each <= context->kernels[index].trial.usual + MS_TO_RISK;
}

// Only one stream's trees may, since those take turns. For a direct root the tally is just a guess.
bool may_try_bypass(Context *context, uint32_t index, const Launch *launch,
                    const Booking *booking) {
    const BroodKernelEntry *kernel = &kernels_of(context->manifest)[index];
    Tally *tally = &context->kernels[index].tally;
    if (!suits_nvidia(context, kernel, launch)) return tally->state = TALLY_NONE, false;
    bool is_few = kernel->is_bounded && is_worth_trying(context, index, most_calls(kernel, launch));
    if (is_few) tally->state = TALLY_NONE;
    else if (!(kernel->is_steady || kernel->direct_root) || !has_tally(context, index, launch) ||
             !is_worth_trying(context, index, (double)tally->launches))
        return false;
    return !booking->is_captured && !booking->is_contended &&
           (!context->bypassing_stream || context->bypassing_stream == booking->slot->owner + 1);
}

bool wants_tally(const Context *context, uint32_t index) {
    return context->kernels[index].tally.state == TALLY_WANTED;
}

// No tree is timed before the last timed one has ended.
void advance_tally(Context *context, uint32_t index) {
    Tally *tally = &context->kernels[index].tally;
    if (tally->state == TALLY_ON_DEVICE && fetch_votes(context) == cudaSuccess)
        tally->state = TALLY_ON_ITS_WAY;
    if (tally->state == TALLY_WANTED) tally->state = TALLY_ON_DEVICE;
}

void note_bypass(Context *context, const Booking *booking) {
    context->bypassing_stream = booking->slot->owner + 1;
}
