// What the parser makes of good text, and the questions that can be asked of the result.
#include "support.h"

static Arena *arena;

static PtxInst *instruction(const char *text) {
    return kernel_of(parse(arena, arena_format(arena, "%s%s\n}", KERNEL_START, text)))->last;
}

static void test_header(void) {
    PtxModule *module =
        parse_whole(arena, "\xef\xbb\xbf// caf\xe9\r\n.version 8.7\r\n#line 3 \"a\"\r\n.target "
                           "sm_100a, texmode_independent, debug /* \n */ .address_size 64");
    EXPECT(module->version == 87 && module->sm == 100 && module->debug);
    EXPECT_TEXT(module->target, "sm_100a");
    EXPECT_TEXT(module->target_options.items[0], "texmode_independent");
}

static void test_instruction(void) {
    const PtxInst *load = instruction("@!%p1 ld.shared::cta.v2 .u32 {%r1, _}, [%rd2+-8];");
    EXPECT(load->op == PTX_OP_LD && load->space == PTX_SHARED && load->ptx_line == 5);
    EXPECT(load->types[0] == PTX_U32 && load->types[1] == PTX_NO_TYPE);
    EXPECT(load->modifier_count == 3 && ptx_has_modifier(load, "shared::cta"));
    EXPECT(load->guard.negated && load->guard.reg->type == PTX_PRED);
    EXPECT(load->operands[0].kind == PTX_VECTOR && load->operands[0].items[1].kind == PTX_SINK);
    EXPECT(load->operands[1].kind == PTX_ADDRESS && load->operands[1].value == -8);
    EXPECT_TEXT(load->operands[1].items[0].reg->name, "%rd2");

    EXPECT_TEXT(instruction("mov.u32 %r1, %ctaid.y;")->operands[1].name, "%ctaid.y");
    EXPECT_TEXT(instruction("vadd.u32.u32.u32 %r1, %r2.b3, %r3;")->operands[1].selector, "b3");
    const PtxInst *sum = instruction("mov.u32 %r1, %r2+5;")->previous;
    EXPECT(sum->op == PTX_OP_ADD && sum->operands[2].value == 5);
    EXPECT(sum->operands[0].reg == sum->next->operands[1].reg);
}

static void test_constants(void) {
    static const struct {
        const char *text;
        PtxOperandKind kind;
        int64_t value;
    } rows[] = {
        {"010 + 0b11 + 0xfU", PTX_INTEGER, 26},
        {"1 + 2 * 3 << 1 | 1", PTX_INTEGER, 15},
        {"10 - 3 - 2", PTX_INTEGER, 5},
        {"-7 / 2", PTX_INTEGER, -3},
        {"-7 % 4", PTX_INTEGER, 1}, // always unsigned
        {"-8 >> 1", PTX_INTEGER, -4},
        {"(.u64)-8 >> 60", PTX_INTEGER, 15},
        {"~0 >> 60", PTX_INTEGER, 15},
        {"-1 < 1U", PTX_INTEGER, 0},
        {"2 >= 2 && 1 != 2 ? WARP_SZ : !0", PTX_INTEGER, 32},
        {"(.s64)(1 << 63) / -1", PTX_INTEGER, INT64_MIN},
        {"0xFFFFFFFFFFFFFFFF", PTX_INTEGER, -1},
        {"0f3F800000", PTX_FLOAT32, 0x3F800000},
        {"0D4000000000000000", PTX_FLOAT64, 0x4000000000000000},
        {".5 + 15e-1", PTX_FLOAT64, 0x4000000000000000},
        {"1.5 < 2.", PTX_INTEGER, 1},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        PtxOperand found =
            instruction(arena_format(arena, "mov.b64 %%rd1, %s;", rows[i].text))->operands[1];
        if (found.kind != rows[i].kind || found.value != rows[i].value)
            FAIL("%s gave %jd", rows[i].text, (intmax_t)found.value);
    }
}

