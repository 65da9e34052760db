// Assembles lowered PTX and compiles nvcc's link stub around it.
//
// The stub would register the objects' own fat binaries too, for linking just in time on another
// GPU. Those hold the code before lowering, so this never lets the driver see them. nvlink joins
// the lowered code with NVIDIA's device runtime and any foreign units, and the image is registered
// with a list of just those.
#include "driver/link/image.h"

#include <string.h>

#include "base/file.h"
#include "driver/link/embed.h"
#include "driver/link/foreign.h"
#include "driver/link/jit.h"
#include "driver/link/targets.h"
#include "driver/link/toolchain.h"

typedef struct Image {
    Build *build;
    const Steps *steps; // nvcc's own
    const Inputs *inputs;
    const char *stem;       // of intermediate files: beside nvcc's own, so --keep keeps them
    bool is_linked;         // by nvlink
    const char *ptxas_mode; // for code that is
    bool has_table;         // for some target
    Strings code;           // fatbinary's options for the finished machine code
    Strings parts, tables;  // and for the lowered PTX, and its table of entries
    Strings linked_ids;     // of the units that nvlink added to the lowered code
} Image;

static const char *image_file(const Image *image, const char *suffix) {
    return arena_format(image->build->arena, "%s.brood.%s", image->stem, suffix);
}

static void add_part(Image *image, Strings *list, const char *kind, const char *architecture,
                     const char *path) {
    Arena *arena = image->build->arena;
    const char *option =
        arena_format(arena, "--image3=kind=%s,sm=%s,file=%s", kind, architecture, path);
    if (!words_contain(list, option)) VEC_PUSH(arena, list, option);
}

// nvlink lists the units that it took as DEFINE_REGISTER_FUNC(id), and the first `own` are the
// lowered code.
static bool read_linked_ids(Image *image, const char *path, int own) {
    static const char opening[] = "DEFINE_REGISTER_FUNC(";
    Arena *arena = image->build->arena;
    Text text = {.arena = arena};
    if (!file_read(path, &text, &image->build->error)) return false;
    for (const char *at = text_string(&text); (at = strstr(at, opening)); at++) {
        if (own-- > 0) continue;
        const char *start = at + strlen(opening);
        const char *id = arena_substring(arena, start, strcspn(start, ")"));
        if (!words_contain(&image->linked_ids, id)) VEC_PUSH(arena, &image->linked_ids, id);
    }
    return true;
}

static const char *machine_code(const Image *image, const Target *target, bool is_linked) {
    return image_file(image, arena_format(image->build->arena, "%ssm_%s.cubin",
                                          is_linked ? "linked." : "", target->architecture));
}

static const char *table_code(const Image *image, const Target *target) {
    return image_file(image,
                      arena_format(image->build->arena, "table.sm_%s.cubin", target->architecture));
}

static bool link_target(Image *image, const Target *target) {
    Build *build = image->build;
    Arena *arena = build->arena;
    const char *list = image_file(image, "reg.c");
    // nvlink can tell neither what our host objects use nor which kernels brood needs.
    static const char *const pruning[] = {"use-host-info",
                                          "kernels-used=", "variables-used=", NULL};
    Strings options = words_without(arena, &image->inputs->options, pruning);
    Step step = {.kind = STEP_NVLINK};
    VEC_EACH (word, &options) {
        if (strcmp(*word, "-dlto") != 0 || image->inputs->foreign.count > 0)
            VEC_PUSH(arena, &step.words, *word);
    }
    WORDS_ADD(arena, &step.words, arena_format(arena, "--arch=sm_%s", target->architecture),
              "--ignore-host-info", arena_format(arena, "--register-link-binaries=%s", list),
              machine_code(image, target, false));
    if (target->is_implied) WORDS_ADD(arena, &step.words, "--suppress-arch-warning");
    if (target->split.table.length) WORDS_ADD(arena, &step.words, table_code(image, target));
    if (!foreign_files(build, image->inputs, &step.words)) return false;
    WORDS_ADD(arena, &step.words, image->inputs->device_runtime);
    WORDS_ADD(arena, &step.words, "-o", machine_code(image, target, true));
    size_t logged = build->log.length;
    if (!build_run(build, &step)) return false;
    build_drop_lines(build, logged, "has no host code"); // CUDA 13.5 says that of any cubin
    return read_linked_ids(image, list, target->split.table.length ? 2 : 1);
}

