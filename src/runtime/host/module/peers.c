// Limits hold for a whole context, so images that launch there must share them. Each library has a
// runtime of its own, and none shows the others a name. They find one another by notes in the ELF
// file.
#include <link.h>
#include <stdatomic.h>
#include <string.h>

#include "runtime/host/module/runtime.h"

// ---- Notes ----

// Other releases read what these lead to, so a new layout takes a new type of note. The container
// has type 1.
#define PEER_NOTE 2
#define STACK_LOG_NOTE 3

typedef struct Note {
    ElfW(Nhdr) head;
    char name[8];
    int32_t distance; // from here to its variable
} Note;

#define DEFINE_NOTE(type, variable) DEFINE_NUMBERED_NOTE(type, variable)
#define DEFINE_NUMBERED_NOTE(number, variable)                                                     \
    __asm__(".pushsection .note.brood, \"a\", %note\n"                                             \
            ".balign 4\n"                                                                          \
            ".long 6, 4, " #number "\n"                                                            \
            ".asciz \"brood\"\n"                                                                   \
            ".balign 4\n"                                                                          \
            ".long " #variable " - .\n"                                                            \
            ".popsection")

typedef struct Search {
    Note model;
    void (*visit)(void *variable, void *argument);
    void *argument;
} Search;

static int search_file(struct dl_phdr_info *file, size_t size, void *context) {
    const Search *search = context;
    (void)size;
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
         part++) {
        char *start =
            (char *)(file->dlpi_addr + part->p_vaddr); // NOLINT(performance-no-int-to-ptr)
        for (size_t at = 0; part->p_type == PT_NOTE && at + sizeof(Note) <= part->p_memsz;
             at += 4) {
            Note *note = (Note *)(start + at);
            if (memcmp(note, &search->model, offsetof(Note, distance)) == 0)
                search->visit((char *)&note->distance + note->distance, search->argument);
        }
    }
    return 0;
}

// This runtime's is among them.
static void visit_notes(uint32_t type, void (*visit)(void *, void *), void *argument) {
    dl_iterate_phdr(search_file, &(Search){{{6, 4, type}, "brood", 0}, visit, argument});
}

// ---- The images that share NVIDIA's pending limit ----

// Neither ever falls.
typedef struct Peer {
    atomic_uint own, all; // the most images in one context, of this runtime and of the process
} Peer;

__attribute__((used)) static Peer own_peer;
DEFINE_NOTE(PEER_NOTE, own_peer);

static void raise_to(atomic_uint *count, unsigned least) {
    unsigned seen = *count;
    while (seen < least && !atomic_compare_exchange_weak(count, &seen, least)) continue;
}

static void add_images(void *peer, void *sum) { *(unsigned *)sum += ((Peer *)peer)->own; }
static void tell_images(void *peer, void *sum) { raise_to(&((Peer *)peer)->all, *(unsigned *)sum); }

void announce_images(uint32_t count) {
    unsigned sum = 0;
    raise_to(&own_peer.own, count);
    visit_notes(PEER_NOTE, add_images, &sum);
    visit_notes(PEER_NOTE, tell_images, &sum);
}

uint32_t count_images(void) { return own_peer.all; }

static void note_other(void *peer, void *found) { *(bool *)found |= peer != &own_peer; }

bool has_peers(void) {
    bool found = false;
    visit_notes(PEER_NOTE, note_other, &found);
    return found;
}

// ---- The stack limits that have been set ----

enum { LOGGED_STACKS = 32 };

// A ring, which is told of every runtime's limits.
typedef struct StackLog {
    atomic_uint count;
    _Atomic uint64_t entries[LOGGED_STACKS]; // the driver's limit, above the user's that it is for
} StackLog;

typedef struct StackLimit {
    uint32_t drivers, users;
} StackLimit;

__attribute__((used)) static StackLog own_stack_log;
DEFINE_NOTE(STACK_LOG_NOTE, own_stack_log);

static void add_to_log(void *variable, void *argument) {
    StackLog *log = variable;
    const StackLimit *limit = argument;
    log->entries[log->count++ % LOGGED_STACKS] = (uint64_t)limit->drivers << 32 | limit->users;
}

static void look_up_in_log(void *variable, void *argument) {
    const StackLog *log = variable;
    StackLimit *limit = argument;
    unsigned oldest = log->count;
    for (unsigned i = 0; i < LOGGED_STACKS; i++) {
        uint64_t entry = log->entries[(oldest + i) % LOGGED_STACKS];
        if (entry >> 32 == limit->drivers) limit->users = (uint32_t)entry;
    }
}

void announce_stack(size_t drivers, size_t users) {
    visit_notes(STACK_LOG_NOTE, add_to_log, &(StackLimit){(uint32_t)drivers, (uint32_t)users});
}

size_t find_announced_stack(size_t drivers) {
    StackLimit limit = {(uint32_t)drivers, (uint32_t)drivers};
    visit_notes(STACK_LOG_NOTE, look_up_in_log, &limit);
    return limit.users;
}
