// Loads, stores and fences. A lane moves its whole vector at once, because programs such as CUB's
// scan rely on other blocks never seeing half of it.
#include <string.h>

#include "sim/vm/decode/decode.h"
#include "sim/vm/run/lanes.h"
#include "sim/vm/run/weak.h"

enum { MAX_VECTOR_BYTES = 32 };

// `size` is a power of two; constant sizes become single host instructions.
ALWAYS_INLINE void move_bytes(void *to, const void *from, uint32_t size) {
    switch (size) {
    case 1: memcpy(to, from, 1); break;
    case 2: memcpy(to, from, 2); break;
    case 4: memcpy(to, from, 4); break;
    case 8: memcpy(to, from, 8); break;
    case 16: memcpy(to, from, 16); break;
    default: memcpy(to, from, MAX_VECTOR_BYTES); break;
    }
}

ALWAYS_INLINE uint64_t element_at(const Op *op, const uint8_t *bytes, uint32_t index) {
    switch (op->bytes) {
    case 1: return is_signed(op->type) ? (uint64_t)((const int8_t *)bytes)[index] : bytes[index];
    case 2:
        return is_signed(op->type) ? (uint64_t)((const int16_t *)bytes)[index]
                                   : ((const uint16_t *)bytes)[index];
    case 4: return ((const uint32_t *)bytes)[index];
    default: return ((const uint64_t *)bytes)[index];
    }
}

ALWAYS_INLINE void after_load(Run *run, const Op *op, const uint8_t *first) {
    if (op->order == VM_WEAK) return;
    run->path->polled += (uintptr_t)first;
    const Allocation *allocation = memory_find(&run->device->memory, (uintptr_t)first);
    run->polled_host |= allocation && is_host_visible(allocation->public.kind);
    atomic_thread_fence(memory_order_acquire);
}

// parts = [a + immediate]
static void run_load(Run *run, const Op *op, VmLanes lanes) {
    Pointers pointers;
    address_locate(run, op, lanes, VM_LOAD, pointers);
    EACH_LANE (lane, lanes) {
        _Alignas(16) uint8_t vector[MAX_VECTOR_BYTES];
        move_bytes(vector, pointers[lane], op->bytes * op->count);
        for (uint32_t i = 0; i < op->count; i++)
            set_lane_value(row(run, op->parts[i]), op->bytes == 8, lane, element_at(op, vector, i));
    }
    after_load(run, op, pointers[__builtin_ctz(lanes)]);
}

// Whether the store would leave memory as it is. Only a store that changes something is progress.
static bool is_redundant(const Run *run, const Op *op, VmLanes lanes, Pointers pointers) {
    EACH_LANE (lane, lanes)
        for (uint32_t i = 0; i < op->count; i++) {
            uint64_t value = lane_value(row(run, op->parts[i]), op->bytes == 8, lane);
            if (extend(value ^ element_at(op, pointers[lane], i), op->bytes, false)) return false;
        }
    return true;
}

// [a + immediate] = parts
static void run_store(Run *run, const Op *op, VmLanes lanes) {
    Pointers pointers;
    bool is_visible = address_locate(run, op, lanes, VM_STORE, pointers);
    if (is_visible && !run->changed) run->changed = !is_redundant(run, op, lanes, pointers);
    if (op->order != VM_WEAK) atomic_thread_fence(memory_order_release);
    EACH_LANE (lane, lanes) {
        _Alignas(16) uint8_t vector[MAX_VECTOR_BYTES + sizeof(uint64_t)];
        for (uint32_t i = 0; i < op->count; i++) {
            uint64_t value = lane_value(row(run, op->parts[i]), op->bytes == 8, lane);
            memcpy(vector + i * op->bytes, &value, sizeof value);
        }
        move_bytes(pointers[lane], vector, op->bytes * op->count);
    }
}

ALWAYS_INLINE uint8_t *whole_row(Run *run, const Op *op, VmLanes lanes, VmAccessKind kind) {
    return lanes == ALL_LANES && op->order == VM_WEAK ? address_locate_row(run, op, kind) : NULL;
}

// Storing each word at once is quicker than building vectors, which `volatile` forbids.
ALWAYS_INLINE void gather(volatile void *values, Pointers pointers, bool wide) {
#pragma GCC unroll 32
    EVERY_LANE (lane) {
        if (wide) ((volatile uint64_t *)values)[lane] = *(const uint64_t *)pointers[lane];
        else ((volatile uint32_t *)values)[lane] = *(const uint32_t *)pointers[lane];
    }
}