// nvlink words the warning, and heeds the options about it. It is silent on members of archives.
static bool warn_of_missing_units(Image *image, const Target *target) {
    Build *build = image->build;
    VEC_EACH (unit, &image->inputs->ours) {
        if (!targets_lacks_unit(target, unit) || unit->object->is_member) continue;
        Step step = {.kind = STEP_NVLINK};
        words_extend(build->arena, &step.words, &image->inputs->options);
        WORDS_ADD(build->arena, &step.words,
                  arena_format(build->arena, "--arch=sm_%s", target->architecture),
                  unit->object->name, "-o", build_scratch_file(build, "empty.cubin"));
        if (!build_run(build, &step)) return false;
    }
    return true;
}

static Step ptxas_step(const Image *image, const Target *target, const char *ptx,
                       const char *cubin) {
    Arena *arena = image->build->arena;
    Step step = {.kind = STEP_PTXAS};
    WORDS_ADD(arena, &step.words, "ptxas", arena_format(arena, "-arch=sm_%s", target->architecture),
              "-m64");
    words_extend(arena, &step.words, &target->lowered.ptxas_options);
    VEC_EACH (option, &image->inputs->options) { // the link's own wishes about warnings
        if (targets_is_for_ptxas_alone(*option) && !words_contain(&step.words, *option))
            VEC_PUSH(arena, &step.words, *option);
    }
    if (image->is_linked) WORDS_ADD(arena, &step.words, image->ptxas_mode);
    else if (options_find(&image->build->options, OPTION_RESOURCE_USAGE))
        WORDS_ADD(arena, &step.words, "-v"); // otherwise nvlink reports
    WORDS_ADD(arena, &step.words, ptx, "-o", cubin);
    return step;
}

// Writes the target's PTX, and adds the steps that assemble it.
static bool prepare_target(Image *image, const Target *target, Steps *steps) {
    Build *build = image->build;
    Arena *arena = build->arena;
    const ContainerEntry *lowered = &target->lowered;
    const Text *code = &target->split.code, *table = &target->split.table;
    const char *ptx =
        image_file(image, arena_format(arena, "compute_%s.ptx", lowered->architecture));
    if (!file_write(ptx, table->length ? code->bytes : lowered->ptx,
                    table->length ? code->length : lowered->ptx_length, &build->error))
        return false;
    if (build->options.device != DEVICE_GPU) return true;
    VEC_PUSH(arena, steps, ptxas_step(image, target, ptx, machine_code(image, target, false)));
    add_part(image, &image->parts, "ptx", lowered->architecture, ptx);
    if (!target->is_ptx_only) // which is assembled all the same, to see that the driver can
        add_part(image, &image->code, "elf", target->architecture,
                 machine_code(image, target, image->is_linked));
    if (!image->has_table) return true;

    // The driver picks from each fat binary apart, so both need the same architectures.
    ptx = image_file(image, arena_format(arena, "table_%s.ptx", lowered->architecture));
    if (table->length)
        VEC_PUSH(arena, steps, ptxas_step(image, target, ptx, table_code(image, target)));
    else table = &target->split.blank;
    add_part(image, &image->tables, "ptx", lowered->architecture, ptx);
    return file_write(ptx, table->bytes, table->length, &build->error);
}

