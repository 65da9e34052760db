// Decides when a tree may go to NVIDIA's runtime, which fails or hangs if it has no places for all
// the launches. The lowering has ruled out most of its other faults.
#include <string.h>

#include "runtime/host/module/runtime.h"

// What NVIDIA's runtime takes for a launch at best, in one stream and in many. Where brood is
// quicker, a trial could only lose, and by much. A few launches are always worth one.
static const float MS_IN_ORDER = 0.003F, MS_SIDE_BY_SIDE = 0.0005F, MS_TO_RISK = 0.1F;

// The first copy from the device takes the host up to 0.5 ms. A long tree hides most of that, and
// many short ones make up for it.
static const float SHORTEST_TALLIED_MS = 0.15F, LEAST_SPENT_FOR_TALLY_MS = 3;

// That a tree leaves even in a program with one stream, and the part of those for a dispatcher.
enum { SPARED_PLACES = 192, SPARED_FOR_JOBS = 64 };

// Of the image's share of the limit, the dispatchers' jobs may take one half. What this leaves of
// the other is for each slot's workers, or its bypassed tree of a few launches.
uint32_t bypass_places(const Context *context) { return context->settings.real_limit / 8 * 7; }

static double most_calls(const BroodKernelEntry *kernel, const Launch *launch) {
    return count_callers(kernel, &launch->config) * kernel->most_calls;
}

static bool suits_nvidia(const Context *context, const BroodKernelEntry *kernel,
                         const Launch *launch) {
    dim3 block = launch->config.blockDim;
    return !context->graphs[kernel->graph].needs_twins &&
           (!kernel->must_be_lone || (block.x | block.y | block.z) == 1 ||
            count_callers(kernel, &launch->config) == 1);
}

// Only one stream's trees may take the bypass_places(), since those take turns.
static bool may_take_places(const Context *context, const Booking *booking) {
    return !context->bypassing_stream || context->bypassing_stream == booking->slot->owner + 1;
}

