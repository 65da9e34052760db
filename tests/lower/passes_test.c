// What the passes that change code leave behind.
#include "lower/analysis/loops.h"
#include "support.h"

#define WAITER(body) KERNEL("child", "") KERNEL("parent", body LAUNCH("child") WAIT)

static void test_flatten(void) {
    const char *dump =
        after("flatten", FUNCTION("placed", STORE("%tid.x")) FUNCTION("plain", STORE("7"))
                             FAMILY("call placed; call plain;"));
    EXPECT(entry_has(dump, "child$flat", "%tid.x") && !entry_has(dump, "child$flat", "placed"));
    EXPECT(entry_has(dump, "child$flat", "plain"));

    dump = after("facts", FUNCTION("deep", STORE("%tid.x") "setp.eq.u32 %p, %r0, 0; @%p call deep;")
                              FAMILY("call deep;"));
    EXPECT(is_noted(dump, "child", "recurses") && !entry_has(dump, "child$flat", "call deep"));
}

#define MBARRIER ".shared .b64 gate; mbarrier.init.shared.b64 [gate], 32;"

static void test_emulate(void) {
    EXPECT(entry_has(after("flatten", WAITER(MBARRIER)), "parent$flat", "mbarrier.init"));
    EXPECT(!entry_has(after("emulate", WAITER(MBARRIER)), "parent$flat", "mbarrier.init"));
    EXPECT(entry_has(after("emulate", FAMILY(MBARRIER)), "child$flat", "mbarrier.init"));
}

#define CLUSTER_BARRIER(between) "barrier.cluster.arrive;" between "barrier.cluster.wait;"

static void test_lone_blocks_as_clusters(void) {
    const char *program =
        WAITER(CLUSTER_BARRIER("") STORE("%clusterid.y") STORE("%cluster_ctarank"));
    const char *dump = after("emulate", program);
    EXPECT(!entry_has(dump, "parent$flat", "cluster") &&
           entry_has(dump, "parent$flat", "%ctaid.y"));
    EXPECT(entry_has(after("originals", program), "parent", "%cluster_nctarank"));
    EXPECT(!lower_in(arena, WAITER(CLUSTER_BARRIER(STORE("1"))), (LowerOptions){0}).succeeded);
}

static void test_dependent_launches(void) {
    const char *program = WAITER("griddepcontrol.wait; griddepcontrol.launch_dependents;");
    EXPECT(!entry_has(after("emulate", program), "parent$flat", "griddepcontrol"));
    EXPECT(entry_has(after("originals", program), "parent", "griddepcontrol.wait"));
}

#define NEW_STREAM                                                                                 \
    ".local .align 8 .b8 handle[8]; mov.u64 %d0, handle; cvta.local.u64 %d1, %d0;"                 \
    "{ .param .b64 s; .param .b32 f, r; st.param.b64 [s], %d1; st.param.b32 [f], 1;"               \
    "  call (r), __cudaCDP2StreamCreateWithFlags, (s, f); } ld.local.u64 %d2, [%d0];"
#define IN_STREAM LAUNCH_IN("child", "1", "1", "%d2")

static void test_streams(void) {
    const char *once = KERNEL("child", "") KERNEL("parent", NEW_STREAM IN_STREAM);
    const char *twice = KERNEL("child", "") KERNEL("parent", NEW_STREAM IN_STREAM IN_STREAM);
    EXPECT(!entry_has(after("streams", once), "parent$flat", "StreamCreate"));
    EXPECT(entry_has(after("streams", twice), "parent$flat", "StreamCreate"));
}

