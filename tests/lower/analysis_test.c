// What the passes that change no code find out.
#include "lower/analysis/allowed.h"
#include "support.h"

static void test_every_opcode_has_a_rule(void) {
    for (int op = 0; op < PTX_OP_COUNT; op++)
        if (op_rule((PtxOp)op) == RULE_UNDECIDED)
            FAIL("opcode %d of ops.def has no row in allowed.def", op);
}

static void test_facts(void) {
    const char *dump = after(
        "facts", KERNEL("poller", POLL) KERNEL("reader", "ld.volatile.global.u32 %r0, [word];")
                     KERNEL("parent", LAUNCH("poller") LAUNCH_IN("reader", "1", "1", "3")));
    EXPECT(is_noted(dump, "poller", "polls") && !is_noted(dump, "poller", "brief"));
    EXPECT(!is_noted(dump, "reader", "polls") && is_noted(dump, "reader", "brief"));
    EXPECT(is_noted(dump, "parent", "implicit") && is_noted(dump, "parent", "tails"));
    EXPECT(!is_noted(dump, "parent", "unordered") && !is_noted(dump, "reader", "launches"));
    EXPECT(is_noted(dump, "reader", "loose"));
    EXPECT(!is_noted(after("facts", FAMILY("activemask.b32 %r0;")), "child", "loose"));
}

// Counts up to a bound, and stores if it finds a zero.
#define LOOP_UP_TO(bound)                                                                          \
    bound                                                                                          \
        "mov.u32 %r0, 0; again: ld.global.u32 %r2, [word]; setp.ne.u32 %p, %r2, 0; @%p bra past;"  \
        "st.global.u32 [word], %r0; past: add.u32 %r0, %r0, 1; setp.lt.u32 %q, %r0, %r1; @%q bra " \
        "again;"

static void test_even_loops(void) {
    const char *by_index = FAMILY(".reg .pred %q;" LOOP_UP_TO("mov.u32 %r1, %ctaid.x;"));
    const char *by_data = FAMILY(".reg .pred %q;" LOOP_UP_TO("ld.global.u32 %r1, [word];"));
    EXPECT(is_noted(after("facts", by_index), "child", "even"));
    EXPECT(!is_noted(after("facts", by_data), "child", "even"));
}

// Reads a flag in a loop that counts %r0 up to %r1. `if_set` runs when the flag is.
static bool does_loop_poll(const char *if_set, const char *always, const char *after_it) {
    const char *body = arena_format(
        arena,
        ".reg .pred %%q; ld.global.u32 %%r1, [word]; outer: mov.u32 %%r0, 0; again:"
        "ld.volatile.global.u32 %%r2, [word]; setp.eq.u32 %%p, %%r2, 0; @%%p bra past; %s past: %s"
        "setp.lt.u32 %%q, %%r0, %%r1; @%%q bra again; %s out:",
        if_set, always, after_it);
    const char *program = arena_format(arena, ".visible .entry child() { %s %s ret; } %s",
                                       REGISTERS, body, KERNEL("parent", LAUNCH("child")));
    return is_noted(after("facts", program), "child", "polls");
}

#define STEP "add.u32 %r0, %r0, 1;"

static void test_a_loop_with_settled_trips_waits_for_nobody(void) {
    EXPECT(!does_loop_poll("st.global.u32 [word], %r0;", STEP, ""));
    EXPECT(does_loop_poll(STEP, "", ""));
    EXPECT(does_loop_poll("nanosleep.u32 100;", STEP, ""));
    EXPECT(does_loop_poll("", "@%p " STEP, ""));
    EXPECT(does_loop_poll("", "add.u32 %r0, %r0, %r2;", ""));
    EXPECT(does_loop_poll("mov.u32 %r1, 0;", STEP, ""));
    EXPECT(does_loop_poll("bra out;", STEP, ""));
    EXPECT(does_loop_poll("", "@%p ret;" STEP, ""));
    EXPECT(does_loop_poll("bra again;", STEP, ""));
    EXPECT(does_loop_poll("st.global.u32 [word], 0;", STEP "ld.global.u32 %r1, [word];", ""));
    EXPECT(does_loop_poll("", "inner:" STEP "setp.lt.u32 %q, %r0, %r2; @%q bra inner;", ""));
    EXPECT(does_loop_poll("", STEP, "@%p bra outer;"));
}

static bool does_poll(const char *body) {
    const char *program = arena_format(
        arena, ".visible .entry child() { %s .reg .pred %%q; mov.u64 %%d0, word; %s out: ret; } %s",
        REGISTERS, body, KERNEL("parent", LAUNCH("child")));
    return is_noted(after("facts", program), "child", "polls");
}

#define PLACE_OF(index) "mul.wide.u32 %d1, " index ", 4; add.u64 %d2, %d0, %d1;"
#define UNTIL_FLAG(body)                                                                           \
    "mov.u32 %r0, 0; again: ld.volatile.global.u32 %r2, [word]; setp.ne.u32 %p, %r2, 0;"           \
    "@%p bra out; setp.eq.u32 %q, %r0, 5;" body "bra again;"
#define VISIT(index) PLACE_OF(index) "st.global.u32 [%d2], 1;"