// That one thread launches is a guess, so there must be places for them all. A captured tree may
// run beside any other.
bool book_bypass(Context *context, uint32_t index, const Launch *launch, const Booking *booking) {
    const BroodKernelEntry *kernel = &kernels_of(context->manifest)[index];
    const cudaLaunchConfig_t *config = &launch->config;
    if (!kernel->bypass || count_threads(config) != config->blockDim.x || booking->is_captured ||
        (config->blockDim.x > 1 && kernel->bypass != BROOD_BYPASSES_IF_ONE_ROW) ||
        !suits_nvidia(context, kernel, launch))
        return false;
    double calls = most_calls(kernel, launch);
    if (calls * MOST_SLOTS <= context->settings.real_limit - bypass_places(context)) return true;
    if (calls > bypass_places(context) || !may_take_places(context, booking)) return false;
    context->bypassing_stream = booking->slot->owner + 1;
    return true;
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

static const BroodGraphEntry *graph_of(const Context *context, uint32_t index) {
    return &graphs_of(context->manifest)[kernels_of(context->manifest)[index].graph];
}

static double least_ms(const Context *context, uint32_t index, const Launch *launch,
                       double launches) {
    dim3 grid = launch->config.gridDim;
    double each = MS_IN_ORDER / ((double)grid.x * grid.y * grid.z);
    if (each < MS_SIDE_BY_SIDE || graph_of(context, index)->has_many_streams)
        each = MS_SIDE_BY_SIDE;
    return launches * each;
}

static bool is_worth_trying(const Context *context, uint32_t index, const Launch *launch,
                            double launches) {
    return least_ms(context, index, launch, launches) <=
           context->kernels[index].trial.usual + MS_TO_RISK;
}

// So few real grids seldom make up for a dispatcher.
bool starts_bypassed(const Context *context, uint32_t index, const Launch *launch) {
    const BroodKernelEntry *kernel = &kernels_of(context->manifest)[index];
    return kernel->is_bounded && graph_of(context, index)->traits & BROOD_ALWAYS_REAL &&
           least_ms(context, index, launch, most_calls(kernel, launch)) <= MS_TO_RISK;
}

// While all trees have come in one stream, a steady one may take nearly the whole share. A
// starter's may come in any.
static bool has_places_for_tally(const Context *context, uint32_t index) {
    uint64_t launches = context->kernels[index].tally.launches;
    bool is_alone = context->for_streams.count == 1 && !context->for_captures.count &&
                    !context->manifest->has_starters;
    return launches <= bypass_places(context) ||
           (is_alone && kernels_of(context->manifest)[index].is_steady &&
            launches + SPARED_PLACES <= 2 * (uint64_t)context->settings.real_limit);
}

static bool affords_tally(const Context *context, const Trial *trial) {
    return context->votes || trial->usual >= SHORTEST_TALLIED_MS ||
           trial->usual * (float)trial->trees >= LEAST_SPENT_FOR_TALLY_MS;
}

// For a direct root the tally is just a guess.
uint32_t offer_bypass(Context *context, uint32_t index, const Launch *launch,
                      const Booking *booking) {
    const BroodKernelEntry *kernel = &kernels_of(context->manifest)[index];
    KernelState *state = &context->kernels[index];
    bool suits = suits_nvidia(context, kernel, launch);
    bool is_few = kernel->is_bounded && most_calls(kernel, launch) <= bypass_places(context) &&
                  is_worth_trying(context, index, launch, most_calls(kernel, launch));
    bool is_tallied = suits && !is_few && (kernel->is_steady || kernel->direct_root);
    if (!is_tallied) state->tally.state = TALLY_NONE;
    bool is_known = is_tallied && has_tally(context, index, launch);
    if (!suits || booking->is_captured || booking->is_contended ||
        !may_take_places(context, booking))
        return 0;
    if (is_tallied && !is_known)
        return affords_tally(context, &state->trial) ? MORE_RIVALS_SOON : 0;
    return (is_few || (is_known && has_places_for_tally(context, index) &&
                       is_worth_trying(context, index, launch, (double)state->tally.launches)))
           << WAY_BYPASS;
}

// Streams and events take records too, and the tally leaves out their creation.
bool is_childless(const Context *context, uint32_t index) {
    const BroodKernelEntry *kernel = &kernels_of(context->manifest)[index];
    const Tally *tally = &context->kernels[index].tally;
    return kernel->is_steady && !(kernel->traits & (BROOD_STREAMS | BROOD_EVENTS)) &&
           tally->state == TALLY_KNOWN && !tally->launches;
}

bool wants_tally(const Context *context, uint32_t index) {
    return context->kernels[index].tally.state == TALLY_WANTED;
}

// The counted tree was timed, so it has ended if only the one at hand is pending. A process's first
// takes longer than it should, so the second does not pay for a copy on its word.
void advance_tally(Context *context, uint32_t index) {
    const Trial *trial = &context->kernels[index].trial;
    Tally *tally = &context->kernels[index].tally;
    if (tally->state == TALLY_ON_DEVICE && trial->pending == 1 && trial->trees > 2 &&
        affords_tally(context, trial) && fetch_votes(context) == cudaSuccess)
        tally->state = TALLY_ON_ITS_WAY;
    if (tally->state == TALLY_WANTED) tally->state = TALLY_ON_DEVICE;
}

cudaError_t note_bypass(Context *context, uint32_t index, const Booking *booking,
                        cudaStream_t stream) {
    const Tally *tally = &context->kernels[index].tally;
    context->bypassing_stream = booking->slot->owner + 1;
    if (tally->state != TALLY_KNOWN || tally->launches <= bypass_places(context))
        return cudaSuccess;
    if (!context->large_bypass)
        TRY(cudaEventCreateWithFlags(&context->large_bypass, cudaEventDisableTiming));
    return cudaEventRecord(context->large_bypass, stream);
}

uint32_t dispatcher_places(const Context *context, const Booking *booking) {
    bool has_large_rival = context->large_bypass &&
                           (booking->is_captured || !may_take_places(context, booking)) &&
                           cudaEventQuery(context->large_bypass) != cudaSuccess;
    return has_large_rival ? SPARED_FOR_JOBS : context->settings.real_limit;
}

void forget_bypasses(Context *context) {
    if (context->large_bypass) cudaEventDestroy(context->large_bypass);
}
