// Flow graphs and liveness on seeded random functions, against a naive reference that works on the
// generator's own description, one statement at a time.
#include "ptx/analysis/flow.h"
#include "support.h"

enum { FUNCTIONS = 300, MOST_STATEMENTS = 200, REGISTERS = 150, PARAMETER = 0, RESULT = 1 };

typedef enum Kind { LABEL, ADD, BRANCH, SWITCH, RETURN, EXIT } Kind;

typedef struct Statement {
    Kind kind;
    bool guarded;
    unsigned written, read[2], targets[2];
} Statement;

typedef struct Program {
    unsigned count;
    Statement statements[MOST_STATEMENTS];
    bool edge[MOST_STATEMENTS][MOST_STATEMENTS], path[MOST_STATEMENTS][MOST_STATEMENTS];
    bool live[MOST_STATEMENTS][REGISTERS], reached[MOST_STATEMENTS][REGISTERS];
} Program;

static uint64_t random_state;

static unsigned below(unsigned bound) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(random_state >> 33) % bound;
}

static unsigned random_label(const Program *program) {
    unsigned index = below(program->count);
    while (program->statements[index].kind != LABEL) index = (index + 1) % program->count;
    return index;
}

static void generate(Program *program) {
    static const Kind kinds[] = {ADD,   ADD,   ADD,   ADD,    ADD,    ADD,    ADD,    ADD,
                                 LABEL, LABEL, LABEL, BRANCH, BRANCH, SWITCH, RETURN, EXIT};
    program->count = 1 + below(MOST_STATEMENTS);
    unsigned registers = 2 + below(REGISTERS - 1);
    for (unsigned i = 0; i < program->count; i++) {
        Kind kind = kinds[below(COUNT_OF(kinds))];
        bool guarded = kind != LABEL && below(4) < (kind == ADD ? 1 : 3);
        program->statements[i] =
            (Statement){kind, guarded, below(registers), {below(registers), below(registers)}, {0}};
    }
    program->statements[below(program->count)] = (Statement){.kind = LABEL};
    for (unsigned i = 0; i < program->count; i++)
        for (unsigned j = 0; j < 2; j++) program->statements[i].targets[j] = random_label(program);
}

static unsigned words_of(unsigned reg) { return 1U << reg % 3; }

static const char *spell(Arena *arena, const Program *program) {
    Text text = {.arena = arena};
    text_append(&text, ".func (.reg .b64 r1) f(.reg .b32 r0) { .reg .pred p;\n");
    for (unsigned reg = 2; reg < REGISTERS; reg++)
        text_format(&text, ".reg .b%u r%u;", 32 * words_of(reg), reg);
    for (unsigned i = 0; i < program->count; i++) {
        const Statement *s = &program->statements[i];
        if (s->kind == SWITCH)
            text_format(&text, "T%u: .branchtargets L%u, L%u;", i, s->targets[0], s->targets[1]);
        text_append(&text, s->guarded ? "\n@p " : "\n");
        switch (s->kind) {
        case LABEL: text_format(&text, "L%u:", i); break;
        case ADD:
            text_format(&text, "add r%u, r%u, r%u;", s->written, s->read[0], s->read[1]);
            break;
        case BRANCH: text_format(&text, "bra L%u;", s->targets[0]); break;
        case SWITCH: text_format(&text, "brx.idx r%u, T%u;", s->read[0], i); break;
        case RETURN: text_append(&text, "ret;"); break;
        case EXIT: text_append(&text, "exit;"); break;
        }
    }
    text_append(&text, "}");
    return text.bytes;
}

static bool falls_through(const Statement *s) {
    return s->guarded || s->kind == LABEL || s->kind == ADD;
}

static void find_paths(Program *program) {
    unsigned count = program->count;
    for (unsigned i = 0; i < count; i++) {
        const Statement *s = &program->statements[i];
        if (falls_through(s) && i + 1 < count) program->edge[i][i + 1] = true;
        if (s->kind == BRANCH || s->kind == SWITCH) program->edge[i][s->targets[0]] = true;
        if (s->kind == SWITCH) program->edge[i][s->targets[1]] = true;
    }
    memcpy(program->path, program->edge, sizeof program->path);
    for (unsigned via = 0; via < count; via++)
        for (unsigned from = 0; from < count; from++)
            for (unsigned to = 0; program->path[from][via] && to < count; to++)
                program->path[from][to] |= program->path[via][to];
}

static void mark_live(Program *program, unsigned at, unsigned reg) {
    if (program->live[at][reg]) return;
    program->live[at][reg] = true;
    for (unsigned from = 0; from < program->count; from++) {
        const Statement *s = &program->statements[from];
        if (program->edge[from][at] && (s->kind != ADD || s->written != reg || s->guarded))
            mark_live(program, from, reg);
    }
}

static void find_liveness(Program *program) {
    for (unsigned i = 0; i < program->count; i++) {
        const Statement *s = &program->statements[i];
        if (s->kind == ADD || s->kind == SWITCH) mark_live(program, i, s->read[0]);
        if (s->kind == ADD) mark_live(program, i, s->read[1]);
        bool makes_result = s->kind == ADD && s->written == RESULT && !s->guarded;
        if (s->kind == RETURN || (i + 1 == program->count && falls_through(s) && !makes_result))
            mark_live(program, i, RESULT);
        program->reached[i][PARAMETER] |= !i || program->path[0][i];
        for (unsigned to = 0; s->kind == ADD && to < program->count; to++)
            program->reached[to][s->written] |= program->path[i][to];
    }
}