static void test_a_scan_waits_for_nobody(void) {
    EXPECT(!does_poll(UNTIL_FLAG(VISIT("%r0") STEP)));
    EXPECT(!does_poll(UNTIL_FLAG("st.global.u32 [%d0], 1; add.u64 %d0, %d0, 4;")));
    EXPECT(!does_poll(UNTIL_FLAG("ld.global.u64 %d0, [word];" VISIT("%r0") STEP)));
    EXPECT(!does_poll("mov.u32 %r3, %ntid.x;" UNTIL_FLAG(VISIT("%r0") "add.u32 %r0, %r0, %r3;")));
    EXPECT(does_poll("mov.u32 %r3, %tid.x;" UNTIL_FLAG(VISIT("%r0") "add.u32 %r0, %r0, %r3;")));
    EXPECT(does_poll(UNTIL_FLAG("mul.lo.u32 %r1, %r0, %r3;" VISIT("%r1") STEP)));
    EXPECT(does_poll(UNTIL_FLAG(STEP)));
    EXPECT(does_poll(UNTIL_FLAG(VISIT("%r0") "@%q " STEP)));
    EXPECT(does_poll(UNTIL_FLAG(VISIT("%r0") "@%q bra again;" STEP)));
    EXPECT(does_poll(UNTIL_FLAG(STEP "@%q bra again;" VISIT("%r0"))));
    EXPECT(does_poll(UNTIL_FLAG(PLACE_OF("%r0") "@%q st.global.u32 [%d2], 1;" STEP)));
    EXPECT(does_poll(UNTIL_FLAG(VISIT("%r0") "add.u32 %r0, %r0, %r2;")));
    EXPECT(does_poll(UNTIL_FLAG(VISIT("%r0") STEP "@%q mov.u32 %r0, 0;")));
    EXPECT(does_poll(UNTIL_FLAG(VISIT("%r0") "sub.u32 %r0, 1, %r0;")));
    EXPECT(does_poll(UNTIL_FLAG(VISIT("%r0") "mad.lo.s32 %r0, %r0, -1, 1;")));
    EXPECT(does_poll(UNTIL_FLAG("and.b32 %r1, %r0, 7;" VISIT("%r1") STEP)));
    EXPECT(does_poll(UNTIL_FLAG("cvt.u32.u8 %r1, %r0;" VISIT("%r1") STEP)));
    EXPECT(does_poll(UNTIL_FLAG("and.b32 %r3, %r0, -8; sub.u32 %r1, %r0, %r3;" VISIT("%r1") STEP)));
}

#define READ(to, address) "ld.volatile.global.u32 " to ", [" address "];"
#define SWAP_IN(address, value) "atom.global.cas.b32 %r1, [" address "], %r0, " value ";"
#define WHILE_UNEQUAL "setp.ne.u32 %p, %r1, %r0; @%p bra again;"
#define CLIMB(step) "mov.u32 %r1, 3; again:" step PLACE_OF("%r0") READ("%r1", "%d2")
#define FIND                                                                                       \
    "again: add.u32 %r2, %r2, 1; climb:" PLACE_OF("%r0")                                           \
        READ("%r3", "%d2") "setp.ne.u32 %q, %r3, %r0; mov.u32 %r0, %r3; @%q bra climb;"

static void test_a_retry_waits_for_nobody(void) {
    EXPECT(!does_poll("again:" READ("%r0", "word") SWAP_IN("word", "%r2") WHILE_UNEQUAL));
    EXPECT(does_poll("again:" READ("%r0", "word+4") SWAP_IN("word", "%r2") WHILE_UNEQUAL));
    EXPECT(does_poll("again:" READ("%r3", "word") "and.b32 %r0, %r3, -2;" SWAP_IN("word", "%r2")
                         WHILE_UNEQUAL));
    EXPECT(does_poll("again:" READ("%r0", "word") "setp.eq.u32 %q, %r0, 0; @%q bra again;" SWAP_IN(
        "word", "%r2") WHILE_UNEQUAL));

    EXPECT(!does_poll(CLIMB("mov.u32 %r0, %r1;") WHILE_UNEQUAL));
    EXPECT(does_poll(CLIMB("mov.u32 %r0, %r1;") "setp.eq.u32 %p, %r1, %r0; @%p bra again;"));
    EXPECT(does_poll(CLIMB("setp.ge.s32 %q, %r1, 0; @%q mov.u32 %r0, %r1;") WHILE_UNEQUAL));
    EXPECT(does_poll(CLIMB("setp.ge.s32 %q, %r1, 0; selp.u32 %r0, %r1, %r0, %q;") WHILE_UNEQUAL));
    EXPECT(does_poll(CLIMB(READ("%r0", "word")) WHILE_UNEQUAL));

    EXPECT(!does_poll(FIND PLACE_OF("%r0") SWAP_IN("%d2", "%r2") WHILE_UNEQUAL));
    EXPECT(does_poll(FIND PLACE_OF("%r0") SWAP_IN("%d2", "-1") WHILE_UNEQUAL));
}

static void test_graphs(void) {
    const char *dump = after("graphs", KERNEL("a", "") KERNEL("b", LAUNCH("a")) KERNEL(
                                           "c", LAUNCH("a")) KERNEL("alone", LAUNCH("alone")));
    const char *graph = is_noted(dump, "a", "graph of b") ? "graph of b" : "graph of c";
    EXPECT(is_noted(dump, "a", graph) && is_noted(dump, "b", graph) && is_noted(dump, "c", graph));
    EXPECT(is_noted(dump, "alone", "graph of alone"));
}

static void test_obstacles(void) {
    LowerOptions blocked = {.obstacle = "a reason"};
    Lowering left = try_lowering(FAMILY(""), blocked);
    EXPECT(left.succeeded && !left.result.changed);
    EXPECT_EQUAL(left.result.notes.count, 1);
    EXPECT_PART(left.result.notes.items[0], "a reason");

    Lowering refused =
        try_lowering(KERNEL("child", "") KERNEL("parent", LAUNCH("child") WAIT), blocked);
    EXPECT(!refused.succeeded);
    EXPECT_PART(refused.error.message, "a reason");

    refused =
        try_lowering(KERNEL("child", "") KERNEL("parent", LAUNCH("child") WAIT "bar.arrive 1, 32;"),
                     (LowerOptions){0});
    EXPECT(!refused.succeeded);
    EXPECT_PART(refused.error.message, "only a worker can run a kernel that waits");
}

#define TEXTURE_READ                                                                               \
    "tex.1d.v4.u32.s32 {%r0, %r1, %r2, %r3}, [%d0, {%r0}]; st.global.u32 [word], %r0;"

