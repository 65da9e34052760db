// Finds and calls the functions that the device provides; holds those for errors and the heap.
#include "sim/vm/runtime/runtime.h"

#include <inttypes.h>
#include <string.h>

static const Frame *frame_of(const Call *call) { return call->run->path->frame; }

const uint8_t *call_bytes(const Call *call, uint32_t index) {
    return place_bytes(call->run->warp, frame_of(call), &call->decoded->arguments.items[index],
                       call->lane);
}

uint64_t call_argument(const Call *call, uint32_t index) {
    uint64_t value = 0;
    if (call->decoded->intrinsic->parameters[index] == 'd')
        memcpy(&value, call_bytes(call, index), 8);
    else memcpy(&value, call_bytes(call, index), 4);
    return value;
}

uint64_t call_load(Call *call, uint64_t address, uint32_t size) {
    uint64_t value = 0;
    memcpy(&value, address_locate_one(call->run, call->op, call->lane, VM_LOAD, address, size),
           size);
    return value;
}

void call_store(Call *call, uint64_t address, uint64_t value, uint32_t size) {
    uint8_t *bytes = address_locate_one(call->run, call->op, call->lane, VM_STORE, address, size);
    call->run->changed |= memcmp(bytes, &value, size) != 0;
    memcpy(bytes, &value, size);
}

void call_blame(Call *call, VmMisuse misuse, uint64_t culprit) {
    uint8_t *bytes = NULL;
    call->api.misuse = misuse;
    call->api.culprit = culprit;
    call->api.target =
        address_resolve(call->run, call->lane, PTX_GENERIC, culprit, 1, false, &bytes);
}

// ---- Errors ----

static uint64_t peek_at_error(Call *call) {
    call->api.reads_error = true;
    return call->run->warp->last_error[call->lane];
}

static uint64_t take_error(Call *call) {
    uint64_t error = peek_at_error(call);
    call->run->warp->last_error[call->lane] = VM_SUCCESS;
    return error;
}

// ---- The heap ----

static uint64_t allocate(Call *call, uint64_t size, uint64_t alignment) {
    device_lock(call->device);
    uint64_t address =
        heap_allocate(call->device, &call->run->context->heap, &call->site, size, alignment);
    device_unlock(call->device);
    if (address && call->run->random)
        fill_fresh(call->run, memory_bytes(&call->device->memory, address), round_up(size, 8));
    call->run->changed |= address != 0;
    return address;
}

static uint64_t plain_malloc(Call *call) { return allocate(call, call_argument(call, 0), 1); }

// `new` calls this for a type with more than the heap's own alignment.
static uint64_t aligned_malloc(Call *call) {
    return allocate(call, call_argument(call, 0), call_argument(call, 1));
}

static uint64_t cuda_malloc(Call *call) {
    uint64_t size = call_argument(call, 1), address = size ? allocate(call, size, 1) : 0;
    call_store(call, call_argument(call, 0), address, sizeof address);
    return address || !size ? VM_SUCCESS : VM_OUT_OF_MEMORY;
}

// A GPU corrupts its heap or faults on a bad pointer. Only an observer lets the program go on.
static uint64_t release(Call *call) {
    uint64_t address = call_argument(call, 0);
    if (!address) return VM_SUCCESS;
    device_lock(call->device);
    bool freed = heap_free(call->device, &call->run->context->heap, &call->site, address);
    device_unlock(call->device);
    call->run->changed = true;
    if (freed) return VM_SUCCESS;
    if (!call->device->observer.api_call)
        run_fault(call->run, call->op, call->site.lanes, VM_ILLEGAL_ADDRESS,
                  "%s of 0x%" PRIx64 ", which is no live block of the device's heap",
                  call->api.name, address);
    call_blame(call, VM_BAD_FREE, address);
    return VM_INVALID_VALUE;
}

// A condition's handle is the address of its word.
static uint64_t set_condition(Call *call) {
    call_store(call, call_argument(call, 0), call_argument(call, 1), sizeof(uint32_t));
    return 0;
}

// ---- The table ----

