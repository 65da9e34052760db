// Has lanes that launch wide grids into one chain test whether those are independent, as in
// runtime/device/opt/independence.cuh. Needs the drivers.
#include "lower/analysis/reach.h"
#include "lower/opt/opt.h"

static void find_for_site(Program *program, const LaunchSite *site) {
    Kernel *child = site->targets.count == 1 ? site->targets.items[0] : NULL;
    if (!child || site->blocks == 1 || !has_all(child, BROOD_WIDE | BROOD_LEAF) || child->reach)
        return;
    child->reach = find_reach(program, child);
    child->graph->has_reach |= child->reach != NULL;
}

bool twin_may_test(const Kernel *kernel) {
    return kernel->block != BROOD_PACK_BLOCK(1, 1, 1) && !(kernel->traits & BROOD_YIELDS);
}

// A trace must show each grid start after the end of the one before it.
void find_reaches(Program *program) {
    if (!is_enabled(program, BROOD_OPT_PERSISTENT) || program->options->traces) return;
    VEC_EACH (member, &program->lowered) {
        const Kernel *parent = *member;
        if (!parent->graph->has_driver || !(parent->traits & (BROOD_IMPLICIT | BROOD_TAILS)) ||
            !twin_may_test(parent))
            continue;
        VEC_EACH (site, &parent->sites) find_for_site(program, site);
    }
}

static PtxOperand argument(Builder *builder, const Kernel *child, int64_t offset, uint32_t bytes) {
    return CALL_SCHEDULER(builder, "brood_launched_argument", integer(child->index),
                          integer(offset), integer(bytes));
}

static PtxOperand exactly(Builder *builder, PtxOperand value) {
    return CALL_SCHEDULER(builder, "brood_range_between", value, value);
}

// Returns a register for each term.
static const PtxOperand *emit_terms(Builder *builder, const Kernel *child) {
    const Term *terms = child->reach->terms.items;
    PtxOperand *ranges = ARENA_ARRAY(builder->program->arena, PtxOperand, BROOD_MOST_TERMS);
    for (uint32_t i = 0; i < child->reach->terms.count; i++) {
        Term term = terms[i];
        if (term.kind == BROOD_TERM_CONSTANT)
            ranges[i] = CALL_SCHEDULER(builder, "brood_range_between", integer(term.value),
                                       integer(term.value + term.size));
        else if (term.kind == BROOD_TERM_ARGUMENT)
            ranges[i] = exactly(builder, argument(builder, child, term.value, term.size));
        else if (term.kind == BROOD_TERM_DIMENSION)
            ranges[i] = exactly(
                builder, CALL_SCHEDULER(builder, "brood_launched_dimension", integer(term.value)));
        else
            ranges[i] = CALL_SCHEDULER(builder, "brood_combine_ranges", integer(term.value),
                                       ranges[term.first - terms], ranges[term.second - terms]);
    }
    return ranges;
}

static PtxOperand base_of(Builder *builder, const Kernel *child, const Extent *extent) {
    return extent->variable
               ? COMPUTE(builder, PTX_B64, "cvta.global.u64", of_variable(extent->variable))
               : argument(builder, child, extent->argument, 8);
}

static PtxOperand emit_conflicts(Builder *builder, const Kernel *child, PtxOperand peers) {
    const Reach *reach = child->reach;
    const Extent *end = reach->extents + reach->extent_count;
    const PtxOperand *ranges = emit_terms(builder, child);
    PtxOperand conflicts = integer(0);
    for (const Extent *written = reach->extents; written < end; written++)
        for (const Extent *used = reach->extents; written->is_written && used < end; used++) {
            if (used->is_written && used < written) continue; // a peer finds that one
            PtxOperand written_base = base_of(builder, child, written),
                       used_base = base_of(builder, child, used);
            PtxOperand meet = CALL_SCHEDULER(builder, "brood_extents_meet", peers, written_base,
                                             ranges[written->offsets - reach->terms.items],
                                             used_base, ranges[used->offsets - reach->terms.items]);
            conflicts = COMPUTE(builder, PTX_B32, "or.b32", meet, conflicts);
        }
    return conflicts;
}

Kernel *child_to_test(Program *program, const Uses *uses, const PtxInst *launch) {
    const PtxInst *opening = opening_of(uses, launch);
    if (!opening) return NULL;
    Values targets = argument_values(uses, opening, 0, 0);
    int64_t stream = integer_argument(uses, launch, 1, 0);
    if ((stream != 0 && stream != STREAM_LEGACY && stream != STREAM_TAIL) || !targets.is_known ||
        targets.count != 1 || targets.items[0].kind != PTX_FUNCTION)
        return NULL;
    Kernel *child = map_get_pointer(&program->kernel_of, targets.items[0].function);
    return child && child->reach ? child : NULL;
}

void emit_independence_test(Builder *builder, const Kernel *child) {
    PtxLabel *past = new_label(builder);
    PtxOperand peers = call_scheduler(builder, "brood_launching_peers");
    jump_if_equal(builder, peers, 0, past);
    CALL_SCHEDULER(builder, "brood_mark_independent", peers, emit_conflicts(builder, child, peers));
    place_label(builder, past);
}