static void test_executors(void) {
    static const char *const need_hardware[] = {
        FAMILY("bar.arrive 1, 64;"),
        FAMILY("bar.sync 1, 32;"),
        FAMILY("barrier.cluster.arrive;"),
        FAMILY(STORE("%clusterid.x")),
        FAMILY("alloca.u64 %d0, 16; st.local.u32 [%d0], 1;"),
        FAMILY("an.instruction.of.the.future %r0;"),
        FAMILY(TEXTURE_READ),
    };
    for (size_t i = 0; i < COUNT_OF(need_hardware); i++) {
        const char *dump = after("executors", need_hardware[i]);
        if (!is_noted(dump, "child", "real") || is_noted(dump, "child", "twin"))
            FAIL("a worker would run %s", need_hardware[i]);
    }
    const char *dump = after("executors", FAMILY("bar.sync 0;" STORE("%ctaid.x")));
    EXPECT(is_noted(dump, "child", "twin") && !is_noted(dump, "child", "real"));
    dump = dump_with(FAMILY(TEXTURE_READ),
                     (LowerOptions){.dump_after = "executors", .constant_textures = true});
    EXPECT(is_noted(dump, "child", "twin"));
}

static bool does_child_listen(const char *body) {
    const char *program = arena_format(
        arena, ".visible .entry child(.param .align 8 .b8 flags[16]) { %s %s ret; } %s", REGISTERS,
        body, KERNEL("parent", LAUNCH("child")));
    return is_noted(after("facts", program), "child", "listens");
}

#define POLL_FIRST_FLAG                                                                            \
    "ld.param.u64 %d0, [flags];"                                                                   \
    "again: atom.global.add.u32 %r0, [%d0], 0; setp.eq.u32 %p, %r0, 0; @%p bra again;"

static void test_a_listener_never_writes_what_it_polls(void) {
    EXPECT(does_child_listen(POLL));
    EXPECT(!does_child_listen(POLL STORE("0")));
    EXPECT(!does_child_listen("ld.param.u64 %d0, [flags]; again: ld.volatile.u64 %d0, [%d0];"
                              "setp.ne.u64 %p, %d0, 0; @%p bra again;"));
    EXPECT(does_child_listen(POLL_FIRST_FLAG "atom.global.add.u32 %r1, [%d0], 0;"));
    EXPECT(does_child_listen(POLL_FIRST_FLAG "ld.param.u64 %d1, [flags+8]; st.u32 [%d1], 1;"));
    EXPECT(!does_child_listen(POLL_FIRST_FLAG "atom.global.and.b32 %r1, [%d0], 0;"));
    EXPECT(!does_child_listen(POLL_FIRST_FLAG "add.u64 %d1, %d0, 4; st.u32 [%d1], 1;"));
}

#define SPIN_ON(atomic)                                                                            \
    after("facts", FAMILY("again: " atomic "setp.ne.u32 %p, %r0, 0; @%p bra again;" STORE("0")))

static void test_a_lock_is_no_meeting(void) {
    EXPECT(!is_noted(SPIN_ON("atom.global.cas.b32 %r0, [word], 0, 1;"), "child", "meets"));
    EXPECT(!is_noted(SPIN_ON("atom.global.exch.b32 %r0, [word], 1;"), "child", "meets"));
    EXPECT(is_noted(SPIN_ON("atom.global.cas.b32 %r0, [word], 0, 0;"), "child", "meets"));
    EXPECT(is_noted(SPIN_ON("atom.global.cas.b32 %r0, [word], 4, 0;"), "child", "meets"));
    EXPECT(is_noted(SPIN_ON("atom.global.exch.b32 %r0, [word], 0;"), "child", "meets"));
}

#define SIBLINGS(wide, narrow)                                                                     \
    after("executors", KERNEL("wide", wide) KERNEL("narrow", narrow)                               \
                           KERNEL("parent", LAUNCH_IN("wide", "4", "64", "0") LAUNCH("narrow")))
#define GRANDCHILDREN(wide, narrow)                                                                \
    after("executors", KERNEL("wide", wide) KERNEL("narrow", narrow)                               \
                           KERNEL("child", LAUNCH_IN("wide", "4", "64", "0") LAUNCH("narrow"))     \
                               KERNEL("parent", LAUNCH("child")))
#define LOCK                                                                                       \
    "again: atom.global.cas.b32 %r0, [word], 0, 1; setp.ne.u32 %p, %r0, 0; @%p bra again;" STORE(  \
        "0")
#define LOOP_BY_DATA ".reg .pred %q;" LOOP_UP_TO("ld.global.u32 %r1, [word];")

static void test_pollers_are_kept_from_the_other_executor(void) {
    EXPECT(is_noted(SIBLINGS("", POLL), "narrow", "twin"));
    EXPECT(is_noted(SIBLINGS("bar.sync 1, 32;", POLL), "narrow", "real"));
    EXPECT(is_noted(SIBLINGS("bar.sync 1, 32;", LOCK), "narrow", "twin"));
    EXPECT(is_noted(SIBLINGS(POLL STORE("0"), POLL), "narrow", "real"));
    EXPECT(is_noted(SIBLINGS(POLL STORE("0"), POLL), "wide", "real"));
    EXPECT(is_noted(SIBLINGS(POLL STORE("0"), ""), "narrow", "twin"));
    EXPECT(is_noted(SIBLINGS(POLL STORE("0"), ""), "wide", "batches"));
    EXPECT(is_noted(SIBLINGS(POLL, ""), "narrow", "real"));
    EXPECT(is_noted(GRANDCHILDREN(POLL, ""), "narrow", "twin"));
    EXPECT(is_noted(GRANDCHILDREN(POLL, ""), "wide", "yields"));
    EXPECT(!is_noted(GRANDCHILDREN(POLL, ""), "wide", "real-if-wide"));
    EXPECT(!is_noted(GRANDCHILDREN("", POLL), "narrow", "yields"));
    EXPECT(is_noted(GRANDCHILDREN("bar.sync 1, 32;", POLL), "narrow", "yields"));
    EXPECT(is_noted(GRANDCHILDREN("bar.sync 1, 32;" POLL, ""), "child", "twin"));
    EXPECT(is_noted(GRANDCHILDREN(POLL, "bar.sync 1, 32;" POLL), "wide", "yields"));
    EXPECT(is_noted(SIBLINGS(LOCK, ""), "wide", "real-if-wide"));
    EXPECT(is_noted(SIBLINGS(LOCK, POLL), "narrow", "real"));
    EXPECT(!is_noted(GRANDCHILDREN(LOCK, ""), "wide", "real-if-wide"));
    EXPECT(is_noted(SIBLINGS(LOOP_BY_DATA, ""), "wide", "real-if-slow"));
    EXPECT(!is_noted(SIBLINGS(LOOP_BY_DATA, POLL), "wide", "real-if-slow"));
}