static void test_scopes(void) {
    const PtxFunction *kernel =
        kernel_of(parse(arena, KERNEL("L: mov.b32 %r1, %r5;"
                                      "{ .reg .b32 %r<2>; mov.b32 %r1, %r5; bra L; L: bra M; }"
                                      "M: bra L;")));
    const PtxInst *outer = statement(kernel, 1), *inner = statement(kernel, 2);
    EXPECT(outer->operands[0].reg != inner->operands[0].reg);
    EXPECT(outer->operands[1].reg == inner->operands[1].reg);
    EXPECT(statement(kernel, 3)->operands[0].label->place == statement(kernel, 4));
    EXPECT(statement(kernel, 5)->operands[0].label->place == statement(kernel, 6));
    EXPECT(statement(kernel, 7)->operands[0].label->place == kernel->first);
    EXPECT_EQUAL(kernel->registers.count, 3);

    const PtxInst *lanes = instruction(".reg .v2 .b32 v; mov.b32 v.y, v.r; mov.b64 %rd1, v;");
    EXPECT(lanes->operands[1].items[1].reg == lanes->previous->operands[0].reg);
    EXPECT(lanes->operands[1].items[0].reg == lanes->previous->operands[1].reg);
    EXPECT(instruction(".reg .b32 x<4000000000>; mov.b32 x3999999999, 0;")->op == PTX_OP_MOV);
}

static void test_variables(void) {
    PtxModule *module = parse(
        arena,
        ".visible .global .attribute(.managed) .v2 .u16 pairs[][2] = {{{1, 2}, {3, 4}}, {{5, 6}}};"
        ".extern .shared .align 16 .b8 dynamic[];"
        ".const .f32 one = 1.0, numbered<2>;"
        ".global .u64 pointers[3] = {7, generic(pairs)+4};"
        ".global .u8 packed[2] = {0xFF00(0x1234), 0xFF0000(one)};");
    const PtxVariable *pairs = ptx_find_variable(module, "pairs");
    EXPECT(pairs->managed && pairs->linkage == PTX_VISIBLE && pairs->alignment == 4 &&
           pairs->size == 16);
    EXPECT(!memcmp(pairs->initial, (uint16_t[8]){1, 2, 3, 4, 5, 6}, 16));
    const PtxVariable *dynamic = ptx_find_variable(module, "dynamic");
    EXPECT(dynamic->is_array && !dynamic->size && dynamic->alignment == 16 && !dynamic->initial);
    EXPECT(!memcmp(ptx_find_variable(module, "one")->initial, &(uint32_t){0x3F800000}, 4));
    EXPECT_EQUAL(ptx_find_variable(module, "numbered1")->size, 4);
    const PtxRelocation *whole = ptx_find_variable(module, "pointers")->relocations.items;
    EXPECT(whole->offset == 8 && whole->size == 8 && whole->generic);
    EXPECT(whole->target.variable == pairs && whole->target.value == 4);
    const PtxVariable *packed = ptx_find_variable(module, "packed");
    const PtxRelocation *part = packed->relocations.items;
    EXPECT(packed->initial[0] == 0x12 && part->offset == 1 && part->size == 1 &&
           part->first_byte == 2);
}

static void test_directives_of_later_toolkits(void) {
    const char *text =
        print(parse(arena, ".entry k() .language \"cuda c++\", 3 .minperctamemory 128"
                           "{ .loc_intermediate 1 2 3 ret; }"));
    EXPECT(strstr(text, "\n.language \"cuda c++\", 3\n.minperctamemory 128\n"));
}

static void test_functions(void) {
    PtxModule *module = parse(
        arena, ".func f(); .func g();"
               ".entry k(.param .u8 a, .param .align 16 .b8 b[20], .param .u64 c) .maxntid 8, 4 {"
               "  .reg .b64 p; call g; all: .calltargets f, g; call p, all; }"
               ".func f() { ret; } .alias g, f;");
    const PtxFunction *kernel = kernel_of(module);
    uint32_t offsets[3];
    EXPECT_EQUAL(ptx_parameter_layout(kernel, offsets), 48);
    EXPECT(offsets[1] == 16 && offsets[2] == 40);
    const PtxAttribute *bounds = ptx_find_attribute(kernel, "maxntid");
    EXPECT(bounds->value_count == 2 && bounds->values[1] == 4 &&
           !ptx_find_attribute(kernel, "reqntid"));
    EXPECT(kernel->first->operand_count == 3 &&
           ptx_callee(kernel->first) == ptx_find_function(module, "f"));
    EXPECT(!ptx_callee(kernel->last) && kernel->last->operands[3].label->callees.count == 2);
}