static const Intrinsic intrinsics[] = {
    {"cudaGetParameterBufferV2", "dDDw", runtime_get_buffer_v2, false},
    {"cudaLaunchDeviceV2", "dd", runtime_launch_v2, true},
    {"cudaGetParameterBuffer", "dd", runtime_get_buffer, false},
    {"cudaLaunchDevice", "ddDDwd", runtime_launch, true},
    {"cudaDeviceSynchronize", "", runtime_wait, true},
    {"__brood_wait", "", runtime_wait, true},
    {"__brood_pass", "dd", runtime_pass, false},
    {"cudaGetLastError", "", take_error, false},
    {"cudaPeekAtLastError", "", peek_at_error, false},
    {"cudaGetErrorString", "w", runtime_error_text, false},
    {"cudaGetErrorName", "w", runtime_error_name, false},
    {"cudaStreamCreateWithFlags", "dw", runtime_create_stream, true},
    {"cudaStreamDestroy", "d", runtime_destroy_stream, true},
    {"cudaStreamWaitEvent", "ddw", runtime_wait_event, true},
    {"cudaEventCreateWithFlags", "dw", runtime_create_event, true},
    {"cudaEventDestroy", "d", runtime_destroy_event, true},
    {"cudaEventRecord", "dd", runtime_record_event, true},
    {"cudaEventRecordWithFlags", "ddw", runtime_record_event_with_flags, true},
    {"malloc", "d", plain_malloc, false},
    {"__cuda_syscall_aligned_malloc", "dd", aligned_malloc, false},
    {"free", "d", release, false},
    {"cudaMalloc", "dd", cuda_malloc, true},
    {"cudaFree", "d", release, true},
    {"cudaMemcpyAsync", "dddwd", runtime_copy, true},
    {"cudaMemcpy2DAsync", "ddddddwd", runtime_copy_2d, true},
    {"cudaMemcpy3DAsync", "dd", runtime_copy_3d, true},
    {"cudaMemsetAsync", "dwdd", runtime_fill, true},
    {"cudaMemset2DAsync", "ddwddd", runtime_fill_2d, true},
    {"cudaMemset3DAsync", "PwEd", runtime_fill_3d, true},
    {"cudaGetDevice", "d", runtime_device_number, true},
    {"cudaGetDeviceCount", "d", runtime_device_count, true},
    {"cudaRuntimeGetVersion", "d", runtime_version, true},
    {"cudaDeviceGetCacheConfig", "d", runtime_cache_config, true},
    {"cudaDeviceGetSharedMemConfig", "d", runtime_bank_size, true},
    {"cudaDeviceGetAttribute", "dww", runtime_attribute, true},
    {"cudaDeviceGetLimit", "dw", runtime_limit, true},
    {"cudaFuncGetAttributes", "dd", runtime_kernel_attributes, true},
    {"cudaOccupancyMaxActiveBlocksPerMultiprocessor", "ddwd", runtime_occupancy, true},
    {"cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", "ddwdw", runtime_occupancy, true},
    {"cudaGraphSetConditional", "dw", set_condition, false},
    {"vprintf", "dd", runtime_printf, false},
    {"__assertfail", "ddwdd", runtime_assert, false},
};

static bool takes(const Intrinsic *intrinsic, const Places *arguments) {
    static const uint8_t sizes[] = {['w'] = 4, ['d'] = 8, ['D'] = 12, ['E'] = 24, ['P'] = 32};
    if (strlen(intrinsic->parameters) != arguments->count) return false;
    for (size_t i = 0; i < arguments->count; i++)
        if (arguments->items[i].size < sizes[(uint8_t)intrinsic->parameters[i]]) return false;
    return true;
}

bool runtime_find(CallSite *site, const char *name) {
    static const char decoration[] = "__cudaCDP2", suffix[] = "_ptsz";
    bool decorated = starts_with(name, decoration);
    site->per_thread = ends_with(name, suffix);
    char plain[96];
    if (decorated) name += strlen(decoration);
    snprintf(plain, sizeof plain, "%s%.*s", decorated ? "cuda" : "",
             (int)(strlen(name) - (site->per_thread ? strlen(suffix) : 0)), name);
    for (const Intrinsic *each = intrinsics; each < intrinsics + COUNT_OF(intrinsics); each++)
        if (!strcmp(each->name, plain) && takes(each, &site->arguments)) site->intrinsic = each;
    return site->intrinsic;
}

static void call_for_lane(Run *run, const Op *op, const CallSite *site, uint32_t lane) {
    const Intrinsic *intrinsic = site->intrinsic;
    Call call = {.run = run,
                 .device = run->device,
                 .op = op,
                 .decoded = site,
                 .lane = lane,
                 .site = run_site(run, op, 1u << lane),
                 .api.name = intrinsic->name};
    uint64_t result = intrinsic->function(&call);
    if (intrinsic->returns_status) call.api.status = result;
    if (call.api.status) run->warp->last_error[lane] = call.api.status;
    VEC_EACH (place, &site->results)
        memcpy(place_bytes(run->warp, frame_of(&call), place, lane), &result,
               place->size < sizeof result ? place->size : sizeof result);
    NOTIFY(run->device, api_call, &call.site, &call.api);
}

// Lanes go in rising order. Under a seed they start from any lane, except to print.
void runtime_call(Run *run, const Op *op, const CallSite *site, VmLanes lanes) {
    IntrinsicFunction *function = site->intrinsic->function;
    bool prints = function == runtime_printf || function == runtime_assert;
    uint32_t first = run->random && !prints ? random_below(run->random, WARP_SIZE) : 0;
    EACH_LANE (step, lanes >> first | lanes << (-first & 31))
        call_for_lane(run, op, site, (first + step) % WARP_SIZE);
    if (run->path->state == PATH_AT_WAIT) waits_recheck(run);
}