static const char *holding(int registers) {
    Text body = {.arena = arena};
    text_format(&body, ".reg .b32 %%held<%d>;", registers);
    for (int i = 0; i < registers; i++)
        text_format(&body, "ld.global.u32 %%held%d, [word+%d];", i, 4 * i);
    for (int i = 0; i < registers; i++) text_format(&body, "st.global.u32 [word], %%held%d;", i);
    return text_string(&body);
}

static bool is_real_child(const char *functions, const char *body) {
    const char *program = arena_format(arena, "%s .visible .entry child() { %s ret; } %s",
                                       functions, body, KERNEL("parent", LAUNCH("child")));
    const char *dump = after("executors", program);
    EXPECT(is_noted(dump, "child", "real") != is_noted(dump, "child", "twin"));
    return is_noted(dump, "child", "real");
}

static void test_heavy_leaves_are_real(void) {
    for (int registers = 20; registers <= 100; registers += 80) {
        const char *callee = arena_format(arena, ".func callee() { %s ret; }", holding(registers));
        bool is_heavy = registers > 64;
        EXPECT(is_real_child("", holding(registers)) == is_heavy);
        EXPECT(is_real_child(callee, "call callee;") == is_heavy);
        EXPECT(is_real_child(callee, ".reg .b64 %to; mov.u64 %to, callee;"
                                     "form: .callprototype _ (); call %to, (), form;") == is_heavy);
    }
}

static bool is_even_by_argument(int registers) {
    const char *program = arena_format(
        arena, ".visible .entry child(.param .u32 count) { %s %s %s ret; } %s", REGISTERS,
        holding(registers), ".reg .pred %q;" LOOP_UP_TO("ld.param.u32 %r1, [count];"),
        KERNEL("parent", LAUNCH_IN("child", "4", "64", "0")));
    return is_noted(after("facts", program), "child", "even");
}

static void test_only_light_loops_may_count_by_arguments(void) {
    EXPECT(is_even_by_argument(4));
    EXPECT(!is_even_by_argument(30));
}

static bool has_light_worker(const char *launch_of_driver) {
    const char *program = arena_format(
        arena, "%s .visible .entry driver() { %s %s ret; } .visible .entry parent() { %s ret; }",
        KERNEL("leaf", ""), holding(40), LAUNCH_IN("leaf", "4", "64", "0"), launch_of_driver);
    return entry_has(after("workers", program), "parent$worker", ".maxnreg 32");
}

static bool has_worker_of(const char *limit, int held, const char *loop, const char *blocks) {
    const char *program = arena_format(
        arena,
        ".visible .entry leaf() { %s again: %s %s ret; } .visible .entry parent() { %s ret; }",
        REGISTERS, holding(held), loop, blocks);
    return entry_has(after("workers", program), "parent$worker", limit);
}

static void test_wide_loops_have_registers_to_spare(void) {
    const char *loop = "add.u32 %r0, %r0, 1; setp.lt.u32 %p, %r0, 9; @%p bra again;";
    const char *wide = LAUNCH_IN("leaf", "4", "64", "0");
    EXPECT(has_worker_of(".maxnreg 48", 24, loop, wide));
    EXPECT(has_worker_of(".maxnreg 32", 16, loop, wide));
    EXPECT(has_worker_of(".maxnreg 32", 24, "", wide));
    EXPECT(has_worker_of(".maxnreg 32", 24, loop, LAUNCH_IN("leaf", "1", "64", "0")));
}

static void test_lone_threads_leave_wide_grids_their_warps(void) {
    EXPECT(has_light_worker(LAUNCH_IN("driver", "1", "1", "0")));
    EXPECT(!has_light_worker(LAUNCH_IN("driver", "1", "2", "0")));
}

static bool is_timed(const char *program) {
    return is_noted(after("executors", program), "child", "real-if-slow");
}

#define COUNTED_LOOP                                                                               \
    "mov.u32 %r0, 0; again: add.u32 %r0, %r0, 1; setp.lt.u32 %p, %r0, 99; @%p bra again;"

static void test_leaves_that_may_lag_are_timed(void) {
    EXPECT(is_timed(FAMILY(COUNTED_LOOP "bar.sync 0;")));
    EXPECT(!is_timed(FAMILY("bar.sync 0;")));
    EXPECT(!is_timed(FAMILY(STORE("%ctaid.x"))));
    EXPECT(!is_timed(KERNEL("leaf", "") FAMILY(COUNTED_LOOP "bar.sync 0;" LAUNCH("leaf"))));
    // NVIDIA's runtime would corrupt this argument.
    EXPECT(!is_timed(".visible .entry child(.param .align 32 .b8 wide[32]) {"
                     ".reg .b32 %r<3>; .reg .pred %p;" COUNTED_LOOP
                     "bar.sync 0; ret; }" KERNEL("parent", LAUNCH_IN("child", "4", "64", "0"))));
}

#define FROM_BLOCK_0                                                                               \
    "mov.u32 %r0, %ctaid.x; setp.ne.u32 %p, %r0, 0; @%p bra past;" LAUNCH("leaf") "past:"

static void test_defer(void) {
    EXPECT(is_noted(after("defer", KERNEL("leaf", "") FAMILY(FROM_BLOCK_0)), "child", "defers"));
    EXPECT(!is_noted(after("defer", KERNEL("leaf", "") FAMILY(LAUNCH("leaf"))), "child", "defers"));
    EXPECT(!is_noted(after("defer", KERNEL("leaf", POLL) FAMILY(FROM_BLOCK_0)), "child", "defers"));
#define WATCHER KERNEL("leaf", "ld.volatile.global.u32 %r0, [word]; st.global.u32 [word], %r0;")
    EXPECT(is_noted(after("defer", WATCHER FAMILY(FROM_BLOCK_0)), "child", "defers"));
    EXPECT(!is_noted(after("defer", WATCHER FAMILY(FROM_BLOCK_0 LAUNCH_IN("leaf", "1", "32", "4"))),
                     "child", "defers"));
}

static bool is_detached(const char *body) {
    const char *program = arena_format(arena, "%s%s", KERNEL("leaf", ""), body);
    return is_noted(after("defer", program), "child", "detached");
}