static void test_copies_of_streams(void) {
#define MAY_BE_TAIL(copying)                                                                       \
    is_noted(after("facts", KERNEL("child", "") KERNEL("parent", NEW_STREAM copying LAUNCH_IN(     \
                                                                     "child", "1", "1", "%d3"))),  \
             "parent", "tails")
    EXPECT(!MAY_BE_TAIL("mov.b64 %d3, %d2;"));
    EXPECT(!MAY_BE_TAIL("setp.eq.s64 %p, %d1, 0; mov.b64 %d3, %d2;"));
    EXPECT(MAY_BE_TAIL("mov.b64 %d3, %d2; @%p mov.b64 %d3, 3;"));
    EXPECT(MAY_BE_TAIL("mov.b64 %d3, %d2; st.global.u64 [word], %d1;"));
}

#define MATRIX "movmatrix.sync.aligned.m8n8.trans.b16 %r1, %r2;"

static int count_meetings(const char *body) {
    const char *program = arena_format(arena, "%s.visible .entry parent() {%s%s ret; }",
                                       FUNCTION("transpose", MATRIX) KERNEL("child", ""),
                                       REGISTERS LAUNCH("child"), body);
    const char *at = entry(after("matrices", program), "parent$flat");
    int count = 0;
    for (; at && (at = strstr(at, "bar.warp.sync")); at++) count++;
    return count;
}

static void test_matrices(void) {
    EXPECT_EQUAL(count_meetings(WAIT MATRIX MATRIX), 1);
    EXPECT_EQUAL(count_meetings(POLL MATRIX), 1);
    EXPECT_EQUAL(count_meetings(WAIT "call transpose;"), 1);
    EXPECT_EQUAL(count_meetings(WAIT "@%p " MATRIX MATRIX), 2);
    EXPECT_EQUAL(count_meetings("top:" MATRIX WAIT "@%p bra top;"), 1);
    EXPECT_EQUAL(count_meetings(MATRIX WAIT), 0);
    EXPECT_EQUAL(count_meetings(WAIT "bar.sync 0; top:" MATRIX "@%p bra top;"), 0);
    EXPECT_EQUAL(count_meetings(WAIT "vote.sync.any.pred %p, %p, -1;" MATRIX), 0);
    EXPECT_EQUAL(count_meetings(WAIT "vote.sync.any.pred %p, %p, 3;" MATRIX), 1);
}

static void test_aliases(void) {
    LowerOptions options = {.dump_after = "aliases", .has_aliases = true};
    const char *fence = "fence.proxy.alias", *dump = dump_with(FAMILY(""), options);
    EXPECT(entry_has(dump, "child$flat", fence) && !entry_has(dump, "parent$flat", fence));
    EXPECT(!entry_has(after("aliases", FAMILY("")), "child$flat", fence));
    const char *waiter = entry(dump_with(WAITER(""), options), "parent$flat");
    EXPECT(strstr(strstr(waiter, BROOD_WAIT_SYMBOL), fence));
}

static void test_twins(void) {
    const char *dump = after("twins", KERNEL("leaf", "") FAMILY(LAUNCH("leaf")));
    EXPECT(entry_has(dump, "child$flat", "__cudaCDP2") &&
           !entry_has(dump, "child$twin", "__cudaCDP2"));
    EXPECT(!entry(dump, "parent$twin"));
}

static int local_stores(const char *dump, const char *name) {
    int count = 0;
    for (const char *at = entry(dump, name); at && (at = strstr(at, "st.local")); at++) count++;
    return count;
}

#define ACROSS_WAIT(name, value)                                                                   \
    KERNEL(name, value LAUNCH("child") WAIT "st.global.u32 [word], %r1;")

static void test_suspension(void) {
    const char *program = KERNEL("child", "") ACROSS_WAIT("keeper", "ld.global.u32 %r1, [word];")
        ACROSS_WAIT("recomputer", "mov.u32 %r1, %tid.x;");
    const char *before = after("twins", program), *dump = after("suspension", program);
    EXPECT_EQUAL(local_stores(before, "keeper$twin"), local_stores(before, "recomputer$twin"));
    EXPECT_EQUAL(local_stores(dump, "keeper$twin"), local_stores(dump, "recomputer$twin") + 1);
    EXPECT(!entry_has(dump, "keeper$twin", BROOD_WAIT_SYMBOL));
    EXPECT(!entry_has(after("suspension", FAMILY("bar.sync 0;")), "child$twin", "bar.sync 0;"));
}

