// Replaces the brood_ask and brood_tell instructions of abi/facts.h with constants, registers and
// loads.
#include "lower/passes/passes.h"

static bool asks(const PtxInst *inst, const char *question) {
    return (inst->op == PTX_OP_BROOD_ASK || inst->op == PTX_OP_BROOD_TELL) &&
           ptx_has_modifier(inst, question);
}

static void become_move(Program *program, PtxInst *inst, PtxOperand to, PtxOperand from) {
    ptx_respell(program->module, inst, ptx_type_size(to.reg->type) == 8 ? "mov.b64" : "mov.b32");
    inst->operands[0] = to;
    inst->operands[1] = from;
    inst->operand_count = 2;
}

void assign_slot(Program *program, PtxInst *inst, BroodSlot first, BroodSlot end,
                 const PtxOperand *registers) {
    bool gets = asks(inst, "get");
    if (!gets && !asks(inst, "set")) return;
    int64_t slot = inst->operands[1].value;
    if (slot < first || slot >= end) return;
    if (gets) become_move(program, inst, inst->operands[0], registers[slot - first]);
    else become_move(program, inst, registers[slot - first], inst->operands[0]);
}

void assign_slots(Program *program, Body *body, BroodSlot first, BroodSlot end) {
    Builder builder = builder_at(program, body, NULL);
    for (BroodSlot slot = first; slot < end; slot++)
        if (body->slots[slot].kind == PTX_NONE)
            body->slots[slot] = temporary(&builder, BROOD_SLOT_IS_WIDE(slot) ? PTX_B64 : PTX_B32);
    PTX_EACH (inst, body->function) assign_slot(program, inst, first, end, body->slots + first);
}

void answer_with(Program *program, Body *body, const char *question, int64_t which,
                 uint32_t value) {
    PTX_EACH (inst, body->function)
        if (asks(inst, question) && inst->operands[1].kind == PTX_INTEGER &&
            inst->operands[1].value == which)
            become_move(program, inst, inst->operands[0], integer(value));
}

static uint32_t fact(const Program *program, const Graph *graph, const Kernel *kernel,
                     BroodFact which) {
    switch (which) {
    case BROOD_OWN_INDEX: return kernel ? kernel->index : 0;
    case BROOD_OWN_TRAITS: return kernel ? kernel->traits : 0;
    case BROOD_OWN_BLOCK: return kernel ? kernel->block : 0;
    case BROOD_OWN_FRAME_WORDS: return kernel ? kernel->frame_words : 0;
    case BROOD_OWN_HANDS_OVER: return kernel && kernel->hands_over;
    case BROOD_OWN_MAKES_PIECES: return kernel && kernel->makes_pieces;
    case BROOD_OWN_AXES: return kernel ? kernel->axes : 3;
    case BROOD_OWN_COUNTS_VOTES: return kernel && kernel->counts_votes;
    case BROOD_OWN_LINGERS: return kernel && kernel->lingers;
    case BROOD_OWN_IS_PACED: return kernel && kernel->is_paced;
    case BROOD_OWN_IS_CRAMPED: return kernel && kernel->is_cramped;
    case BROOD_OWN_HELD_OFFSET: return kernel ? kernel->held_offset : 0;
    case BROOD_GRAPH_TRAITS: return graph->traits;
    case BROOD_GRAPH_ARGUMENT_BYTES: return graph->argument_bytes;
    case BROOD_GRAPH_ARGUMENT_ALIGNMENT: return graph->argument_alignment;
    case BROOD_GRAPH_BLOCK_WARPS: return graph->block_warps;
    case BROOD_GRAPH_SLICE_ALIGNMENT: return graph->slice_alignment;
    case BROOD_KERNEL_COUNT: return (uint32_t)program->lowered.count;
    case BROOD_TWINS_LAUNCH: return graph->twins_launch;
    case BROOD_TWINS_KEEP_TEAMS: return graph->twins_keep_teams;
    case BROOD_HAS_PIECES: return graph->has_pieces;
    case BROOD_HAS_INDEPENDENT_GRIDS: return graph->has_reach;
    case BROOD_COUNTS_LAUNCHES: return graph->counts_launches;
    case BROOD_HAS_WIDE_TAILS: return graph->has_wide_tails;
    case BROOD_SPLITS_MEMBERS: return graph->splits_members;
    case BROOD_TASK_UNITS: return graph->task_units;
    case BROOD_TASKS_PAUSE: return graph->tasks_pause;
    case BROOD_TARGET_SM: return program->module->sm;
    case BROOD_PTX_VERSION: return program->module->version;
    case BROOD_IS_TRACED: return program->options->traces;
    case BROOD_IS_CHECKED: return program->options->checks;
    case BROOD_DISABLED:
        return program->disabled | (uint32_t)!graph->has_driver << BROOD_OPT_PERSISTENT;
    }
    internal_error(__FILE__, __LINE__, "a known fact");
}