static void compare_blocks(const Program *program, const PtxFlow *flow) {
    const PtxBlock *blocks[MOST_STATEMENTS];
    unsigned count = 0;
    PTX_EACH (inst, flow->function) blocks[count++] = map_get_pointer(&flow->block_of, inst);
    EXPECT_EQUAL(count, program->count);
    for (unsigned i = 0; i < count; i++) {
        EXPECT_EQUAL(blocks[i]->reachable, !i || program->path[0][i]);
        EXPECT_EQUAL(blocks[i]->cycle != 0, program->path[i][i]);
        bool ends_block = i + 1 == count || blocks[i + 1] != blocks[i];
        const bool *is_after = ptx_blocks_after(flow, blocks[i], (PtxDetour){0});
        for (unsigned j = 0; j < count; j++) {
            EXPECT_EQUAL(blocks[i]->cycle && blocks[i]->cycle == blocks[j]->cycle,
                         program->path[i][j] && program->path[j][i]);
            if (!ends_block || (j && blocks[j - 1] == blocks[j])) continue;
            EXPECT_EQUAL(is_after[blocks[j]->index], program->path[i][j]);
            unsigned forwards = 0, backwards = 0;
            VEC_EACH (successor, &blocks[i]->successors) forwards += *successor == blocks[j];
            VEC_EACH (predecessor, &blocks[j]->predecessors) backwards += *predecessor == blocks[i];
            EXPECT(forwards == program->edge[i][j] && backwards == forwards);
        }
    }
}

// Returns the peak pressure.
static unsigned compare_liveness(const Program *program, const PtxFlow *flow) {
    const PtxLiveness *liveness = ptx_liveness(flow);
    unsigned i = 0, peak = 0;
    PTX_EACH (inst, flow->function) {
        bool found[REGISTERS] = {0};
        PtxRegisters live = ptx_live_before(liveness, inst);
        VEC_EACH (reg, &live) {
            EXPECT((*reg)->type != PTX_PRED); // nothing writes the guard
            EXPECT(reg == live.items || reg[-1]->index < (*reg)->index);
            found[strtoul((*reg)->name + 1, NULL, 10)] = true;
        }
        unsigned pressure = 0;
        for (unsigned reg = 0; reg < REGISTERS; reg++) {
            EXPECT_EQUAL(found[reg], program->live[i][reg] && program->reached[i][reg]);
            pressure += found[reg] * words_of(reg);
        }
        peak = pressure > peak ? pressure : peak;
        i++;
    }
    EXPECT_EQUAL(ptx_peak_pressure(liveness), peak);
    return peak;
}

static void test_random_functions(void) {
    unsigned highest_peak = 0;
    for (unsigned seed = 1; seed <= FUNCTIONS; seed++) {
        Arena *arena = arena_create();
        Program *program = ARENA_NEW(arena, Program);
        random_state = seed;
        generate(program);
        find_paths(program);
        find_liveness(program);
        const PtxFlow *flow =
            ptx_flow(arena, parse(arena, spell(arena, program))->functions.items[0]);
        compare_blocks(program, flow);
        unsigned peak = compare_liveness(program, flow);
        highest_peak = peak > highest_peak ? peak : highest_peak;
        arena_destroy(arena);
    }
    EXPECT(highest_peak > 64); // the generator makes functions that are worth checking
}

static void test_detours(void) {
    Arena *arena = arena_create();
    const char *text = KERNEL(".reg .pred p; @p bra C; @p bra D; C: @p ret; D: ret;");
    const PtxFlow *flow = ptx_flow(arena, kernel_of(parse(arena, text)));
    PtxBlock *const *block = flow->blocks.items;
    const struct {
        PtxDetour detour;
        bool is_after[4];
    } walks[] = {
        {{0}, {false, true, true, true}},
        {{.avoided = block[2]}, {false, true, false, true}},
        {{.avoided = block[2], .avoided_after = block[0]}, {false, true, true, true}},
        {{.avoided = block[1], .avoided_after = block[0]}, {false, false, true, true}},
        {{.within = (bool[]){true, false, false, true}}, {false, false, false, false}},
    };
    EXPECT_EQUAL(flow->blocks.count, 4);
    for (size_t i = 0; i < COUNT_OF(walks); i++)
        EXPECT(!memcmp(ptx_blocks_after(flow, block[0], walks[i].detour), walks[i].is_after, 4));
    arena_destroy(arena);
}

// One loop of many blocks, with every register live around it.
static void test_large_function(void) {
    enum { COUNT = 20000 };
    Arena *arena = arena_create();
    Text text = {.arena = arena};
    text_format(&text, ".entry k() { .reg .b32 r<%d>; .reg .pred p; setp.eq.u32 p, 0, 0;", COUNT);
    for (int i = 0; i < COUNT; i++) text_format(&text, "L%d: add.u32 r%d, r%d, 1;", i, i, i);
    text_append(&text, "@p bra L0; }");
    PtxFunction *kernel = kernel_of(parse(arena, text.bytes));
    const PtxFlow *flow = ptx_flow(arena, kernel);
    EXPECT(flow->blocks.count == COUNT + 1 && flow->blocks.items[COUNT]->cycle == 1);
    const PtxLiveness *liveness = ptx_liveness(flow);
    EXPECT_EQUAL(ptx_live_before(liveness, kernel->first).count, 0);
    EXPECT_EQUAL(ptx_live_before(liveness, kernel->last).count, COUNT + 1);
    EXPECT_EQUAL(ptx_peak_pressure(liveness), COUNT);
    EXPECT_EQUAL(
        ptx_peak_pressure(ptx_liveness(ptx_flow(arena, kernel_of(parse(arena, KERNEL("")))))), 0);
    arena_destroy(arena);
}

int main(void) {
    test_random_functions();
    test_detours();
    test_large_function();
    return 0;
}
