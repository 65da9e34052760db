// NVIDIA's pending limit holds for a whole context, so images that launch there must share it. Each
// library has a runtime of its own, and none shows the others a name. They find one another by a
// note in the ELF file.
#include <link.h>
#include <stdatomic.h>
#include <string.h>

#include "runtime/host/module/runtime.h"

// Neither ever falls. Other releases read this, so a new layout takes a new type of note. The
// container has type 1.
typedef struct Peer {
    atomic_uint own, all; // the most images in one context, of this runtime and of the process
} Peer;

typedef struct PeerNote {
    ElfW(Nhdr) head;
    char name[8];
    int32_t distance; // from here to its Peer
} PeerNote;

__attribute__((used)) static Peer own_peer;

__asm__(".pushsection .note.brood, \"a\", %note\n"
        ".balign 4\n"
        ".long 6, 4, 2\n"
        ".asciz \"brood\"\n"
        ".balign 4\n"
        ".long own_peer - .\n"
        ".popsection");

static const PeerNote MODEL = {{6, 4, 2}, "brood", 0};

static void raise_to(atomic_uint *count, unsigned least) {
    unsigned seen = *count;
    while (seen < least && !atomic_compare_exchange_weak(count, &seen, least)) continue;
}

typedef struct Census {
    unsigned sum, announced;
} Census;

static int visit_peers(struct dl_phdr_info *file, size_t size, void *context) {
    Census *census = context;
    (void)size;
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum;
         part++) {
        char *start =
            (char *)(file->dlpi_addr + part->p_vaddr); // NOLINT(performance-no-int-to-ptr)
        for (size_t at = 0; part->p_type == PT_NOTE && at + sizeof MODEL <= part->p_memsz;
             at += 4) {
            PeerNote *note = (PeerNote *)(start + at);
            if (memcmp(note, &MODEL, offsetof(PeerNote, distance)) != 0) continue;
            Peer *peer = (Peer *)((char *)&note->distance + note->distance);
            census->sum += peer->own;
            raise_to(&peer->all, census->announced);
        }
    }
    return 0;
}

void announce_images(uint32_t count) {
    Census census = {0};
    raise_to(&own_peer.own, count);
    dl_iterate_phdr(visit_peers, &census);
    census.announced = census.sum;
    dl_iterate_phdr(visit_peers, &census);
}

uint32_t count_images(void) { return own_peer.all; }
