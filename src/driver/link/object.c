// ELF and ar, as far as broodcc needs them. Every offset is checked before it is followed.
#include "driver/link/object.h"

#include <ar.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// Empty if the range is not inside `bytes`.
static Bytes slice(Bytes bytes, uint64_t offset, uint64_t size) {
    if (offset > bytes.size || size > bytes.size - offset) return (Bytes){"", 0};
    return (Bytes){bytes.start + offset, size};
}

// Members of archives are not aligned, so records are copied out.
static bool read_record(Bytes bytes, uint64_t offset, void *record, size_t size) {
    Bytes part = slice(bytes, offset, size);
    if (part.size == size) memcpy(record, part.start, size);
    return part.size == size;
}

static bool has_magic(Bytes bytes, const char *magic) {
    return bytes.size >= strlen(magic) && memcmp(bytes.start, magic, strlen(magic)) == 0;
}

// ---- ELF ----

typedef struct Elf {
    Bytes bytes;
    uint64_t table, section_count;
    Bytes section_names;
} Elf;

static Elf64_Shdr section_header(const Elf *elf, uint64_t index) {
    Elf64_Shdr header = {0};
    read_record(elf->bytes, elf->table + index * sizeof header, &header, sizeof header);
    return header;
}

static Bytes section_bytes(const Elf *elf, Elf64_Shdr header) {
    return slice(elf->bytes, header.sh_offset, header.sh_type == SHT_NOBITS ? 0 : header.sh_size);
}

static const char *string_at(Bytes table, uint64_t offset) {
    bool sound = offset < table.size && table.start[table.size - 1] == 0;
    return sound ? table.start + offset : "";
}

static Elf open_elf(Bytes bytes) {
    Elf elf = {.bytes = bytes};
    Elf64_Ehdr header;
    if (!has_magic(bytes, ELFMAG) || !read_record(bytes, 0, &header, sizeof header) ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_shoff == 0)
        return elf;
    // Numbers too large for the file header stand in the first section header.
    elf.table = header.e_shoff;
    Elf64_Shdr first = section_header(&elf, 0);
    uint64_t count = header.e_shnum ? header.e_shnum : first.sh_size;
    uint64_t names = header.e_shstrndx == SHN_XINDEX ? first.sh_link : header.e_shstrndx;
    elf.section_count = count <= bytes.size / sizeof first ? count : 0;
    elf.section_names = section_bytes(&elf, section_header(&elf, names));
    return elf;
}

unsigned object_machine(const Object *object) {
    Elf64_Ehdr header = {0};
    if (has_magic(object->bytes, ELFMAG)) read_record(object->bytes, 0, &header, sizeof header);
    return header.e_machine;
}

Bytes object_section(const Object *object, const char *name) {
    Elf elf = open_elf(object->bytes);
    for (uint64_t i = 0; i < elf.section_count; i++) {
        Elf64_Shdr header = section_header(&elf, i);
        if (strcmp(string_at(elf.section_names, header.sh_name), name) == 0)
            return section_bytes(&elf, header);
    }
    return (Bytes){"", 0};
}

Strings object_strings(Arena *arena, const Object *object, const char *name) {
    Strings strings = {0};
    Bytes section = object_section(object, name);
    for (size_t at = 0; at < section.size; at++) {
        size_t length = strnlen(section.start + at, section.size - at);
        if (length > 0)
            VEC_PUSH(arena, &strings, arena_substring(arena, section.start + at, length));
        at += length;
    }
    return strings;
}

Symbols object_symbols(Arena *arena, const Object *object) {
    Symbols symbols = {0};
    Elf elf = open_elf(object->bytes);
    for (uint64_t i = 0; i < elf.section_count; i++) {
        Elf64_Shdr header = section_header(&elf, i);
        if (header.sh_type != SHT_SYMTAB) continue;
        Bytes table = section_bytes(&elf, header);
        Bytes names = section_bytes(&elf, section_header(&elf, header.sh_link));
        Elf64_Sym entry;
        for (uint64_t at = 0; read_record(table, at, &entry, sizeof entry); at += sizeof entry) {
            if (ELF64_ST_BIND(entry.st_info) == STB_LOCAL) continue;
            VEC_PUSH(arena, &symbols,
                     (Symbol){.name = string_at(names, entry.st_name),
                              .is_defined = entry.st_shndx != SHN_UNDEF,
                              .is_weak = ELF64_ST_BIND(entry.st_info) == STB_WEAK});
        }
    }
    return symbols;
}