static void test_only_tails_leave_a_kernel_detached(void) {
    EXPECT(is_detached(FAMILY(TAIL("leaf"))) && is_detached(FAMILY(FROM_BLOCK_0)));
    EXPECT(!is_detached(FAMILY(TAIL("leaf") LAUNCH("leaf"))));
    EXPECT(!is_detached(FAMILY(TAIL("leaf") LAUNCH_IN("leaf", "1", "32", "4"))));
    EXPECT(!is_detached(FAMILY(TAIL("leaf") POLL)));
}

static void test_barriers(void) {
    const char *early_return =
        FAMILY("mov.u32 %r0, %tid.x; setp.eq.u32 %p, %r0, 0; @%p ret; bar.sync 0;");
    EXPECT(is_noted(after("barriers", FAMILY("bar.sync 0;")), "child", "plain-barriers"));
    EXPECT(!is_noted(after("barriers", early_return), "child", "plain-barriers"));
}

static void test_constant_temporaries(void) {
#define BLOCK_FROM(name)                                                                           \
    ".weak .global .align 4 .u32 " name " = 64;" KERNEL("child", "bar.sync 0;")                    \
        KERNEL("parent", "ld.global.u32 %r0, [" name "];" LAUNCH_IN("child", "4", "%r0", "0"))
    EXPECT(is_noted(after("barriers", BLOCK_FROM("_Z1fv$24")), "child", "plain-barriers"));
    EXPECT(!is_noted(after("barriers", BLOCK_FROM("_ZZ1fvE5block")), "child", "plain-barriers"));
}

static void test_bypass(void) {
#define LEAF_PARENT(launches) KERNEL("leaf", "") KERNEL("parent", launches)
#define LARGE LAUNCH_IN("leaf", "9", "64", "0")
#define FROM_THREAD_0 "mov.u32 %r0, %tid.x; setp.ne.u32 %p, %r0, 0; @%p ret;"
    const char *one_thread = after("bypass", LEAF_PARENT(FROM_THREAD_0 LARGE));
    EXPECT(is_noted(one_thread, "parent", "bypasses") &&
           !is_noted(one_thread, "parent", "if lone"));
    EXPECT(is_noted(after("bypass", LEAF_PARENT(LARGE)), "parent", "bypasses if lone"));
    const char *small = after("bypass", LEAF_PARENT(LAUNCH_IN("leaf", "8", "64", "0")));
    EXPECT(!is_noted(small, "parent", "bypasses"));
    const char *tail = after("bypass", LEAF_PARENT(LAUNCH_IN("leaf", "9", "64", "3")));
    EXPECT(!is_noted(tail, "parent", "bypasses"));
    EXPECT(!is_noted(after("bypass", LEAF_PARENT(LARGE WAIT)), "parent", "bypasses"));
}

#define PARENT_OF_TWO(name, body)                                                                  \
    ".visible .entry " name "(.param .u32 first, .param .u32 second) {" REGISTERS body " ret; }\n"
#define REPEAT(body) "again: " body "sub.u32 %r0, %r0, 1; setp.ne.u32 %p, %r0, 0; @%p bra again;"
#define IF_WORD(body)                                                                              \
    ".reg .pred %q; ld.global.u32 %r1, [word]; setp.eq.u32 %q, %r1, 0; @%q bra past;" body "past:"
#define EITHER(first, second) IF_WORD(first "ret;") second
#define LOOP(reg, from, label)                                                                     \
    "mov.u32 " reg ", " from "; { .reg .pred %more;" label                                         \
    ":" LAUNCH("leaf") "sub.u32 " reg ", " reg ", 1;"                                              \
                       "setp.ne.u32 %more, " reg ", 0; @%more bra " label "; }"
// The same as LOOP if `test` is eq.
#define EXITING_LOOP(reg, from, test)                                                              \
    "mov.u32 " reg ", " from                                                                       \
    "; { .reg .pred %ends; top:" LAUNCH("leaf") "sub.u32 " reg ", " reg ", 1;"                     \
                                                "setp." test ".u32 %ends, " reg                    \
                                                ", 0; @%ends bra out; bra top; out: }"
#define LEAVES(body) KERNEL("leaf", "") PARENT_OF_TWO("parent", body)
#define SECOND "ld.param.u32 %r0, [second];"
#define WORD "ld.global.u32 %r0, [word];"