static bool assemble(Image *image, const Targets *targets) {
    Steps steps = {0};
    VEC_EACH (target, targets) {
        if (!warn_of_missing_units(image, target)) return false;
        if (target->lowered.ptx && !prepare_target(image, target, &steps)) return false;
    }
    if (!build_run_together(image->build, &steps)) return false;
    VEC_EACH (target, targets) {
        if (image->is_linked && !link_target(image, target)) return false;
    }
    return true;
}

// Whether an option of nvcc's own fatbinary step is about its files, and not the user's wish.
static bool describes_contents(const char *option) {
    return starts_with(option, "--image") || starts_with(option, "--cmdline=") ||
           starts_with(option, "--cicc-cmdline=") || starts_with(option, "--create=") ||
           starts_with(option, "--embedded-fatbin=") || strcmp(option, "-link") == 0 ||
           strcmp(option, "-g") == 0;
}

// Starts a fatbinary command that records how the driver is to treat the PTX.
static Step fatbinary_step(Image *image, const Target *target) {
    Arena *arena = image->build->arena;
    Step step = {.kind = STEP_FATBINARY};
    VEC_EACH (word, &steps_find(image->steps, STEP_FATBINARY)->words) {
        if (!describes_contents(*word)) VEC_PUSH(arena, &step.words, *word);
    }
    const Strings *options = &target->lowered.ptxas_options;
    Text line = {.arena = arena};
    if (image->is_linked) text_format(&line, "%s ", image->ptxas_mode);
    VEC_EACH (option, options) {
        if (!targets_is_for_ptxas_alone(*option)) text_format(&line, "%s ", *option);
    }
    if (line.length) WORDS_ADD(arena, &step.words, arena_format(arena, "--cmdline=%s", line.bytes));
    if (words_contain(options, "-g")) WORDS_ADD(arena, &step.words, "-g");
    return step;
}

// The same with the image's code, and lacking only its output.
static Step whole_fatbinary_step(Image *image, const Target *target) {
    Arena *arena = image->build->arena;
    Step step = fatbinary_step(image, target);
    words_extend(arena, &step.words, &image->code);
    if (image->is_linked) WORDS_ADD(arena, &step.words, "-link");
    else words_extend(arena, &step.words, &image->parts);
    return step;
}

// Defines `__brood_NAME`, a fat binary with this PTX.
static bool write_part(Image *image, const Target *target, const Strings *ptx, const char *name,
                       Text *source) {
    Build *build = image->build;
    const char *path = image_file(image, arena_format(build->arena, "%s.fatbin", name));
    Step step = fatbinary_step(image, target);
    words_extend(build->arena, &step.words, ptx);
    WORDS_ADD(build->arena, &step.words, "--device-c",
              arena_format(build->arena, "--create=%s", path));
    Text fat_binary = {.arena = build->arena};
    return build_run(build, &step) && file_read(path, &fat_binary, &build->error) &&
           embed_bytes(build, source, arena_format(build->arena, "__brood_%s", name), ".rodata",
                       &fat_binary);
}

// Defines the list of fat binaries that the driver links when no machine code suits its GPU.
static bool write_linked_parts(Image *image, const Target *target, Text *source) {
    if (!write_part(image, target, &image->parts, "lowered", source)) return false;
    if (image->has_table && !write_part(image, target, &image->tables, "table", source))
        return false;
    text_format(source, "static const void *__brood_parts[%zu];\n", image->linked_ids.count + 3);
    text_append(source, "static void __brood_list_parts(void) {\n"
                        "    const void **part = __brood_parts;\n"
                        "    *part++ = __brood_lowered;\n");
    if (image->has_table) text_append(source, "    *part++ = __brood_table;\n");
    VEC_EACH (id, &image->linked_ids)
        text_format(source, "    *part++ = __fatbinwrap%s.data;\n", *id);
    text_append(source, "}\n#define __cudaPrelinkedFatbins __brood_parts\n");
    return true;
}

