// The parts of broodcc that need no toolkit. The argument is the folder of saved plans.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "driver/legacy/aids.h"
#include "driver/link/targets.h"
#include "driver/plan/architecture.h"
#include "driver/plan/preprocessed.h"

static Arena *arena;
static const char *plans;
static int failures;

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (void)(failures++, printf("line %d: %s\n", __LINE__, #condition)))
#define CHECK_TEXT(actual, expected) check_text(__LINE__, actual, expected)

static void check_text(int line, const char *actual, const char *expected) {
    if (actual && strcmp(actual, expected) == 0) return;
    printf("line %d: wanted '%s', found '%s'\n", line, expected, actual ? actual : "nothing");
    failures++;
}

static Strings split(const char *line) {
    Strings words = {0};
    Error error;
    CHECK(words_read_line(arena, SYNTAX_SHELL, &line, &words, &error));
    return words;
}

static const char *join(Strings words) {
    Text text = {.arena = arena};
    VEC_EACH (word, &words) text_format(&text, "%s%s", word == words.items ? "" : "|", *word);
    return text_string(&text);
}

static void test_words(void) {
    CHECK_TEXT(join(split("a  \"b c\"d '\\\"' \"\" e\\ f\nnext")), "a|b cd|\\\"||e f");
    CHECK_TEXT(join(split("\"x\\\"y\\n\\$z\" $HOME `id` a;b")), "x\"y\\n$z|$HOME|`id`|a;b");
    CHECK_TEXT(join(split("\"two\nlines\" end")), "two\nlines|end");
    setenv("HOME", "/my home", 1);
    CHECK_TEXT(join(split("~ ~/lib \"~/a\" a=~/b ~no-one/c")),
               "/my home|/my home/lib|~/a|a=~/b|~no-one/c");
    const char *open = "gcc \"never closed";
    Error error;
    CHECK(!words_read_line(arena, SYNTAX_SHELL, &open, &(Strings){0}, &error) &&
          strstr(error.message, "quote"));
}

// ---- Plans ----

static Plan saved_plan(const char *name) {
    Text text = {.arena = arena};
    Plan plan = {0};
    Error error;
    CHECK(file_read(arena_format(arena, "%s/%s.txt", plans, name), &text, &error));
    CHECK(plan_read(arena, text_string(&text), &plan, &error));
    return plan;
}

static const char *outline(const Steps *steps) {
    static const char *const names[] = {[STEP_PREPROCESS_HOST] = "host",
                                        [STEP_PREPROCESS_DEVICE] = "device",
                                        [STEP_DEPENDENCIES] = "deps",
                                        [STEP_FRONT_END] = "front",
                                        [STEP_CICC] = "cicc",
                                        [STEP_PTXAS] = "ptxas",
                                        [STEP_FATBINARY] = "fat",
                                        [STEP_COMPILE] = "compile",
                                        [STEP_NVLINK] = "nvlink",
                                        [STEP_LINK_STUB] = "stub",
                                        [STEP_HOST_LINK] = "link",
                                        [STEP_OTHER] = "other"};
    Strings words = {0};
    VEC_EACH (step, steps) VEC_PUSH(arena, &words, names[step->kind]);
    return join(words);
}

static void test_unknown_tools(void) {
    Plan plan;
    CHECK(plan_read(arena,
                    "#$ nvprune a\n#$ cicc b\n#$ tileiras c\n#$ fatbinary --id-suffix=Alt\n"
                    "#$ fatbinary d\n#$ gcc -c -x c++ e\n#$ nvlink f\n#$ fatbinary g\n"
                    "#$ gcc -c -x c++ -DFATBINFILE=h\n#$ nvprune i\n#$ g++ -Wl,--start-group\n",
                    &plan, &(Error){0}));
    CHECK(plan.units.count == 1);
    if (plan.units.count != 1) return;
    CHECK_TEXT(outline(&plan.units.items[0]), "other|cicc|other|other|fat|compile");
    CHECK_TEXT(outline(&plan.device_link), "nvlink|fat|stub");
    CHECK_TEXT(outline(&plan.rest), "other|link");
}

static void test_program_plan(void) {
    Plan plan = saved_plan("cuda13_program");
    CHECK(plan.units.count == 2 && plan.messages.length == 0);
    if (plan.units.count != 2) return;
    const Steps *unit = &plan.units.items[0];
    CHECK_TEXT(outline(unit), "device|device|host|deps|front|cicc|ptxas|cicc|ptxas|fat|compile");
    CHECK_TEXT(outline(&plan.units.items[1]), "host|deps|compile");
    CHECK_TEXT(outline(&plan.device_link), "nvlink|nvlink|fat|stub");
    CHECK_TEXT(outline(&plan.rest), "link");
    CHECK_TEXT(step_input(&unit->items[0]), "pa rent.cu");
    CHECK_TEXT(step_output(steps_find(unit, STEP_DEPENDENCIES)), "my deps.d");
    CHECK_TEXT(steps_find(unit, STEP_CICC)->words.items[0], "/opt/cuda/bin/../nvvm/bin/cicc");
    CHECK(words_contain(&unit->items[0].words, "TEXT=\"a $b\""));
    CHECK(words_contain(&plan.rest.items[0].words, "-rpath=$ORIGIN"));
    CHECK_TEXT(plan_variable(&plan, "_TARGET_DIR_"), "targets/x86_64-linux"); // set twice
}

static void test_other_plans(void) {
    Plan library = saved_plan("cuda12_library");
    CHECK(library.units.count == 1 && library.device_link.count == 0);
    VEC_EACH (unit, &library.units)
        CHECK_TEXT(outline(unit), "host|front|device|cicc|ptxas|fat|compile");
    CHECK_TEXT(outline(&library.rest), "other");

    Plan ptx = saved_plan("cuda13_ptx");
    CHECK(ptx.units.count == 1 && strstr(text_string(&ptx.messages), "nvcc warning"));
    VEC_EACH (unit, &ptx.units) CHECK_TEXT(outline(unit), "device|cicc");

    Error error;
    CHECK(!plan_read(arena, "#$ \n", &ptx, &error));
    CHECK(!plan_read(arena, "#$ gcc \"a.cu", &ptx, &error));
}

// ---- Options ----

static void test_options(void) {
    Options options;
    Error error;
    Strings words =
        split("-Xptxas -v --brood-strict -t4 --threads 2 -arch sm_80 -o=out -lm -time t "
              "-Xcompiler --brood-not-ours a.cu");
    CHECK(options_read(arena, &words, &options, &error) && options.strict);
    CHECK_TEXT(join(options.words),
               "-Xptxas|-v|-arch|sm_80|-o=out|-lm|-time|t|-Xcompiler|--brood-not-ours|a.cu");
    CHECK(!options_find(&options, OPTION_VERBOSE));
    CHECK_TEXT(options_value(&options, OPTION_ARCH), "sm_80");
    CHECK_TEXT(options_value(&options, OPTION_OUTPUT), "out");

    words = split("--brood-strickt");
    CHECK(!options_read(arena, &words, &options, &error) && strstr(error.message, "strickt"));
}

// ---- Preprocessed text ----

#define KERNEL "__attribute__((global)) void k() "
#define DEVICE "__attribute__((device)) "

static void test_sightings(void) {
    static const struct {
        const char *text;
        bool launch, wait;
    } rows[] = {
        {KERNEL "{ if (1) { c<<<1, 1>>>(); } cudaDeviceSynchronize(); }", true, true},
        {KERNEL "{ c << <1, 1>> >(); }", true, false},
        {KERNEL "{} int main() { k<<<1, 1>>>(); cudaDeviceSynchronize(); }", false, false},
        {KERNEL "; void host() { k<<<1, 1>>>(); }", false, false},
        {KERNEL "{ puts(\"<<< cudaDeviceSynchronize }\"); char c = '}'; }", false, false},
        {KERNEL "{ puts(R\"x(\" <<< )\" )x\"); int n = 1'000; }", false, false},
        {KERNEL "{ operator<< <int>(a, b); }", false, false},
        {"template <int N> " KERNEL "{ c<<<N, 1>>>(); }", false, false},
        {DEVICE "void f() { cudaDeviceSynchronize(); }", false, true},
        {DEVICE "__attribute__((host)) void f() { cudaDeviceSynchronize(); }", false, false},
        {DEVICE "int a[] = {1}; void host() { cudaDeviceSynchronize(); }", false, false},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Sightings seen = preprocessed_sightings(rows[i].text);
        if (seen.launch != rows[i].launch || seen.wait != rows[i].wait)
            CHECK_TEXT(rows[i].text, "another verdict");
    }
}

static void test_includes(void) {
    Includes includes = {0};
    preprocessed_includes(arena,
                          "# 0 \"a.cu\"\n# 0 \"<built-in>\" 1\n# 1 \"/usr/x.h\" 1 3 4\n"
                          "# 2 \"a.cu\" 2\n# 1 \"caf\\303\\251 \\\"q\\\".h\" 1\n# 9 \"named.y\"\n",
                          &includes);
    CHECK(includes.files.count == 3);
    if (includes.files.count != 3) return;
    CHECK(includes.files.items[1].is_system && !includes.files.items[2].is_system);
    CHECK_TEXT(includes.files.items[2].path, "caf\303\251 \"q\".h");
}

static void test_aids(void) {
    CHECK(aids_for_errors("ptxas fatal   : Unresolved extern function '__brood_wait'\n") ==
          AID_RELOCATABLE);
    CHECK(aids_for_errors("a.cu(3): error: identifier \"cudaDeviceSynchronize\" is undefined in "
                          "device code\n") == AID_WAIT);
    CHECK(aids_for_errors("a.cu(3): error: expected a \";\"\n  error = cudaThreadExit()\n") == 0);
    CHECK(aids_for_errors("a.cu(3): warning #1444-D: function \"__ballot\" was deprecated\n") == 0);
    CHECK(aids_for_errors("a.cu(3): error: class \"Mine\" has no member \"clockRate\"\n") == 0);
}

// ---- Architectures ----

static Unit unit_for(const char *architectures, const char *options) {
    Unit unit = {0};
    Strings names = split(architectures);
    VEC_EACH (name, &names)
        VEC_PUSH(
            arena, &unit.entries,
            (ContainerEntry){.architecture = *name, .ptx = *name, .ptxas_options = split(options)});
    return unit;
}

// Gives "REAL:FIRST+SECOND" for each target of a link of two units.
static const char *choose(const char *asked, const char *first, const char *second) {
    Steps steps = {0};
    Strings names = split(asked);
    VEC_EACH (name, &names)
        VEC_PUSH(arena, &steps,
                 (Step){.kind = STEP_NVLINK,
                        .words = split(arena_format(arena, "nvlink --arch=%s", *name))});
    Inputs inputs = {0};
    VEC_PUSH(arena, &inputs.ours, unit_for(first, ""));
    VEC_PUSH(arena, &inputs.ours, unit_for(second, ""));
    Targets targets = targets_choose(arena, &steps, &inputs, OLDEST_LOWERED);
    targets_add_implied(arena, &inputs, OLDEST_LOWERED, &targets);
    Strings words = {0};
    VEC_EACH (target, &targets) {
        Text word = {.arena = arena};
        text_format(&word, "%s%s", target->is_ptx_only ? "ptx" : "", target->architecture);
        VEC_EACH (unit, &target->units)
            text_format(&word, "%c%s", unit == target->units.items ? ':' : '+', unit->architecture);
        VEC_PUSH(arena, &words, word.bytes);
    }
    return join(words);
}

static void test_targets(void) {
    CHECK_TEXT(choose("sm_90 sm_86", "80 90", "75"), "86:80+75|90:90+75");
    CHECK_TEXT(choose("sm_75 compute_80", "90", "80 90"), "90:90+90");
    CHECK_TEXT(choose("sm_52 sm_61 sm_80", "52 61", "52"), "70:61+52|80:61+52");
    CHECK_TEXT(choose("sm_90", "90a", "90"), "90a:90a+90");
    CHECK_TEXT(choose("sm_90 sm_90a", "90 90a", "80"), "90:90+80|90a:90a+80");
    CHECK_TEXT(choose("sm_103f sm_120", "100f", "90"), "103f:100f+90|120:90");
    CHECK_TEXT(choose("sm_100", "90a", "100"), "100:100");
    CHECK_TEXT(choose("sm_75", "90a", "100"), "");
    CHECK_TEXT(choose("sm_80 sm_90", "80 90", "90"), "80:80|90:90+90");
    CHECK_TEXT(choose("sm_52", "52", "90"), "90:52+90");
    CHECK_TEXT(choose("sm_80", "80", "86"), "80:80|86:80+86");
    CHECK_TEXT(choose("sm_80", "80 90", "80 86"), "80:80+80|ptx86:80+86|90:90+86");
    CHECK_TEXT(choose("sm_90a", "90 90a", "80"), "90a:90a+80|ptx90:90+80");
    CHECK_TEXT(choose("sm_90", "90", "75 80 90"), "90:90+90");
    CHECK_TEXT(choose("sm_80", "52 80", "61 80"), "80:80+80|70:52+61");

    Target target = {0};
    const char *options[] = {"-v --compile-only -warn-spills -maxrregcount=64",
                             "--maxrregcount 32 -O1"};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        VEC_PUSH(arena, &target.units, (ContainerEntry){.ptxas_options = split(options[i])});
    CHECK_TEXT(join(targets_ptxas_options(arena, &target, target.units.items)),
               "-v|-maxrregcount=32");
}

// ---- Containers ----

static void test_container(void) {
    ContainerEntries written = {0};
    VEC_PUSH(arena, &written,
             (ContainerEntry){CONTAINER_UNIT, "_id", "a.cu", "90a", split("-g -v"), "12345678", 8});
    Text bytes = {.arena = arena};
    container_write(&written, &bytes);
    size_t size = bytes.length;

    // Users' objects hold exactly this, so it must read the same in every release.
    static const char version_1[] = "broodPTX\1\0\0\0\0\0\0\0\220\0\0\0\0\0\0\0"
                                    "\1\0\0\0\0\0\0\0\6\0\0\0\0\0\0\0"
                                    "\3\0\0\0\0\0\0\0_id\0\0\0\0\0"
                                    "\4\0\0\0\0\0\0\0a.cu\0\0\0\0"
                                    "\3\0\0\0\0\0\0\00090a\0\0\0\0\0"
                                    "\10\0\0\0\0\0\0\00012345678\0\0\0\0\0\0\0\0"
                                    "\2\0\0\0\0\0\0\0-g\0\0\0\0\0\0"
                                    "\2\0\0\0\0\0\0\0-v\0\0\0\0\0\0";
    text_append_bytes(&bytes, version_1, sizeof version_1 - 1);
    ContainerEntries read = {0};
    Error error;
    CHECK(container_read(arena, bytes.bytes, bytes.length, &read, &error) && read.count == 2);
    VEC_EACH (entry, &read)
        CHECK_TEXT(arena_format(arena, "%s %s %s %s %s", entry->module_id, entry->source,
                                entry->architecture, entry->ptx, join(entry->ptxas_options)),
                   "_id a.cu 90a 12345678 -g|-v");

    for (size_t cut = 1; cut < size; cut++)
        CHECK(!container_read(arena, bytes.bytes, cut, &read, &error));
    bytes.bytes[8]++;
    CHECK(!container_read(arena, bytes.bytes, size, &read, &error) &&
          strstr(error.message, "newer brood"));
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    plans = argv[1];
    arena = arena_create();
    test_words();
    test_program_plan();
    test_unknown_tools();
    test_other_plans();
    test_options();
    test_sightings();
    test_includes();
    test_aids();
    test_targets();
    test_container();
    arena_destroy(arena);
    return failures != 0;
}
