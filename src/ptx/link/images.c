// Reads fat binaries and cubins only as far as is needed to get at their PTX.
#include "ptx/link/images.h"

#include <dlfcn.h>
#include <string.h>

#include "base/elf_file.h"

static const uint32_t FAT_MAGIC = 0xba55ed50, WRAPPER_MAGIC = 0x466243b1;
static const char CONTAINER_MAGIC[] = "broodPTX";
enum { ENTRY_PTX = 1, ENTRY_CUBIN = 2, PACKED_BY_LZ4 = 0x2000, PACKED_BY_ZSTD = 0x8000 };

typedef struct FatHeader {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
} FatHeader;

typedef struct FatEntry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t packed_size, options;
    uint16_t minor, major;
    uint32_t sm, name_offset, name_size;
    uint64_t flags, reserved, unpacked_size;
} FatEntry;

typedef struct Bytes {
    const char *start; // NULL for none
    size_t size;
} Bytes;

// The entry of one kind that suits best.
typedef struct Choice {
    Bytes bytes;
    uint32_t sm;
} Choice;

typedef struct Search {
    Arena *arena;
    const char *name;
    uint32_t sm;
    ContainerEntries *entries;
    Choice ptx, cubin;
    const char *trouble;
} Search;

static Bytes part(Bytes whole, uint64_t offset, uint64_t size) {
    bool fits = whole.start && offset <= whole.size && size <= whole.size - offset;
    return fits ? (Bytes){whole.start + offset, size} : (Bytes){0};
}

static bool read_at(Bytes whole, uint64_t offset, void *to, size_t size) {
    Bytes from = part(whole, offset, size);
    if (from.start) memcpy(to, from.start, size);
    return from.start;
}

// Stops at the first difference, so it never reads past the end of a short text.
static bool begins_with(Bytes bytes, const void *magic, size_t size) {
    return bytes.start && bytes.size >= size && !strncmp(bytes.start, magic, size);
}

static void offer(Choice *choice, uint32_t wanted, Bytes bytes, uint32_t sm) {
    bool both_run = sm <= wanted && choice->sm <= wanted;
    if (bytes.start && (!choice->bytes.start || (both_run ? sm > choice->sm : sm < choice->sm)))
        *choice = (Choice){bytes, sm};
}

static void add_unit(Search *search, const char *ptx, size_t length) {
    Arena *arena = search->arena;
    ContainerEntry unit = {.kind = CONTAINER_UNIT,
                           .module_id = arena_format(arena, "%zu", search->entries->count),
                           .source = arena_string(arena, search->name),
                           .architecture = arena_format(arena, "%u", search->sm),
                           .ptx = ptx,
                           .ptx_length = length};
    VEC_PUSH(arena, search->entries, unit);
}

// Under -lineinfo or -G a cubin keeps the PTX of each of its files, with zeros between the lines.
static void read_cubin(Search *search, Bytes cubin) {
    static const char prefix[] = ".nv_debug_ptx_txt";
    Elf64_Ehdr header;
    Elf64_Shdr names, section;
    if (!read_at(cubin, 0, &header, sizeof header) ||
        !read_at(cubin, header.e_shoff + header.e_shstrndx * sizeof names, &names, sizeof names))
        return;
    for (size_t i = 0; i < header.e_shnum; i++) {
        if (!read_at(cubin, header.e_shoff + i * sizeof section, &section, sizeof section)) return;
        Bytes name =
            part(part(cubin, names.sh_offset, names.sh_size), section.sh_name, strlen(prefix));
        Bytes lines = part(cubin, section.sh_offset, section.sh_size);
        if (!lines.start || !begins_with(name, prefix, strlen(prefix))) continue;
        char *ptx = arena_alloc(search->arena, lines.size + 1);
        for (size_t at = 0; at < lines.size; at++)
            ptx[at] = lines.start[at] ? lines.start[at] : '\n';
        // Files that were assembled apart and then linked follow each other in one section.
        char *start = ptx, *version = strstr(ptx, ".version ");
        while (version && (version = strstr(version + 1, "\n.version "))) {
            add_unit(search, arena_substring(search->arena, start, version - start),
                     version - start);
            start = version;
        }
        add_unit(search, start, ptx + lines.size - start);
    }
}

// The libraries are opened only here, so that brood needs neither to build or run.
static Bytes unpack(Search *search, const FatEntry *entry, Bytes packed) {
    bool is_zstd = entry->flags & PACKED_BY_ZSTD;
    if (!packed.start || entry->unpacked_size > INT32_MAX) return (Bytes){0};
    void *library = dlopen(is_zstd ? "libzstd.so.1" : "liblz4.so.1", RTLD_NOW);
    void *function =
        library ? dlsym(library, is_zstd ? "ZSTD_decompress" : "LZ4_decompress_safe") : NULL;
    if (!function) {
        search->trouble = is_zstd ? "it is compressed, and libzstd.so.1 is not installed"
                                  : "it is compressed, and liblz4.so.1 is not installed";
        return (Bytes){0};
    }
    size_t room = entry->unpacked_size;
    char *bytes = arena_alloc(search->arena, room);
    size_t size = is_zstd ? ((size_t(*)(void *, size_t, const void *, size_t))function)(
                                bytes, room, packed.start, packed.size)
                          : (size_t)((int (*)(const char *, char *, int, int))function)(
                                packed.start, bytes, (int)packed.size, (int)room);
    return part((Bytes){bytes, room}, 0, size);
}