static void test_steady_trees(void) {
    static const struct {
        const char *program, *fact;
    } rows[] = {
        {LEAVES(SECOND REPEAT(LAUNCH("leaf"))), "steady by 4"},
        {LEAVES(SECOND REPEAT(IF_WORD(STORE("%r1") "mov.u32 %r0, 1;") LAUNCH("leaf"))), NULL},
        {LEAVES(SECOND REPEAT(IF_WORD("st.global.u32 [word], %r1;") LAUNCH("leaf"))),
         "steady by 4"},
        {LEAVES(SECOND REPEAT(IF_WORD("trap;") LAUNCH("leaf"))), "steady by 4"},
        {LEAVES(SECOND REPEAT(IF_WORD("ret;") LAUNCH("leaf"))), NULL},
        {LEAVES(SECOND REPEAT(IF_WORD(LAUNCH("leaf")))), NULL},
        {LEAVES(WORD REPEAT(LAUNCH("leaf"))), NULL},
        {LEAVES(SECOND EITHER(LOOP("%r2", "%r0", "one"), LOOP("%r3", "%r0", "other"))),
         "steady by 4"},
        {LEAVES(SECOND EITHER(LOOP("%r2", "%r0", "one"), LOOP("%r3", "5", "other"))), NULL},
        {LEAVES(SECOND EITHER(LOOP("%r2", "%r0", "one"), EXITING_LOOP("%r3", "%r0", "eq"))),
         "steady by 4"},
        {LEAVES(SECOND EITHER(LOOP("%r2", "%r0", "one"), EXITING_LOOP("%r3", "%r0", "ne"))), NULL},
        {LEAVES(SECOND EITHER(LOOP("%r2", "%r0", "one"), EXITING_LOOP("%r3", "5", "eq"))), NULL},
        {LEAVES(SECOND "ld.param.u32 %r2, [first];" EITHER(LOOP("%r2", "%r2", "one"),
                                                           LOOP("%r0", "%r0", "other"))),
         NULL},
        {LEAVES(FROM_THREAD_0 EITHER(LAUNCH("leaf"), LAUNCH("leaf"))), "steady"},
        {LEAVES(FROM_THREAD_0 EITHER(LAUNCH("leaf"), LAUNCH("leaf") LAUNCH("leaf"))), NULL},
        {LEAVES("again:" IF_WORD(LAUNCH("leaf") "bra again;") LAUNCH("leaf")), NULL},
        {LEAVES("mov.u32 %r0, %ntid.x;" REPEAT(LAUNCH("leaf"))), "steady"},
        {LEAVES("mov.u32 %r0, %clock;" REPEAT(LAUNCH("leaf"))), NULL},
        {LEAVES(SECOND REPEAT("ld.global.u32 %r1, [word];" LAUNCH_IN("leaf", "%r1", "32", "0"))),
         "steady by 4"},
        {KERNEL("leaf", "") KERNEL("middle", LAUNCH("leaf"))
             KERNEL("parent", WORD LAUNCH_IN("middle", "%r0", "32", "0")),
         NULL},
        {KERNEL("leaf", "") KERNEL("middle", IF_WORD(LAUNCH("leaf")))
             KERNEL("parent", LAUNCH("middle")),
         NULL},
        {KERNEL("leaf", POLL) KERNEL("middle", LAUNCH("leaf")) KERNEL("parent", LAUNCH("middle")),
         NULL},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *dump = after("bypass", rows[i].program), *line = strstr(dump, "// parent: ");
        bool is_steady = strstr(arena_substring(arena, line, strcspn(line, "\n")), "steady");
        if (rows[i].fact ? !is_noted(dump, "parent", rows[i].fact) : is_steady) FAIL("row %zu", i);
    }
}

static void test_launches_are_bounded_by_the_longest_way(void) {
    const char *either = LEAVES(EITHER(LAUNCH("leaf") LAUNCH("leaf"), LAUNCH("leaf")));
    EXPECT(is_noted(after("bypass", either), "parent", "few launches (2)"));
    const char *both =
        LEAVES(IF_WORD(LAUNCH("leaf") LAUNCH("leaf")) SECOND REPEAT("") LAUNCH("leaf"));
    EXPECT(is_noted(after("bypass", both), "parent", "few launches (3)"));
#define THROUGH(middle, launch)                                                                    \
    after("bypass", KERNEL("leaf", "") KERNEL("middle", middle) KERNEL("parent", launch))
#define SIX_THREADS LAUNCH_IN("middle", "2", "3", "0")
    EXPECT(is_noted(THROUGH(LAUNCH("leaf") LAUNCH("leaf"), SIX_THREADS), "parent",
                    "few launches (13)"));
    EXPECT(
        is_noted(THROUGH(FROM_THREAD_0 LAUNCH("leaf"), SIX_THREADS), "parent", "few launches (3)"));
    const char *unbounded[] = {
        THROUGH(WORD REPEAT(LAUNCH("leaf")), SIX_THREADS),
        THROUGH(LAUNCH("leaf") IF_WORD(LAUNCH("middle")), SIX_THREADS),
        THROUGH(LAUNCH("leaf"), WORD LAUNCH_IN("middle", "%r0", "3", "0")),
        THROUGH(LAUNCH("leaf"), WORD LAUNCH_IN("middle", "2", "%r0", "0")),
    };
    for (size_t i = 0; i < COUNT_OF(unbounded); i++) {
        const char *line = strstr(unbounded[i], "// parent: ");
        EXPECT(!strstr(arena_substring(arena, line, strcspn(line, "\n")), "few launches"));
    }
}

static void test_a_bypassed_leaf_awaits_only_running_blocks(void) {
#define IS_BOUNDED(name, body)                                                                     \
    is_noted(after("bypass", KERNEL(name, body) KERNEL("parent", LAUNCH(name))), "parent",         \
             "few launches (1)")
#define SPIN_LOCK                                                                                  \
    "again: atom.global.exch.b32 %r0, [word], 1; setp.ne.u32 %p, %r0, 0; @%p bra again;"
    EXPECT(IS_BOUNDED("leaf", SPIN_LOCK STORE("0")));
    EXPECT(!IS_BOUNDED("leaf", SPIN_LOCK));
    EXPECT(!IS_BOUNDED("leaf", POLL STORE("0")));
    EXPECT(IS_BOUNDED("_ZN3cub4scanEv", POLL STORE("0")));
    EXPECT(!IS_BOUNDED("_ZN3cub4scanEv", POLL));
    const char *scan =
        KERNEL("_ZN3cub4scanEv", POLL STORE("0")) KERNEL("parent", LAUNCH("_ZN3cub4scanEv"));
    EXPECT(is_noted(after("executors", scan), "_ZN3cub4scanEv", "real"));
}

static void test_retries_of_a_parent(void) {
#define POLLS(body) is_noted(after("facts", LEAVES(body LAUNCH("leaf"))), "parent", "polls")
#define PROBE                                                                                      \
    "mov.u64 %d0, word; again: xor.b64 %d0, %d0, 4; atom.global.cas.b32 %r1, [%d0], 0, %r2;"
#define SWAP "again: atom.global.cas.b32 %r1, [word], %r0, %r2; setp.ne.u32 %p, %r1, %r0;"
    EXPECT(POLLS(PROBE "setp.ne.u32 %p, %r1, 0; @%p bra again;"));
    EXPECT(!POLLS(PROBE "{ .reg .pred %own; setp.ne.u32 %own, %r1, %r2; setp.ne.and.u32 %p, %r1, "
                        "0, %own; } @%p bra again;"));
    EXPECT(!POLLS(SWAP "mov.u32 %r0, %r1; @%p bra again;"));
    EXPECT(POLLS(SWAP "mov.u32 %r0, %r1; @%p bra again; { .reg .pred %none; setp.eq.u32 %none, "
                      "%r1, 0; @%none bra again; }"));
}