static uint32_t kernel_fact(const Kernel *kernel, BroodKernelFact which) {
    switch (which) {
    case BROOD_KERNEL_TRAITS: return kernel->traits;
    case BROOD_KERNEL_ARGUMENT_BYTES: return kernel->argument_bytes;
    case BROOD_KERNEL_ARGUMENT_ALIGNMENT: return kernel->argument_alignment;
    case BROOD_KERNEL_STATIC_SHARED: return kernel->static_shared;
    case BROOD_KERNEL_EMULATED_SHARED: return kernel->emulated_shared;
    case BROOD_KERNEL_MAX_THREADS: return kernel->max_threads;
    case BROOD_KERNEL_REQUIRED_BLOCK: return kernel->required_block;
    case BROOD_KERNEL_BLOCK: return kernel->block;
    case BROOD_KERNEL_CLUSTER: return kernel->cluster;
    case BROOD_KERNEL_IS_ALLOWED: return !kernel->twin_obstacle;
    case BROOD_KERNEL_RESERVES_TEAMS: return reserves_teams(kernel);
    case BROOD_KERNEL_TAKES_OVER: return kernel->takes_over;
    case BROOD_KERNEL_TASK_BYTES: return kernel->task_bytes;
    }
    internal_error(__FILE__, __LINE__, "a known fact");
}

static PtxFunction *form_of(const Program *program, const Kernel *kernel, BroodForm form) {
    switch (form) {
    case BROOD_FORM_OWN: return kernel->function;
    case BROOD_FORM_GRID: return kernel->grid;
    case BROOD_FORM_BATCH: return kernel->batch;
    case BROOD_FORM_FIRST:
        return kernel->capped_root ? kernel->capped_root
               : kernel->root      ? kernel->root
                                   : kernel->seed;
    case BROOD_FORM_WORKER: return kernel->graph->worker;
    case BROOD_FORM_DISPATCHER: return kernel->graph->dispatcher;
    case BROOD_FORM_FINISHER: return kernel->graph->finisher;
    case BROOD_FORM_MARKER: return program->marker;
    }
    internal_error(__FILE__, __LINE__, "a known form");
}

// A question about the kernel with a given index becomes a chain of choices. The index is nearly
// always a constant, which leaves one link of it.
static void select_by_index(Builder *builder, const Graph *graph, PtxInst *inst, bool is_code) {
    int64_t which = inst->operands[1].value;
    PtxOperand answer = integer(0);
    VEC_EACH (kernel, &graph->kernels) {
        PtxOperand value =
            integer(is_code ? place_in_table(builder->program,
                                             form_of(builder->program, *kernel, (BroodForm)which))
                            : kernel_fact(*kernel, (BroodKernelFact)which));
        if (is_code && which >= BROOD_FORM_WORKER) {
            answer = value;
            break;
        }
        if (!value.value) continue;
        PtxOperand matches =
            COMPUTE(builder, PTX_PRED, "setp.eq.u32", inst->operands[2], integer((*kernel)->index));
        answer = COMPUTE(builder, PTX_B32, "selp.b32", value, answer, matches);
    }
    become_move(builder->program, inst, inst->operands[0], answer);
}

static bool may_be(const Values *values, const Kernel *kernel) {
    for (uint32_t i = 0; i < values->count; i++)
        if (values->items[i].kind == PTX_FUNCTION && values->items[i].function == kernel->function)
            return true;
    return !values->is_known;
}

// ptxas makes worse code of a kernel whose address is taken, so this takes only those it must.
static void find_index(Builder *builder, const Kernel *asker, const Uses *uses, PtxInst *inst) {
    Values values = values_of(uses, inst->operands[1]);
    PtxOperand answer = integer(BROOD_NO_KERNEL);
    VEC_EACH (kernel, asker->asks_about_device ? &asker->graph->kernels : &asker->named) {
        if (!may_be(&values, *kernel)) continue;
        PtxOperand index = integer((*kernel)->index);
        if (values.is_known && values.count == 1) {
            answer = index;
            break;
        }
        PtxOperand code =
            COMPUTE(builder, PTX_B64, "mov.u64",
                    (PtxOperand){.kind = PTX_FUNCTION, .function = (*kernel)->function});
        answer = COMPUTE(builder, PTX_B32, "selp.b32", index, answer,
                         COMPUTE(builder, PTX_PRED, "setp.eq.b64", inst->operands[1], code));
    }
    become_move(builder->program, inst, inst->operands[0], answer);
}

void answer_facts(Program *program, const Graph *graph, const Kernel *kernel, Body *body) {
    Uses uses = kernel ? find_uses(program->arena, body->function) : (Uses){0};
    PTX_EACH (inst, body->function)
        if (kernel && asks(inst, "index"))
            find_index((Builder[]){builder_at(program, body, inst)}, kernel, &uses, inst);
    PTX_EACH (inst, body->function) {
        Builder builder = builder_at(program, body, inst);
        if (asks(inst, "fact"))
            become_move(program, inst, inst->operands[0],
                        integer(fact(program, graph, kernel, (BroodFact)inst->operands[1].value)));
        else if (asks(inst, "kernel") || asks(inst, "code"))
            select_by_index(&builder, graph, inst, asks(inst, "code"));
    }
}

void answer_settings(Program *program, Body *body, PtxVariable *settings) {
    PTX_EACH (inst, body->function) {
        if (!asks(inst, "setting")) continue;
        Builder builder = builder_at(program, body, inst);
        PtxOperand offset = inst->operands[1], base = of_variable(settings);
        if (offset.kind == PTX_REGISTER)
            base = COMPUTE(&builder, PTX_B64, "add.s64",
                           COMPUTE(&builder, PTX_B64, "mov.u64", base), offset);
        ptx_respell(program->module, inst,
                    sized(&builder, "ld.param.u%u", ptx_type_size(inst->operands[0].reg->type)));
        inst->operands[1] = address(&builder, base, offset.kind == PTX_REGISTER ? 0 : offset.value);
    }
}
