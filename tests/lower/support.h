// Small programs in PTX, and what they look like after a pass of the lowering.
#pragma once

#include "../base/expect.h"
#include "lower/lower.h"

#define PRELUDE                                                                                    \
    ".version 8.0\n.target sm_90\n.address_size 64\n"                                              \
    ".extern .func (.param .b64 r) __cudaCDP2GetParameterBufferV2(.param .b64 k,"                  \
    "    .param .align 4 .b8 g[12], .param .align 4 .b8 b[12], .param .b32 s);\n"                  \
    ".extern .func (.param .b32 r) __cudaCDP2LaunchDeviceV2(.param .b64 b, .param .b64 s);\n"      \
    ".extern .func (.param .b32 r) __cudaCDP2StreamCreateWithFlags(.param .b64 s, .param .b32 "    \
    "f);\n"                                                                                        \
    ".extern .func (.param .b32 r) " BROOD_WAIT_SYMBOL "();\n"                                     \
    ".global .u32 word;\n"

#define REGISTERS ".reg .b32 %r<4>; .reg .b64 %d<4>; .reg .pred %p;\n"
#define KERNEL(name, body) ".visible .entry " name "() {" REGISTERS body " ret; }\n"
#define FUNCTION(name, body) ".func " name "() {" REGISTERS body " ret; }\n"

#define SHAPE(name, size)                                                                          \
    "st.param.b32 [" name "], " size "; st.param.b32 [" name "+4], 1; st.param.b32 [" name "+8], " \
    "1;"

// `between` comes once it has the buffer.
#define LAUNCH_AFTER(between, kernel, blocks, threads, stream)                                     \
    "{ .reg .b64 %code, %buffer;"                                                                  \
    "  { .param .b64 k, r; .param .align 4 .b8 g[12], b[12]; .param .b32 s;"                       \
    "    mov.u64 %code, " kernel "; st.param.b64 [k], %code;" SHAPE("g", blocks)                   \
        SHAPE("b", threads) "    st.param.b32 [s], 0; call (r), __cudaCDP2GetParameterBufferV2, "  \
                            "(k, g, b, s);"                                                        \
                            "    ld.param.b64 %buffer, [r]; }" between                             \
                            "  { .param .b64 b, s; .param .b32 r; st.param.b64 [b], %buffer; "     \
                            "st.param.b64 [s], " stream ";"                                        \
                            "    call (r), __cudaCDP2LaunchDeviceV2, (b, s); } }\n"
#define LAUNCH_IN(...) LAUNCH_AFTER("", __VA_ARGS__)
#define LAUNCH(kernel) LAUNCH_IN(kernel, "1", "32", "0")
#define TAIL(kernel) LAUNCH_IN(kernel, "1", "32", "3")
#define WAIT "{ .param .b32 r; call (r), " BROOD_WAIT_SYMBOL ", (); }\n"
#define STORE(value) "mov.u32 %r0, " value "; st.global.u32 [word], %r0;"
#define POLL "again: ld.volatile.global.u32 %r0, [word]; setp.eq.u32 %p, %r0, 0; @%p bra again;"

// A child with this body, and a parent that launches it.
#define FAMILY(body) KERNEL("child", body) KERNEL("parent", LAUNCH_IN("child", "4", "64", "0"))

typedef struct Lowering {
    bool succeeded;
    Error error;
    LowerResult result;
    Text dump;
} Lowering;

static Arena *arena;

// The result lies in `own`, and the dump in the tests' arena.
static inline Lowering lower_in(Arena *own, const char *program, LowerOptions options) {
    Lowering lowering = {.dump = {.arena = arena}};
    const char *text = arena_format(arena, "%s%s", PRELUDE, program);
    PtxModule *module = ptx_parse(own, "the test", text, strlen(text), &lowering.error);
    if (!module) FAIL("%s", lowering.error.message);
    options.dump = &lowering.dump;
    lowering.succeeded = lower_program(&module, &options, &lowering.result, &lowering.error);
    return lowering;
}

static inline Lowering try_lowering(const char *program, LowerOptions options) {
    return lower_in(arena, program, options);
}

// Hundreds of these would take gigabytes of one arena.
static inline const char *dump_with(const char *program, LowerOptions options) {
    Arena *own = arena_create();
    Lowering lowering = lower_in(own, program, options);
    arena_destroy(own);
    if (!lowering.succeeded) FAIL("%s", lowering.error.message);
    return text_string(&lowering.dump);
}

static inline const char *after(const char *pass, const char *program) {
    return dump_with(program, (LowerOptions){.dump_after = pass});
}

// Whether the dump's line about the kernel lists this.
static inline bool is_noted(const char *dump, const char *kernel, const char *fact) {
    const char *line = strstr(dump, arena_format(arena, "// %s: ", kernel));
    EXPECT(line);
    return strstr(arena_format(arena, "%.*s,", (int)strcspn(line, "\n"), line),
                  arena_format(arena, ", %s,", fact));
}

// The definition of an entry or a function, or NULL.
static inline const char *entry(const char *dump, const char *name) {
    const char *opening = arena_format(arena, " %s(", name);
    for (const char *at = dump; (at = strstr(at, opening)); at++)
        if (at[strcspn(at, ";{")] == '{')
            return arena_substring(arena, at, strstr(at, "\n}\n") - at);
    return NULL;
}

static inline bool entry_has(const char *dump, const char *name, const char *part) {
    const char *body = entry(dump, name);
    if (!body) FAIL("there is no entry %s", name);
    return strstr(body, part);
}