static void test_a_search_that_improves_a_bound(void) {
#define OFFERS(skips_if, update)                                                                   \
    POLLS("mov.u32 %r2, 99; again: ld.global.u32 %r0, [word+4]; setp." skips_if                    \
          ".u32 %p, %r0, %r2;"                                                                     \
          "@%p bra past; atom.global.min.u32 %r1, [word], %r0;" update                             \
          "past: setp.gt.u32 %p, %r2, 7; @%p bra again;")
    EXPECT(!OFFERS("ge", "min.u32 %r2, %r0, %r1;"));
    EXPECT(OFFERS("gt", "min.u32 %r2, %r0, %r1;"));
    EXPECT(OFFERS("le", "min.u32 %r2, %r0, %r1;"));
    EXPECT(OFFERS("ge", "max.u32 %r2, %r0, %r1;"));
    EXPECT(OFFERS("ge", "mov.u32 %r2, %r1;"));
    EXPECT(OFFERS("ge", "min.u32 %r2, %r0, %r1; add.u32 %r2, %r2, 1;"));
}

static void test_retries_of_malloc(void) {
#define MALLOC                                                                                     \
    "{ .param .b64 n, r; st.param.b64 [n], 64; call (r), malloc, (n); ld.param.b64 %d0, [r]; }"    \
    "setp.eq.u64 %p, %d0, 0;"
#define RETRIES(body)                                                                              \
    is_noted(after("facts", ".extern .func (.param .b64 r) malloc(.param .b64 n);" LEAVES(         \
                                body LAUNCH("leaf"))),                                             \
             "parent", "polls")
    EXPECT(RETRIES("again:" MALLOC "@%p bra again;"));
    EXPECT(RETRIES(MALLOC "@!%p bra past; again:" MALLOC "@%p bra again; past:"));
    EXPECT(RETRIES("again:" MALLOC "@%p bra again;" IF_WORD("bra again;")));
    EXPECT(!RETRIES("again:" MALLOC "@%p ret;" IF_WORD("bra again;")));
    EXPECT(!RETRIES(MALLOC "@!%p ret; mov.u32 %r0, 0; again:" LAUNCH(
        "leaf") "add.u32 %r0, %r0, 1; setp.lt.u32 %p, %r0, 9; @%p bra again;"));
}

static void test_one_caller(void) {
#define ONE_CALLER(body) is_noted(after("executors", LEAVES(body)), "parent", "one caller")
#define IF_ZERO(body) body "setp.ne.u32 %p, %r0, 0; @%p ret;" LAUNCH("leaf")
#define INDICES "mov.u32 %r1, %tid.x; mov.u32 %r2, %ctaid.x; mov.u32 %r3, %ntid.x;"
    EXPECT(ONE_CALLER(IF_ZERO("mov.u32 %r0, %tid.x;")));
    EXPECT(ONE_CALLER(IF_ZERO(INDICES "or.b32 %r0, %r2, %r1;")));
    EXPECT(ONE_CALLER(IF_ZERO(INDICES "mad.lo.u32 %r0, %r2, %r3, %r1;")));
    EXPECT(!ONE_CALLER(IF_ZERO(INDICES "mad.lo.u32 %r0, %r1, %r3, %r2;")));
    EXPECT(!ONE_CALLER(IF_ZERO(INDICES "and.b32 %r0, %r1, 31;")));
    EXPECT(!ONE_CALLER(IF_ZERO("mov.u32 %r0, %tid.y;")));
    EXPECT(!ONE_CALLER(LAUNCH("leaf") IF_ZERO("mov.u32 %r0, %tid.x;")));
}

static void test_tails_in_company(void) {
#define HAS_COMPANY(body) is_noted(after("bypass", LEAVES(body)), "parent", "tails in company")
    EXPECT(HAS_COMPANY(TAIL("leaf") LAUNCH("leaf")));
    EXPECT(!HAS_COMPANY(TAIL("leaf") "bar.sync 0;" LAUNCH("leaf")));
    EXPECT(HAS_COMPANY(LAUNCH("leaf") IF_WORD("bar.sync 0;") TAIL("leaf")));
    EXPECT(HAS_COMPANY(LAUNCH("leaf") TAIL("leaf") "bar.warp.sync 1;"));
    EXPECT(HAS_COMPANY(EITHER(TAIL("leaf"), TAIL("leaf"))));
    EXPECT(HAS_COMPANY(IF_WORD(TAIL("leaf")) TAIL("leaf")));
    EXPECT(HAS_COMPANY(SECOND REPEAT(TAIL("leaf"))));
    EXPECT(HAS_COMPANY(POLL LAUNCH("leaf") TAIL("leaf")));
}

static void test_warps_meet_before_last_tails(void) {
#define MEETS(body)                                                                                \
    (!HAS_COMPANY(body) &&                                                                         \
     entry_has(after("registers", LEAVES(body)), "parent", "bar.warp.sync -1"))
    EXPECT(MEETS(LAUNCH("leaf") TAIL("leaf")));
    EXPECT(MEETS(LAUNCH("leaf") TAIL("leaf") IF_WORD(TAIL("leaf"))));
    EXPECT(MEETS("bar.sync 0;" EITHER(TAIL("leaf"), LAUNCH("leaf"))));
    EXPECT(!MEETS(LAUNCH("leaf") "bar.sync 0;" TAIL("leaf")));
}

static void test_relaunch(void) {
    const char *program = KERNEL("again", LAUNCH("again"));
    EXPECT(is_noted(after("relaunch", program), "again", "relaunches"));
    EXPECT(is_noted(after("relaunch", KERNEL("leaf", "") FAMILY(LAUNCH_IN("leaf", "1", "64", "0"))),
                    "child", "relaunches"));
    EXPECT(!is_noted(after("relaunch", KERNEL("leaf", "") FAMILY(LAUNCH("leaf"))), "child",
                     "relaunches"));
    LowerOptions off = {.dump_after = "relaunch", .disabled = "batch,inlining"};
    EXPECT(!is_noted(dump_with(program, off), "again", "relaunches"));
#define LEAVING_IF(test)                                                                           \
    after("relaunch",                                                                              \
          KERNEL("again", LAUNCH_AFTER(test "@%p bra out;", "again", "1", "32", "0") "out:"))
    EXPECT(is_noted(LEAVING_IF("setp.eq.u64 %p, %buffer, 0;"), "again", "relaunches"));
    EXPECT(!is_noted(LEAVING_IF("setp.eq.u32 %p, %r0, 0;"), "again", "relaunches"));
}