// run_load() and run_store() for one word.
#define WORD_ACCESS(load, store, Word)                                                             \
    VECTORISED static void load(Run *run, const Op *op, VmLanes lanes) {                           \
        void *values = row(run, op->parts[0]);                                                     \
        const uint8_t *words = whole_row(run, op, lanes, VM_LOAD);                                 \
        if (words) {                                                                               \
            commit(values, words, sizeof(Word) == 8, ALL_LANES);                                   \
            return;                                                                                \
        }                                                                                          \
        Pointers pointers;                                                                         \
        address_locate(run, op, lanes, VM_LOAD, pointers);                                         \
        if (lanes == ALL_LANES) {                                                                  \
            gather(values, pointers, sizeof(Word) == 8);                                           \
        } else {                                                                                   \
            EACH_LANE (lane, lanes) ((Word *)values)[lane] = *(const Word *)pointers[lane];        \
        }                                                                                          \
        after_load(run, op, pointers[__builtin_ctz(lanes)]);                                       \
    }                                                                                              \
    VECTORISED static void store(Run *run, const Op *op, VmLanes lanes) {                          \
        const Word *values = row(run, op->parts[0]);                                               \
        uint8_t *words = whole_row(run, op, lanes, VM_STORE);                                      \
        Word news = 0;                                                                             \
        if (words) {                                                                               \
            if (!run->changed)                                                                     \
                EVERY_LANE (lane) news |= ((const Word *)words)[lane] ^ values[lane];              \
            run->changed |= news != 0;                                                             \
            commit(words, values, sizeof(Word) == 8, ALL_LANES);                                   \
            return;                                                                                \
        }                                                                                          \
        Pointers pointers;                                                                         \
        bool is_visible = address_locate(run, op, lanes, VM_STORE, pointers);                      \
        if (op->order != VM_WEAK) atomic_thread_fence(memory_order_release);                       \
        EACH_LANE (lane, lanes) {                                                                  \
            news |= *(const Word *)pointers[lane] ^ values[lane];                                  \
            *(Word *)pointers[lane] = values[lane];                                                \
        }                                                                                          \
        run->changed |= is_visible && news;                                                        \
    }

WORD_ACCESS(run_load_32, run_store_32, uint32_t)
WORD_ACCESS(run_load_64, run_store_64, uint64_t)

// parts = the kernel's parameters at `immediate`
VECTORISED static void run_load_parameter(Run *run, const Op *op, VmLanes lanes) {
    const uint8_t *bytes = run->block->grid->parameters + op->immediate;
    for (uint32_t i = 0; i < op->count; i++)
        broadcast(row(run, op->parts[i]), element_at(op, bytes, i), op->bytes == 8, lanes);
}

void decode_memory_modifiers(Decoder *decoder, Op *op) {
    static const uint8_t scopes[] = {VM_SCOPE_BLOCK, SCOPE_CLUSTER, VM_SCOPE_DEVICE,
                                     VM_SCOPE_DEVICE, VM_SCOPE_SYSTEM};
    int order = decode_choice(decoder, "weak volatile relaxed acquire release acq_rel sc");
    int scope = decode_choice(decoder, "cta cluster gpu gl sys");
    if (order >= 0) op->order = order;
    op->scope = scope >= 0             ? scopes[scope]
                : order == VM_VOLATILE ? VM_SCOPE_SYSTEM
                                       : VM_SCOPE_DEVICE;
    op->space = decoder->inst->space;
    decode_choice(
        decoder,
        "global const local shared shared::cta shared::cluster param param::entry param::func");
    decode_choice(decoder, "ca cg cs lu cv wb wt");
    decode_choice(decoder, "nc mmio");
    for (uint32_t i = 0; i < decoder->inst->modifier_count; i++) {
        const char *modifier = decoder->inst->modifiers[i];
        if (starts_with(modifier, "L1::") || starts_with(modifier, "L2::"))
            decode_take(decoder, modifier);
    }
}

