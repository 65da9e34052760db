// Lets a block's first child take over its record, as in runtime/device/opt/relaunch.cuh. Needs the
// executors.

#include "lower/opt/opt.h"

// The arguments in the record stay as they were, and only the team's copy is right.
static bool has_short_arguments(const Kernel *kernel) {
    PTX_EACH (inst, kernel->flat.function)
        if (takes_parameter_address(inst)) return false;
    return kernel->argument_bytes <= BROOD_RELAUNCH_ARGUMENTS && kernel->argument_alignment <= 16;
}

enum { LAUNCHES_ITSELF = 1, LAUNCHES_OTHER = 2 };

// Which of those it may do in its own shape, with a child that can take over.
static uint32_t like_children(const Kernel *kernel) {
    uint32_t found = 0;
    VEC_EACH (site, &kernel->sites) {
        if (site->block && kernel->block && site->block != kernel->block) continue;
        VEC_EACH (target, &site->targets)
            if (*target == kernel) found |= LAUNCHES_ITSELF;
            else if ((*target)->takes_over && site->blocks == 1) found |= LAUNCHES_OTHER;
    }
    return found;
}

static bool may_relaunch(Program *program, const Kernel *kernel) {
    uint32_t streams = kernel->traits & (BROOD_IMPLICIT | BROOD_TAILS | BROOD_UNORDERED |
                                         BROOD_STREAMS | BROOD_RECURSES);
    if ((streams != BROOD_IMPLICIT && streams != BROOD_TAILS) || !like_children(kernel))
        return false;
    return all_launches_follow_at_once(program->arena, kernel->flat.function);
}

void find_relaunches(Program *program) {
    if (!is_enabled(program, BROOD_OPT_INLINING) || program->options->traces) return;
    VEC_EACH (member, &program->lowered) {
        Kernel *kernel = *member;
        kernel->takes_over = kernel->has_twin &&
                             !(kernel->traits & (BROOD_SUSPENDS | BROOD_POLLS)) &&
                             has_short_arguments(kernel);
    }
    VEC_EACH (kernel, &program->lowered)
        if ((*kernel)->takes_over && may_relaunch(program, *kernel)) {
            (*kernel)->traits |= BROOD_RELAUNCHES;
            (*kernel)->hands_over = like_children(*kernel) & LAUNCHES_OTHER;
            (*kernel)->graph->traits |= BROOD_RELAUNCHES;
        }
}

// Copies the code that stores the arguments. ptxas would not find that they go to shared memory, so
// the plain stores say so.
static void store_in_team(Builder *here, const PtxInst *opening, const PtxInst *launch) {
    PtxOperand result = opening->operands[0].items[0];
    PtxOperand place = call_scheduler(here, "brood_relaunch_buffer");
    EMIT(here, "st.param.b64", address(here, result, 0),
         COMPUTE(here, PTX_B64, "cvta.shared.u64", COMPUTE(here, PTX_B64, "cvt.u64.u32", place)));
    const PtxRegister *buffer = NULL;
    for (const PtxInst *inst = opening->next; inst != launch; inst = inst->next) {
        PtxInst *copy = ptx_copy_inst(here->program->module, inst);
        PtxOperand *first = copy->operands;
        if (accessed_parameter(inst) == result.variable && inst->guard.kind == PTX_NONE) {
            buffer = first->reg;
        } else if (inst->op == PTX_OP_ST && inst->space == PTX_GENERIC &&
                   is_register(first->items, buffer)) {
            first->items[0] = place;
            change_space(here->program, copy, "shared");
        } else if (tests_for_null(inst, buffer) && first->kind == PTX_REGISTER) {
            copy->operands[1] = integer(1);
        } else if (inst->operand_count && is_register(first, buffer)) {
            buffer = NULL;
        }
        emit_inst(here, copy);
    }
}

static void add_shortcut(Program *program, Body *body, PtxInst *opening, PtxInst *launch) {
    Builder here = builder_at(program, body, opening),
            after = builder_at(program, body, launch->next);
    PtxLabel *usual = new_label(&here), *launched = new_label(&here);
    Copy claim = start_copy(&here, ptx_find_function(program->module, "brood_claim_relaunch"));
    bind_call(&claim, opening);
    copy_body(&claim);
    PtxOperand result = opening->operands[0].items[0];
    PtxOperand claimed = COMPUTE(&here, PTX_B64, "ld.param.b64", address(&here, result, 0));
    jump_if(&here, COMPUTE(&here, PTX_PRED, "setp.eq.u64", claimed, integer(0)), usual);
    store_in_team(&here, opening, launch);
    emit_success(&here, launch);
    jump_if(&here, NO_OPERAND, launched);
    place_label(&here, usual);
    call_scheduler(&here, "brood_note_sibling");
    place_label(&after, launched);
}

void add_relaunches(Program *program, Body *body) {
    Uses uses = find_uses(program->arena, body->function);
    Insts calls = {0};
    PTX_EACH (inst, body->function) {
        if (runtime_call(inst) != CALL_LAUNCH) continue;
        VEC_PUSH(program->arena, &calls, opening_of(&uses, inst));
        VEC_PUSH(program->arena, &calls, inst);
    }
    for (size_t i = 0; i < calls.count; i += 2)
        add_shortcut(program, body, calls.items[i], calls.items[i + 1]);
}