static bool write_fat_binary(Image *image, const Target *target, Text *source) {
    Build *build = image->build;
    const char *path = image_file(image, "fatbin.c");
    Step step = whole_fatbinary_step(image, target);
    WORDS_ADD(build->arena, &step.words, arena_format(build->arena, "--embedded-fatbin=%s", path));
    if (image->is_linked && !write_linked_parts(image, target, source)) return false;
    if (!build_run(build, &step) || !file_read(path, source, &build->error)) return false;
    text_append(source, "\n#undef __cudaPrelinkedFatbins\n");
    return true;
}

static bool write_container(Image *image, const Targets *targets, Text *source) {
    Arena *arena = image->build->arena;
    ContainerEntries entries = {0};
    Map seen = {0}; // real architectures may share a virtual one
    VEC_EACH (target, targets) {
        for (size_t i = 0; i <= target->units.count; i++) {
            const ContainerEntry *entry =
                i < target->units.count ? &target->units.items[i] : &target->lowered;
            if (!entry->ptx || map_get_pointer(&seen, entry->ptx)) continue;
            map_put_pointer(arena, &seen, entry->ptx, image);
            VEC_PUSH(arena, &entries, *entry);
        }
    }
    return embed_container(image->build, source, &entries);
}

// The stub runs __NV_EXTRA_FINALIZATION once the image is registered and its removal is scheduled.
static bool write_attachment(Image *image, const Text *manifest, Text *source) {
    if (image->is_linked)
        text_append(source, "#undef __NV_EXTRA_INITIALIZATION\n"
                            "#define __NV_EXTRA_INITIALIZATION __brood_list_parts();\n");
    if (!manifest) return true;
    text_append(source, "extern \"C\" void brood_host_attach(void **, const void *);\n"

                        "#undef __NV_EXTRA_FINALIZATION\n"
                        "#define __NV_EXTRA_FINALIZATION \\\n"
                        "    brood_host_attach(__cudaFatCubinHandle, __brood_manifest);\n");
    return embed_bytes(image->build, source, "__brood_manifest", ".rodata", manifest);
}

static Text list_units(const Image *image) {
    Arena *arena = image->build->arena;
    Strings ids = {0};
    words_extend(arena, &ids, &image->linked_ids);
    VEC_EACH (unit, &image->inputs->ours) VEC_PUSH(arena, &ids, unit->module_id);
    VEC_EACH (unit, &image->inputs->foreign) {
        if (!words_contain(&ids, unit->module_id)) VEC_PUSH(arena, &ids, unit->module_id);
    }
    Text text = {.arena = arena};
    text_format(&text, "#define NUM_PRELINKED_OBJECTS %zu\n", ids.count);
    VEC_EACH (id, &ids) text_format(&text, "DEFINE_REGISTER_FUNC(%s)\n", *id);
    return text;
}

// Writes one of the two files that the stub includes, and points `*stub` at it.
static bool supply(Image *image, Step *stub, const char *macro, const char *suffix,
                   const Text *text) {
    Arena *arena = image->build->arena;
    const char *path = image_file(image, suffix);
    *stub = step_replace(arena, stub, macro, arena_format(arena, "%s\"%s\"", macro, path));
    return file_write(path, text->bytes, text->length, &image->build->error);
}