// Fills in the elements of the value. A 128-bit register counts as two of 64.
static Op decode_access(Decoder *decoder, const PtxOperand *value, bool loads) {
    PtxType type = decoder->type;
    int vector = decode_choice(decoder, "v2 v4");
    Op op = {.type = type, .bytes = ptx_type_size(type), .count = vector < 0 ? 1 : 2 << vector};
    decode_memory_modifiers(decoder, &op);
    const PtxOperand *items = value->kind == PTX_VECTOR ? value->items : value;
    if (op.count != (value->kind == PTX_VECTOR ? value->count : 1) || type == PTX_PRED ||
        (type == PTX_B128 && op.count > 1)) {
        decode_refuse(decoder);
        return op;
    }
    for (uint32_t i = 0; i < op.count; i++)
        op.parts[i] =
            loads ? decode_write(decoder, &items[i], type) : decode_read(decoder, &items[i], type);
    if (type == PTX_B128) op.bytes = 8, op.count = 2, op.parts[1] = op.parts[0] + WIDE_ROW;
    return op;
}

// Whether `address` names a place well inside the kernel's parameters, whose offset it then sets.
static bool is_kernel_parameter(Decoder *decoder, const PtxOperand *address, Op *op) {
    if (address->kind != PTX_ADDRESS || address->count != 1 || address->items->kind != PTX_VARIABLE)
        return false;
    const PtxVariable *variable = address->items->variable;
    int64_t start = decode_kernel_parameter(decoder, variable);
    uint64_t within = (uint64_t)address->value + address->items->value,
             size = op->bytes * op->count;
    op->immediate = start + within;
    return start >= 0 && size && size <= variable->size && within <= variable->size - size &&
           op->immediate % op->bytes == 0;
}

void decode_load(Decoder *decoder) {
    Op op = decode_access(decoder, decode_operand(decoder, 0), true);
    if (is_kernel_parameter(decoder, decode_operand(decoder, 1), &op)) {
        op.handler = run_load_parameter;
    } else {
        decode_address(decoder, decode_operand(decoder, 1), &op);
        op.handler = op.count > 1 || op.bytes < 4 ? run_load
                     : op.bytes == 4              ? run_load_32
                                                  : run_load_64;
    }
    decode_emit(decoder, op);
}

void decode_store(Decoder *decoder) {
    bool is_async = decode_take(decoder, "async");
    Op op = decode_access(decoder, decode_operand(decoder, 1), false);
    decode_address(decoder, decode_operand(decoder, 0), &op);
    op.handler = op.count > 1 || op.bytes < 4 ? run_store
                 : op.bytes == 4              ? run_store_32
                                              : run_store_64;
    decode_emit(decoder, op);
    if (is_async)
        decode_completion(decoder, 2, decode_constant(decoder, op.bytes * op.count, PTX_U32));
}

void decode_copy_to_shared(Decoder *decoder, uint32_t size) {
    Op load = {.handler = run_load, .type = PTX_B32, .bytes = 4, .count = size / 4};
    for (uint32_t i = 0; i < load.count; i++) load.parts[i] = decode_temporary(decoder, PTX_B32);
    Op store = load;
    load.space = PTX_GLOBAL;
    store.space = PTX_SHARED;
    store.handler = run_store;
    decode_address(decoder, decode_operand(decoder, 1), &load);
    decode_address(decoder, decode_operand(decoder, 0), &store);
    decode_emit(decoder, load);
    decode_emit(decoder, store);
}

static void run_fence(Run *run, const Op *op, VmLanes lanes) {
    if (scope_of(run, op) != VM_SCOPE_BLOCK) atomic_thread_fence(memory_order_seq_cst);
    if (run->weak) weak_fence(run, run->warp, op->order, scope_of(run, op));
    VmSite site = run_site(run, op, lanes);
    NOTIFY(run->device, fence, &site, op->order, scope_of(run, op));
}

// A fence waits for memory, so others may get in between it and what follows.
static void run_slow_fence(Run *run, const Op *op, VmLanes lanes) {
    run_fence(run, op, lanes);
    if (run->random && random_below(run->random, 2)) run->path->yielded = true;
}

// There is one proxy, so its fences order nothing new.
void decode_fence(Decoder *decoder) {
    if (decode_take(decoder, "proxy")) {
        decode_hint(decoder);
        return;
    }
    // These narrow what is ordered, which a full fence covers.
    decode_choice(decoder,
                  "mbarrier_init sync_restrict::shared::cta sync_restrict::shared::cluster");
    Op op = {.handler = run_fence,
             .order = decoder->inst->op == PTX_OP_MEMBAR ? VM_SEQ_CST : VM_ACQ_REL};
    decode_memory_modifiers(decoder, &op);
    if (decoder->routine->module->device->observer.wants_slow_fences)
        op.handler = run_slow_fence, op.flow = FLOW_STEER;
    decode_emit(decoder, op);
}