static void search_fat_binary(Search *search, Bytes image) {
    FatHeader header = {0};
    FatEntry entry;
    read_at(image, 0, &header, sizeof header);
    Bytes rest = part(image, header.header_size, header.size);
    if (!rest.start) search->trouble = "it is cut short";
    while (read_at(rest, 0, &entry, sizeof entry)) {
        Bytes payload = part(rest, entry.header_size, entry.size);
        if (!payload.start || entry.header_size < sizeof entry) return;
        size_t used = entry.header_size + entry.size;
        rest = part(rest, used, rest.size - used);
        if (entry.flags & (PACKED_BY_LZ4 | PACKED_BY_ZSTD))
            payload = unpack(search, &entry, part(payload, 0, entry.packed_size));
        if (entry.kind == ENTRY_PTX) offer(&search->ptx, search->sm, payload, entry.sm);
        if (entry.kind == ENTRY_CUBIN) offer(&search->cubin, search->sm, payload, entry.sm);
    }
}

// A cubin's container, and then its size, lie just before its table of sections.
static Bytes carried_by(const ElfFile *cubin) {
    Bytes whole = {cubin->bytes.start, cubin->bytes.size};
    if (cubin->machine != EM_CUDA || !cubin->sections) return (Bytes){0};
    uint64_t size = 0, end = (uint64_t)((const char *)cubin->sections - whole.start) - sizeof size;
    read_at(whole, end, &size, sizeof size);
    return size <= end ? part(whole, end - size, size) : (Bytes){0};
}

bool image_read_carried(Arena *arena, const void *image, size_t size, ContainerEntries *entries,
                        Error *error) {
    enum { SIZE_OFFSET = 16 };
    ElfFile cubin;
    Bytes bytes = elf_view(&cubin, image, size) ? carried_by(&cubin) : (Bytes){image, size};
    if (!begins_with(bytes, CONTAINER_MAGIC, strlen(CONTAINER_MAGIC))) return true;
    uint64_t length = 0;
    read_at(bytes, SIZE_OFFSET, &length, sizeof length);
    if (!length || length > bytes.size) return fail(error, "it is cut short");
    return container_read(arena, arena_copy(arena, bytes.start, length), length, entries, error);
}

// The cubin gets a copy of its table of sections at its end, and the container lies in the gap.
// NVIDIA's linker crashes on a further section from sm_100 on, and fatbinary refuses bytes that
// follow the tables.
void image_carry(Text *cubin, const ContainerEntries *entries) {
    static const char zeros[CONTAINER_ALIGNMENT];
    ElfFile file;
    if (!elf_view(&file, cubin->bytes, cubin->length) || !file.section_count) return;
    size_t table_size = file.section_count * sizeof(Elf64_Shdr);
    const void *table = arena_copy(cubin->arena, file.sections, table_size);
    text_append_bytes(cubin, zeros, -cubin->length % CONTAINER_ALIGNMENT);
    uint64_t start = cubin->length;
    container_write(entries, cubin);
    uint64_t size = cubin->length - start, table_offset = cubin->length + sizeof size;
    text_append_bytes(cubin, &size, sizeof size);
    text_append_bytes(cubin, table, table_size);
    memcpy(cubin->bytes + offsetof(Elf64_Ehdr, e_shoff), &table_offset, sizeof table_offset);
}

bool image_is_text(const void *image, size_t size) {
    Bytes bytes = {image, size};
    return !begins_with(bytes, &FAT_MAGIC, sizeof FAT_MAGIC) &&
           !begins_with(bytes, &WRAPPER_MAGIC, sizeof WRAPPER_MAGIC) &&
           !begins_with(bytes, ELFMAG, SELFMAG) &&
           !begins_with(bytes, CONTAINER_MAGIC, strlen(CONTAINER_MAGIC));
}

bool image_read(Arena *arena, const char *name, const void *image, size_t size, uint32_t sm,
                ContainerEntries *entries, Error *error) {
    Search search = {.arena = arena,
                     .name = name,
                     .sm = sm,
                     .entries = entries,
                     .trouble = "it holds only machine code"};
    Bytes bytes = {image, size};
    size_t count = entries->count;
    if (!image_read_carried(arena, image, size, entries, error)) return false;
    if (entries->count > count) return true;
    if (size == IMAGE_SIZE_UNKNOWN && begins_with(bytes, &WRAPPER_MAGIC, sizeof WRAPPER_MAGIC))
        read_at(bytes, 2 * sizeof WRAPPER_MAGIC, (void *)&bytes.start, sizeof bytes.start);
    if (begins_with(bytes, &FAT_MAGIC, sizeof FAT_MAGIC)) search_fat_binary(&search, bytes);
    else if (image_is_text(bytes.start, bytes.size)) search.ptx.bytes = bytes;
    else search.cubin.bytes = bytes;

    Bytes ptx = search.ptx.bytes;
    size_t length = ptx.start ? strnlen(ptx.start, ptx.size) : 0;
    if (ptx.start) add_unit(&search, arena_substring(arena, ptx.start, length), length);
    else read_cubin(&search, search.cubin.bytes);
    return entries->count > count || fail(error, "%s", search.trouble);
}