// Each image has its own copy of brood's runtime and of NVIDIA's device runtime, so none of their
// symbols may stay global. The host link then needs no library for them, and two images do not
// clash.
static bool join_runtimes(const Image *image, const Step *stub, const char *output) {
    Build *build = image->build;
    Arena *arena = build->arena;
    const char *own = NULL;
    if (!toolchain_host_runtime(build, stub, &own)) return false;
    Strings runtimes = {0};
    Strings localize = {0};
    WORDS_ADD(arena, &runtimes, own);
    if (image->is_linked && image->inputs->device_runtime) {
        const char *copy = build_scratch_file(build, "device_runtime.a");
        Strings hide = {0};
        WORDS_ADD(arena, &hide, HIDE_FROM_DEVICE_LINKS);
        if (!toolchain_edit(build, stub, &hide, image->inputs->device_runtime, copy)) return false;
        WORDS_ADD(arena, &runtimes, copy);
    }
    VEC_EACH (runtime, &runtimes) {
        Objects members = {0};
        if (!objects_open(arena, *runtime, &members, &build->error)) return false;
        VEC_EACH (member, &members) object_localize(arena, member, &localize);
    }
    WORDS_ADD(arena, &localize, "--wildcard", "-L",
              "__cudaRegisterLinkedBinary*cuda_device_runtime*");
    return toolchain_join(build, stub, step_output(stub), &runtimes, &localize, output);
}

static bool write_object(Image *image, const Targets *targets, const Text *manifest) {
    Build *build = image->build;
    Arena *arena = build->arena;
    Step stub = step_replace(arena, steps_find(image->steps, STEP_LINK_STUB), "-flto", "-fno-lto");
    Text source = {.arena = arena};
    Text units = list_units(image);
    if (!write_fat_binary(image, &targets->items[0], &source) ||
        !write_container(image, targets, &source) || !write_attachment(image, manifest, &source) ||
        !supply(image, &stub, "-DFATBINFILE=", "image.c", &source) ||
        !supply(image, &stub, "-DREGISTERLINKBINARYFILE=", "units.c", &units))
        return false;
    if (!manifest) return build_run(build, &stub);
    Step aside = step_redirect(arena, &stub, build_scratch_file(build, "stub.o"));
    return build_run(build, &aside) && join_runtimes(image, &aside, step_output(&stub));
}

// Under -cubin and -fatbin.
static bool write_device_code(Image *image, const Target *target) {
    Build *build = image->build;
    const Step *last = &image->steps->items[image->steps->count - 1];
    if (last->kind == STEP_FATBINARY) {
        Step step = whole_fatbinary_step(image, target);
        WORDS_ADD(build->arena, &step.words,
                  arena_format(build->arena, "--create=%s", step_output(last)));
        return build_run(build, &step);
    }
    if (build->options.device != DEVICE_GPU)
        return link_write_container(build, target, step_output(last));
    Text code = {.arena = build->arena};
    return file_read(machine_code(image, target, image->is_linked), &code, &build->error) &&
           file_write(step_output(last), code.bytes, code.length, &build->error);
}

static const char *choose_stem(Build *build, const Step *nvlink) {
    const char *list = words_rest(&nvlink->words, "--register-link-binaries=");
    if (list && ends_with(list, ".reg.c"))
        return arena_substring(build->arena, list, strlen(list) - strlen(".reg.c"));
    return options_find(&build->options, OPTION_KEEP) ? step_output(nvlink)
                                                      : build_scratch_file(build, "image");
}

bool image_write(Build *build, const Steps *steps, const Inputs *inputs, const Targets *targets,
                 const Text *manifest) {
    INVARIANT(targets->count > 0 && targets->items);
    Image image = {.build = build,
                   .steps = steps,
                   .inputs = inputs,
                   .stem = choose_stem(build, steps_find(steps, STEP_NVLINK))};
    bool is_relocatable = inputs->foreign.count > 0;
    VEC_EACH (target, targets) {
        image.is_linked |= target->needs_linker || inputs->foreign.count > 0;
        image.has_table |= target->split.table.length > 0;
        is_relocatable |= target->is_relocatable;
    }
    image.is_linked &= build->options.device == DEVICE_GPU;
    image.ptxas_mode = is_relocatable ? "--compile-only" : "--extensible-whole-program";
    if (!assemble(&image, targets)) return false;
    return steps_find(steps, STEP_LINK_STUB) ? write_object(&image, targets, manifest)
                                             : write_device_code(&image, &targets->items[0]);
}