static void test_a_twin_resumes_by_its_loops_headers(void) {
    const char *dump =
        after("suspension", KERNEL("child", "") KERNEL(
                                "parent", "outer:" LAUNCH("child") WAIT
                                "inner: bar.sync 0;" POLL
                                "ld.global.u32 %r1, [word]; setp.eq.u32 %p, %r1, 1; @%p bra inner;"
                                "setp.eq.u32 %p, %r1, 2; @%p bra outer;"));
    Error error;
    PtxModule *module = ptx_parse(arena, "the dump", dump, strlen(dump), &error);
    if (!module) FAIL("%s", error.message);
    const PtxFlow *flow = ptx_flow(arena, ptx_find_function(module, "parent$twin"));
    Loops loops = find_loops(flow);
    EXPECT(loops.count >= 3);
    VEC_EACH (loop, &loops)
        VEC_EACH (block, &flow->blocks)
            VEC_EACH (earlier, &(*block)->predecessors)
                EXPECT(!loop->has[(*block)->index] || *block == loop->header ||
                       loop->has[(*earlier)->index] || !(*earlier)->reachable);
}

static void test_context(void) {
    const char *program = FAMILY(STORE("%ctaid.x") STORE(
        "%nctaid.y") "ld.global.nc.u32 %r1, [word]; st.global.u32 [word], %r1;");
    EXPECT(entry_has(after("suspension", program), "child$twin", "%nctaid.y"));
    const char *dump = after("context", program);
    EXPECT(!entry_has(dump, "child$twin", "%ctaid") && !entry_has(dump, "child$twin", "%nctaid"));
    EXPECT(entry_has(dump, "child$flat", ".nc") && !entry_has(dump, "child$twin", ".nc"));
}

static void test_workers(void) {
    const char *dump = after("workers", FAMILY(STORE("12345")));
    EXPECT(entry_has(dump, "parent$worker", "12345") &&
           !entry_has(dump, "parent$worker", "brood_tell.run"));
}

static void test_a_fill_costs_the_workers_no_occupancy(void) {
    const char *program =
        ".extern .func (.param .b32 r) __cudaCDP2MemsetAsync(.param .b64 p, .param .b32 v,"
        "    .param .b64 n, .param .b64 s);" KERNEL("child", "")
            KERNEL("parent",
                   "{ .param .b64 p, n, s; .param .b32 v, r; ld.global.u64 %d0, [word];"
                   "st.param.b64 [p], %d0; st.param.b32 [v], 0; st.param.b64 [n], %d0;"
                   "st.param.b64 [s], 0; call (r), __cudaCDP2MemsetAsync, (p, v, n, s); }" LAUNCH(
                       "child"));
    EXPECT(entry_has(after("workers", program), "parent$worker", ".maxnreg 32"));
}

static const char *table_in(const char *dump) {
    const char *table = strstr(dump, " brood_entries[");
    EXPECT(table);
    return arena_substring(arena, table, strcspn(table, ";"));
}