#define LAUNCH_TASK(kernel) LAUNCH_IN(kernel, "1", "1", "4")
#define FORK(body) KERNEL("fork", body LAUNCH_TASK("fork") LAUNCH_TASK("fork"))

static void test_tasks(void) {
    EXPECT(is_noted(after("executors", FORK("")), "fork", "task"));
    EXPECT(!is_noted(after("executors", FORK("")), "fork", "twin"));
    EXPECT(is_noted(after("executors", FORK(WAIT "bar.sync 0;")), "fork", "task"));
    EXPECT(is_noted(after("executors", FORK(WAIT)), "fork", "twin"));
    const char *others[] = {
        FORK(STORE("%laneid")),
        FORK(POLL),
        FORK("bar.warp.sync 1;"),
        KERNEL("wide", "") FORK(LAUNCH("wide")),
        KERNEL("fork", LAUNCH_IN("fork", "1", "1", "0")),
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        EXPECT(!is_noted(after("executors", others[i]), "fork", "task"));
}

static void test_drivers(void) {
#define DRIVER(stream)                                                                             \
    KERNEL("wide", "")                                                                             \
    KERNEL("driver", LAUNCH_IN("wide", "40", "64", "0") LAUNCH_IN("driver", "1", "32", stream))
    EXPECT(is_noted(after("drivers", DRIVER("3")), "driver", "driven"));
    EXPECT(!is_noted(after("drivers", DRIVER("4")), "driver", "driven"));
#define STARTED(head) DRIVER("3") KERNEL("start", head LAUNCH_IN("driver", "1", "32", "4"))
    EXPECT(is_noted(after("drivers", STARTED("")), "driver", "driven"));
    EXPECT(is_noted(after("drivers", STARTED(FROM_THREAD_0)), "driver", "driven"));
    EXPECT(!is_noted(after("drivers", STARTED(STORE("%tid.x"))), "driver", "driven"));
#define WIDE LAUNCH_IN("leaf", "40", "64", "0")
    EXPECT(!is_noted(after("drivers", LEAF_PARENT(FROM_THREAD_0 WIDE)), "parent", "driven"));
    EXPECT(is_noted(after("drivers", LEAF_PARENT(FROM_THREAD_0 WIDE WIDE)), "parent", "driven"));
    EXPECT(is_noted(after("drivers", LEAF_PARENT(WIDE)), "parent", "driven"));
}

static bool is_bounded(const char *body) {
    const char *program =
        arena_format(arena, ".visible .entry child() { %s %s ret; } %s", REGISTERS, body,
                     KERNEL("parent", LAUNCH_IN("child", "4", "64", "0")));
    return is_noted(after("reach", program), "child", "bounded");
}

static void test_reach(void) {
#define STORE_AT_R0                                                                                \
    "cvt.s64.s32 %d0, %r0; mov.u64 %d1, word; add.s64 %d2, %d1, %d0; st.global.u8 [%d2], 1;"
#define COUNT(test) "add.s32 %r0, %r0, 32; setp." test ".s32 %p, %r0, 99; @%p bra again;"
    EXPECT(is_bounded("mov.u32 %r0, %tid.x;" STORE_AT_R0));
    EXPECT(is_bounded("mov.u32 %r1, %tid.x; shr.s32 %r0, %r1, 31;" STORE_AT_R0));
    EXPECT(!is_bounded("mov.u32 %r1, %tid.x; shl.b32 %r0, %r1, 31;" STORE_AT_R0));
    EXPECT(!is_bounded("ld.global.u32 %r0, [word];" STORE_AT_R0));
    EXPECT(!is_bounded("fence.proxy.alias; mov.u32 %r0, %tid.x;" STORE_AT_R0));
    EXPECT(!is_bounded("mov.u32 %r0, %smid;" STORE_AT_R0));
    EXPECT(is_bounded("mov.u32 %r0, 0; again:" STORE_AT_R0 COUNT("lt")));
    EXPECT(!is_bounded("mov.u32 %r0, 0; again:" STORE_AT_R0 COUNT("ne")));
    EXPECT(!is_bounded("mov.u32 %r0, 0; again:" STORE_AT_R0 COUNT("gt")));
    EXPECT(!is_bounded("mov.u32 %r0, 0; again:" COUNT("lt") STORE_AT_R0));
}

static void test_unknown_names(void) {
    EXPECT_PART(try_lowering(FAMILY(""), (LowerOptions){.dump_after = "flatter"}).error.message,
                "the passes are flatten");
    EXPECT_PART(try_lowering(FAMILY(""), (LowerOptions){.disabled = "batch,speed"}).error.message,
                "no optimisation 'speed'");
}

int main(void) {
    arena = arena_create();
    test_every_opcode_has_a_rule();
    test_facts();
    test_even_loops();
    test_a_loop_with_settled_trips_waits_for_nobody();
    test_a_scan_waits_for_nobody();
    test_a_retry_waits_for_nobody();
    test_graphs();
    test_obstacles();
    test_executors();
    test_a_listener_never_writes_what_it_polls();
    test_a_lock_is_no_meeting();
    test_pollers_are_kept_from_the_other_executor();
    test_heavy_leaves_are_real();
    test_only_light_loops_may_count_by_arguments();
    test_wide_loops_have_registers_to_spare();
    test_lone_threads_leave_wide_grids_their_warps();
    test_leaves_that_may_lag_are_timed();
    test_defer();
    test_only_tails_leave_a_kernel_detached();
    test_barriers();
    test_constant_temporaries();
    test_bypass();
    test_steady_trees();
    test_launches_are_bounded_by_the_longest_way();
    test_a_bypassed_leaf_awaits_only_running_blocks();
    test_retries_of_a_parent();
    test_a_search_that_improves_a_bound();
    test_retries_of_malloc();
    test_one_caller();
    test_tails_in_company();
    test_warps_meet_before_last_tails();
    test_relaunch();
    test_tasks();
    test_drivers();
    test_reach();
    test_unknown_names();
    arena_destroy(arena);
}
