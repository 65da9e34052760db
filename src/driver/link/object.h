// Reads the sections and symbols of ELF objects, and the members of archives.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"

typedef struct Bytes {
    const char *start;
    size_t size;
} Bytes;

typedef struct Object {
    const char *name; // "file.o" or "library.a(file.o)"
    Bytes bytes;
    bool is_member;
} Object;

typedef VEC(Object) Objects;

typedef struct Symbol {
    const char *name;
    bool is_defined, is_weak;
} Symbol;

typedef VEC(Symbol) Symbols;

// Appends the file, or each member if it is an archive. Their bytes stay mapped until we exit.
bool objects_open(Arena *arena, const char *path, Objects *objects, Error *error);

// The processor that it is for, as ELF numbers them; 0 if it is no ELF file.
unsigned object_machine(const Object *object);
// These find nothing in what is not a sound 64-bit ELF file.
Bytes object_section(const Object *object, const char *name);
// The pieces of a section between its zero bytes.
Strings object_strings(Arena *arena, const Object *object, const char *name);
// The symbols that are not local.
Symbols object_symbols(Arena *arena, const Object *object);
// Whether it refers to the function, or holds its name as for a lookup at run time.
bool object_may_call(Arena *arena, const Object *object, const char *name);
// Appends the options with which objcopy makes local what this object alone may define.
void object_localize(Arena *arena, const Object *object, Strings *options);