#define REAL_WITH_FRAME(bytes)                                                                     \
    FAMILY(".local .align 4 .b8 frame[" #bytes "]; st.local.u32 [frame], 1; bar.sync 1, 32;")

static void test_table(void) {
    const char *dump = after("table", REAL_WITH_FRAME(1024)), *table = table_in(dump);
    EXPECT(strstr(table, "parent$worker") && strstr(table, "parent$root") &&
           strstr(table, "child"));
    EXPECT(!entry_has(dump, "parent$dispatcher", "parent$worker"));
    dump = after("table", REAL_WITH_FRAME(1028)), table = table_in(dump);
    EXPECT(strstr(table, "parent$marker") && !strstr(table, "parent$worker") &&
           !strstr(table, "child"));
    EXPECT(entry_has(dump, "parent$dispatcher", "parent$worker"));
}

static void test_roots(void) {
    const char *dump = after("roots", FAMILY(""));
    EXPECT(!entry_has(dump, "parent$root", "__cudaCDP2") && !entry(dump, "parent$seed") &&
           !entry(dump, "child$root"));
    dump = after("roots", WAITER(""));
    EXPECT(entry(dump, "parent$seed") && !entry(dump, "parent$root"));
}

static void test_real(void) {
    EXPECT(!entry(after("real", FAMILY("")), "parent$dispatcher"));
    const char *dump = after("real", FAMILY("bar.arrive 1, 64;" STORE("%nctaid.x")));
    EXPECT(entry_has(dump, "parent$dispatcher", "LaunchDevice") && entry(dump, "parent$finisher"));
    EXPECT(!entry(dump, "child$grid"));
    dump = after("fold", FAMILY("bar.arrive 1, 64;" STORE("%nctaid.x")));
    EXPECT(entry_has(dump, "child$batch", "bar.arrive") &&
           !entry_has(dump, "child$batch", "%nctaid"));
    dump = after("real", KERNEL("leaf", "") FAMILY("bar.arrive 1, 64;" LAUNCH("leaf")));
    EXPECT(!entry_has(dump, "child$grid", "__cudaCDP2"));
}

#define BOUNDED_CHILD(bounds, body)                                                                \
    ".visible .entry child() " bounds " {" REGISTERS ".shared .u32 tile; st.shared.u32 [tile], 1;" \
    "bar.arrive 1, 32;" body " ret; }\n" KERNEL("parent", LAUNCH("child"))

static void test_real_forms_bound_registers_alone(void) {
    const char *dump = after("real", BOUNDED_CHILD(".maxntid 256 .minnctapersm 2", ""));
    EXPECT(entry_has(dump, "child", ".maxntid 256"));
    EXPECT(entry_has(dump, "child$grid", ".maxnreg 128") &&
           !entry_has(dump, "child$grid", ".maxntid"));
    EXPECT(entry_has(dump, "child$batch", ".maxnreg 128") &&
           !entry_has(dump, "child$batch", ".maxntid"));
    EXPECT(
        entry_has(after("real", BOUNDED_CHILD(".reqntid 384", "")), "child$grid", ".maxnreg 168"));
    dump = after("real", BOUNDED_CHILD(".maxntid 128", ""));
    EXPECT(entry(dump, "child$grid") && !entry_has(dump, "child$grid", ".maxn"));
    EXPECT(!entry(after("real", BOUNDED_CHILD("", "")), "child$grid"));
    EXPECT(
        !entry(after("real", BOUNDED_CHILD(".maxntid 128", "setmaxnreg.dec.sync.aligned.u32 24;")),
               "child$grid"));
}

static void test_originals(void) {
    EXPECT(entry_has(after("originals", FAMILY("")), "parent", "LaunchDeviceV2"));
    const char *dump = after("originals", WAITER(""));
    EXPECT(!entry_has(dump, "parent", BROOD_WAIT_SYMBOL) &&
           entry_has(dump, "parent", "brood_entries"));
}

static void test_fold(void) {
    const char *program =
        FAMILY("mov.u32 %r1, 3; setp.eq.u32 %p, %r1, 3; @%p bra past;" STORE("12345") "past:");
    EXPECT(entry_has(after("originals", program), "parent$worker", "12345"));
    EXPECT(!entry_has(after("fold", program), "parent$worker", "12345"));
}

static void test_cold(void) {
    const char *wide = KERNEL("leaf", "") FAMILY(LAUNCH("leaf"));
    EXPECT(entry_has(after("cold", wide), "parent$worker", "[brood_saved"));
    const char *narrow =
        KERNEL("leaf", "") KERNEL("child", LAUNCH("leaf")) KERNEL("parent", LAUNCH("child"));
    EXPECT(!entry_has(after("cold", narrow), "parent$worker", "brood_saved"));
}

static void test_tidy(void) {
    EXPECT(strstr(after("fold", FAMILY("")), "brood_ask"));
    const char *dump = after("tidy", FAMILY(""));
    EXPECT(!strstr(dump, "brood_ask") && !strstr(dump, "brood_tell") &&
           !strstr(dump, "brood_suspend"));
}

static void test_mirror(void) {
    const char *dump =
        after("mirror", FUNCTION("deep", ".shared .u32 depth; atom.shared.inc.u32 %r0, [depth], 9;"
                                         "setp.lt.u32 %p, %r0, 5; @%p call deep;")
                            FUNCTION("plain", STORE("7")) KERNEL("lone", "call deep; call plain;")
                                FAMILY(""));
    EXPECT(entry_has(dump, "deep", "call deep$mirror"));
    EXPECT(entry_has(dump, "deep$mirror", "call deep") &&
           !entry_has(dump, "deep$mirror", "call deep$mirror"));
    EXPECT(entry_has(dump, "deep", "[deep$shared0]") &&
           entry_has(dump, "deep$mirror", "[deep$shared0]"));
    EXPECT(!strstr(dump, "plain$mirror"));
}

static void test_addresses(void) {
    const char *dump =
        after("addresses",
              FUNCTION("method", "") ".global .u64 table[1] = {method};" KERNEL(
                  "names", "mov.u64 %d0, table;") KERNEL("other", STORE("7"))
                  KERNEL("calls", "ld.global.u64 %d0, [table];"
                                  "form: .callprototype _ (); call %d0, (), form;") FAMILY(""));
    EXPECT(entry_has(dump, "names", ".maxnreg 64"));
    EXPECT(!entry_has(dump, "other", ".maxnreg") && !entry_has(dump, "calls", ".maxnreg"));
}

static int count_gathers(const char *body) {
    const char *program =
        arena_format(arena, ".visible .entry child() { %s %s ret; } %s", REGISTERS, body,
                     KERNEL("parent", LAUNCH_IN("child", "4", "64", "0")));
    const char *worker = entry(after("tidy", program), "parent$worker");
    int count = 0;
    while ((worker = strstr(worker + 1, "brood_await_lanes,"))) count++;
    return count;
}

static void test_collectives_follow_one_where_all_lanes_met(void) {
#define MEET_TWICE "bar.warp.sync -1; bar.warp.sync -1;"
#define LOOP_OF_MEETINGS                                                                           \
    "again:" MEET_TWICE "ld.global.u32 %r0, [word]; setp.ne.u32 %p, %r0, 0; @%p bra again;"
    EXPECT_EQUAL(count_gathers(LOOP_OF_MEETINGS), 1);
    EXPECT_EQUAL(count_gathers(LOOP_OF_MEETINGS MEET_TWICE), 4);
    EXPECT_EQUAL(count_gathers("@%p ret;" LOOP_OF_MEETINGS "bar.sync 0;" MEET_TWICE), 2);
    EXPECT_EQUAL(count_gathers("@%p ret;" LOOP_OF_MEETINGS "barrier.sync 0;" MEET_TWICE), 4);
}

int main(void) {
    arena = arena_create();
    test_flatten();
    test_emulate();
    test_lone_blocks_as_clusters();
    test_dependent_launches();
    test_streams();
    test_copies_of_streams();
    test_matrices();
    test_aliases();
    test_twins();
    test_collectives_follow_one_where_all_lanes_met();
    test_suspension();
    test_a_twin_resumes_by_its_loops_headers();
    test_context();
    test_workers();
    test_a_fill_costs_the_workers_no_occupancy();
    test_table();
    test_roots();
    test_real();
    test_real_forms_bound_registers_alone();
    test_originals();
    test_fold();
    test_cold();
    test_tidy();
    test_mirror();
    test_addresses();
    arena_destroy(arena);
}