void object_localize(Arena *arena, const Object *object, Strings *options) {
    Symbols symbols = object_symbols(arena, object);
    VEC_EACH (symbol, &symbols) {
        if (symbol->is_defined && !symbol->is_weak)
            VEC_PUSH(arena, options, arena_format(arena, "--localize-symbol=%s", symbol->name));
    }
}

bool object_may_call(Arena *arena, const Object *object, const char *name) {
    if (!memmem(object->bytes.start, object->bytes.size, name, strlen(name) + 1)) return false;
    Symbols symbols = object_symbols(arena, object);
    VEC_EACH (symbol, &symbols) {
        if (symbol->is_defined && strcmp(symbol->name, name) == 0) return false;
    }
    return true;
}

// ---- Archives ----

// The members of a thin archive stay in their own files.
#define THIN_MAGIC "!<thin>\n"

static bool map_file(const char *path, Bytes *bytes, Error *error) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    const char *start = MAP_FAILED;
    if (file >= 0 && fstat(file, &status) == 0)
        start = status.st_size ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0) : "";
    if (start == MAP_FAILED) fail(error, "cannot read %s: %s", path, strerror(errno));
    else *bytes = (Bytes){start, status.st_size};
    if (file >= 0) close(file);
    return start != MAP_FAILED;
}

// A name ends in a slash. "/123" points into the table of long names, where "/\n" ends each.
static const char *member_name(Arena *arena, const char *field, Bytes long_names) {
    if (*field != '/') return arena_substring(arena, field, strcspn(field, "/"));
    uint64_t offset = strtoull(field + 1, NULL, 10);
    Bytes rest = slice(long_names, offset, long_names.size - offset);
    const char *end = memmem(rest.start, rest.size, "/\n", 2);
    return end ? arena_substring(arena, rest.start, end - rest.start) : "";
}

static const char *beside(Arena *arena, const char *archive, const char *name) {
    int folder_length = *name == '/' ? 0 : (int)(basename(archive) - archive);
    return arena_format(arena, "%.*s%s", folder_length, archive, name);
}

static bool open_members(Arena *arena, const char *path, Bytes archive, Objects *objects,
                         Error *error) {
    Bytes long_names = {"", 0};
    struct ar_hdr header;
    for (uint64_t at = SARMAG; read_record(archive, at, &header, sizeof header); at += at % 2) {
        at += sizeof header;
        const char *field = arena_substring(arena, header.ar_name, sizeof header.ar_name);
        uint64_t size =
            strtoull(arena_substring(arena, header.ar_size, sizeof header.ar_size), NULL, 10);
        bool is_table = field[0] == '/' && (field[1] < '0' || field[1] > '9');
        const char *name = is_table ? field : member_name(arena, field, long_names);
        Object member = {
            .name = arena_format(arena, "%s(%s)", path, name), .bytes = {"", 0}, .is_member = true};
        if (has_magic(archive, THIN_MAGIC) && !is_table) {
            if (!map_file(beside(arena, path, name), &member.bytes, error)) return false;
        } else {
            member.bytes = slice(archive, at, size);
            if (member.bytes.size != size) return fail(error, "the archive %s is cut short", path);
            at += size;
        }
        if (starts_with(field, "//")) long_names = member.bytes;
        if (!is_table) VEC_PUSH(arena, objects, member);
    }
    return true;
}

bool objects_open(Arena *arena, const char *path, Objects *objects, Error *error) {
    Bytes bytes = {"", 0};
    if (!map_file(path, &bytes, error)) return false;
    if (has_magic(bytes, ARMAG) || has_magic(bytes, THIN_MAGIC))
        return open_members(arena, path, bytes, objects, error);
    VEC_PUSH(arena, objects, (Object){.name = path, .bytes = bytes});
    return true;
}