static void test_locations(void) {
    const PtxFunction *kernel = kernel_of(parse(
        arena, KERNEL(".loc 1 3 0\n .loc 1 4 5\n .loc 2 7 1, function_name s+1, inlined_at 1 4 5\n "
                      "ret;") ".file 1 \"caf\\303\\251 \\\"\\\\.cu\" .file 2 \"caf\xe9.h\", 1, 2 "
                              ".section .debug_str { s: .b8 0, 102, 0 }"));
    EXPECT_EQUAL(kernel->location->line, 3);
    const PtxLocation *location = kernel->first->location;
    EXPECT(location->line == 7 && location->inlined_at->line == 4 &&
           location->inlined_at->column == 5);
    EXPECT_TEXT(location->file, "caf\xe9.h");
    EXPECT_TEXT(location->function_name, "f");
    EXPECT_TEXT(location->inlined_at->file, "caf\xc3\xa9 \"\\.cu");
}

static void note_access(PtxOperand *leaf, unsigned access, void *text) {
    if (leaf->kind == PTX_REGISTER) text_format(text, "%c", " rwx"[access]);
}

static void test_accesses_and_effects(void) {
    enum { MEMORY = PTX_READS_MEMORY | PTX_WRITES_MEMORY };
    static const struct {
        const char *text, *accesses;
        uint32_t effects;
    } rows[] = {
        {"@%p1 add.u32 %r1, %r2, %r3;", "rwrr", 0},
        {"add.cc.u32 %r1, %r2, 1;", "wr", PTX_IMPURE},
        {"mov.u32 %r1, %clock;", "w", PTX_IMPURE},
        {"mov.u32 %r1, %cluster_ctarank;", "w", PTX_PLACEMENT},
        {"st.v2.u32 [%rd1], {%r1, %r2};", "rrr", PTX_WRITES_MEMORY},
        {"atom.add.u32 %r1, [%rd1], %r2;", "wrr", MEMORY},
        {"shfl.sync.up.b32 %r1|%p1, %r2, 1, 0, %r3;", "wwrr", PTX_WARP_MASKED},
        {"bar.sync %r1;", "r", PTX_BLOCK_BARRIER},
        {"barrier.red.or.pred %p1, %r1, !%p2;", "wrr", PTX_BLOCK_BARRIER},
        {"bar.warp.sync %r1;", "r", PTX_WARP_MASKED},
        {"mbarrier.init.b64 [%rd1], %r1;", "rr", MEMORY | PTX_IMPURE},
        {"wmma.store.d.f32 [%rd1], {%r1};", "rr", PTX_WRITES_MEMORY | PTX_WHOLE_WARP},
        {"wgmma.mma_async {%r1, %r2}, %rd1;", "xxr", PTX_READS_MEMORY | PTX_PLACEMENT},
        {"tcgen05.ld.red.f32 {%r1}, %r2, [%r3];", "wwr", MEMORY | PTX_PLACEMENT},
        {"tcgen05.ld.red.spcompress {%r1}, {%r2}, %r3, [%r4];", "wwwr", MEMORY | PTX_PLACEMENT},
        {"mbarrier.try_wait.b64 %p1|%p2, %r1, [%rd1], %rd2;", "wwwrr", MEMORY | PTX_IMPURE},
        {"mbarrier.pending_count.b64 %r1, %rd1;", "wr", MEMORY | PTX_IMPURE},
        {"tensormap.query.alloc_class_large %p1, [%rd1];", "wr", MEMORY},
        {"mov.u64 %rd1, %perctamemoryoffset;", "w", PTX_PLACEMENT},
        {"mov.u32 %r1, %locality_domain_id;", "w", PTX_IMPURE},
        {"tcgen05.dealloc %r1, %r2;", "rr", MEMORY | PTX_PLACEMENT},
        {"teleport.far %r1, [%rd1], %r2;", "xrx", MEMORY | PTX_IMPURE},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        PtxInst *inst = instruction(rows[i].text);
        Text accesses = {.arena = arena};
        ptx_visit_operands(inst, note_access, &accesses);
        if (strcmp(accesses.bytes, rows[i].accesses) != 0 || ptx_effects(inst) != rows[i].effects)
            FAIL("%s gave %s and effects %u", rows[i].text, accesses.bytes, ptx_effects(inst));
    }
}

int main(void) {
    arena = arena_create();
    test_header();
    test_instruction();
    test_constants();
    test_scopes();
    test_variables();
    test_functions();
    test_directives_of_later_toolkits();
    test_locations();
    test_accesses_and_effects();
    arena_destroy(arena);
    return 0;
}
