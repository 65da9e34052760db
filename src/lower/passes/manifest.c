// Writes abi/manifest.h's description of the lowered graphs.
#include "abi/manifest.h"

#include <string.h>

#include "lower/analysis/terms.h"
#include "lower/passes/passes.h"

typedef struct Writer {
    const Program *program;
    Text names;
    size_t names_offset;
} Writer;

static BroodName name_of(Writer *writer, const PtxFunction *function) {
    if (!function || map_get_pointer(&writer->program->from_scheduler, function)) return 0;
    BroodName name = (BroodName)(writer->names_offset + writer->names.length);
    text_append(&writer->names, function->name);
    text_append_bytes(&writer->names, "", 1);
    return name;
}

static uint32_t units_per_launch(const Kernel *kernel) {
    return record_units(kernel) + ((kernel->graph->traits & BROOD_STREAMS) != 0);
}

static void list_decisive(const Kernel *kernel, const uint32_t *offsets, BroodKernelEntry *entry) {
    const PtxVariables *parameters = &kernel->function->parameters;
    for (size_t i = 0; i < parameters->count; i++)
        for (uint32_t offset = 0; offset < parameters->items[i]->size; offset++)
            if (kernel->decisive[offsets[i] + offset])
                entry->decisive[entry->decisive_count++] =
                    (BroodByte){(uint16_t)i, (uint16_t)offset};
}

static BroodTerm written_term(const Kernel *kernel, const uint32_t *offsets, const Term *term) {
    const Term *terms = kernel->forecast->items;
    BroodTerm written = {term->kind, (int32_t)term->value, term->size, 0, 0};
    if (term->kind == BROOD_TERM_COMBINED) {
        written.first = (uint16_t)(term->first - terms);
        written.second = (uint16_t)(term->second - terms);
    } else if (term->kind == BROOD_TERM_ARGUMENT) {
        written.first = (uint16_t)(kernel->function->parameters.count - 1);
        while (offsets[written.first] > term->value) written.first--;
        written.value -= (int32_t)offsets[written.first];
    }
    return written;
}

// It goes among the names.
static void write_forecast(Writer *writer, const Kernel *kernel, const uint32_t *offsets,
                           BroodKernelEntry *entry) {
    while (writer->names.length % _Alignof(BroodTerm)) text_append_bytes(&writer->names, "", 1);
    entry->forecast = (uint32_t)(writer->names_offset + writer->names.length);
    entry->forecast_terms = kernel->forecast->count;
    for (uint32_t i = 0; i < kernel->forecast->count; i++) {
        BroodTerm term = written_term(kernel, offsets, &kernel->forecast->items[i]);
        text_append_bytes(&writer->names, &term, sizeof term);
    }
}

static BroodKernelEntry kernel_entry(Writer *writer, const Kernel *kernel) {
    BroodKernelEntry entry = {.traits = kernel->traits,
                              .parameter_count = (uint32_t)kernel->function->parameters.count,
                              .static_shared = kernel->static_shared,
                              .emulated_shared = kernel->emulated_shared,
                              .max_threads = kernel->max_threads,
                              .required_block = kernel->required_block,
                              .is_child = kernel->is_child,
                              .has_twin = kernel->has_twin,
                              .uses_shared = kernel->shared.count > 0,
                              .overlap = kernel->overlap,
                              .bypass = kernel->bypass,
                              .most_calls = kernel->most_calls,
                              .shared_varies = kernel->shared_varies,
                              .is_bounded = kernel->is_bounded,
                              .is_steady = kernel->is_steady,
                              .must_be_lone = kernel->must_be_lone,
                              .has_one_caller = kernel->has_one_caller,
                              .most_threads = kernel->most_threads};
    uint32_t *offsets = ARENA_ARRAY(writer->program->arena, uint32_t, entry.parameter_count + 1);
    ptx_parameter_layout(kernel->function, offsets);
    if (kernel->is_steady) list_decisive(kernel, offsets, &entry);
    if (kernel->forecast) write_forecast(writer, kernel, offsets, &entry);
    entry.name = name_of(writer, kernel->function);
    entry.root = name_of(writer, kernel->root);
    entry.capped_root = name_of(writer, kernel->capped_root);
    entry.lazy_root = name_of(writer, kernel->lazy_root);
    entry.direct_root = name_of(writer, kernel->direct_root);
    entry.seed = name_of(writer, kernel->seed);
    entry.grid = name_of(writer, kernel->grid);
    entry.batch = name_of(writer, kernel->batch);
    while (writer->program->graphs.items[entry.graph] != kernel->graph) entry.graph++;
    return entry;
}

// Each block has a stream of its own.
static bool may_have_many_streams(const Graph *graph) {
    VEC_EACH (kernel, &graph->kernels)
        if (has_all(*kernel, BROOD_IMPLICIT | BROOD_WIDE)) return true;
    return graph->traits & (BROOD_UNORDERED | BROOD_STREAMS);
}

static BroodGraphEntry graph_entry(Writer *writer, const Graph *graph) {
    BroodGraphEntry entry = {.traits = graph->traits,
                             .twins_launch = graph->twins_launch,
                             .has_many_streams = may_have_many_streams(graph),
                             .block_warps = graph->block_warps,
                             .block_shared = graph->block_shared,
                             .warp_shared = graph->warp_shared,
                             .has_unknown_shared = graph->has_unknown_shared,
                             .slice_alignment = graph->slice_alignment,
                             .is_loaded_late = graph->is_loaded_late,
                             .has_deep_calls = graph->has_deep_calls,
                             .local_bytes = graph->local_bytes};
    entry.worker = name_of(writer, graph->worker);
    entry.dispatcher = name_of(writer, graph->dispatcher);
    return entry;
}

Text write_manifest(const Program *program) {
    BroodManifest head = {.architecture = program->module->sm,
                          .kernel_count = (uint32_t)program->lowered.count,
                          .graph_count = (uint32_t)program->graphs.count,
                          .has_native_graphs = program->notes.count > 0,
                          .handles_nodes = program->options->handles_nodes,
                          .traces = program->options->traces,
                          .has_recursion = program->has_recursion,
                          .has_heap = program->has_heap};
    memcpy(head.asked_attributes, program->asked_attributes, sizeof head.asked_attributes);
    Writer writer = {program,
                     {.arena = program->arena},
                     sizeof head + head.kernel_count * sizeof(BroodKernelEntry) +
                         head.graph_count * sizeof(BroodGraphEntry)};
    Text entries = {.arena = program->arena}, whole = {.arena = program->arena};
    VEC_EACH (kernel, &program->lowered) {
        if ((*kernel)->is_child)
            head.units_per_launch = larger(head.units_per_launch, units_per_launch(*kernel));
        head.has_starters |= is_starter(*kernel);
        head.asks_about_device |= (*kernel)->asks_about_device;
        BroodKernelEntry entry = kernel_entry(&writer, *kernel);
        text_append_bytes(&entries, &entry, sizeof entry);
    }
    VEC_EACH (graph, &program->graphs) {
        BroodGraphEntry entry = graph_entry(&writer, *graph);
        text_append_bytes(&entries, &entry, sizeof entry);
    }
    head.marker = name_of(&writer, program->marker);
    head.primer = name_of(&writer, program->primer);
    head.size = align_up((uint32_t)(writer.names_offset + writer.names.length), 8);
    text_append_bytes(&whole, &head, sizeof head);
    text_append_bytes(&whole, text_string(&entries), entries.length);
    text_append_bytes(&whole, text_string(&writer.names), writer.names.length);
    text_append_bytes(&whole, &(uint64_t){0}, head.size - whole.length);
    return whole;
}
