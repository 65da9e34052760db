// A lone thread may hand its implicit stream over in pieces, which can start while it goes on. A
// root that has no use for that one does the same with the one stream that it creates.
#pragma once

#include "runtime/device/api/chain.cuh"

INLINE bool makes_pieces(Caller caller) {
    if (caller == BY_ROOT)
        return SELF_HAS(BROOD_IMPLICIT | BROOD_STREAMS) && SETTING(overlaps_root);
    return caller == BY_TEAM && FACT(BROOD_OWN_MAKES_PIECES);
}

// For a piece that nothing comes before any more.
INLINE void start_piece(Caller caller, Ref first, uint32_t size, bool is_last) {
    if (caller == BY_ROOT) {
        if (!offer_to_dispatcher(first)) push_ready(first, size);
        return;
    }
    Team *team = own_team();
    if (is_last) {
        team->implicit_first = first, team->implicit_last = GET(PIECE_LAST);
        team->implicit_footprint = size;
        return;
    }
    count_for_team(team, first);
    push_ready(first, size);
}

// A piece ends as a named stream does, unless it is the last.
INLINE void close_piece(Caller caller, bool is_last) {
    Ref first = GET(PIECE_FIRST), closed = GET(CLOSED_LAST);
    if (!is_last) {
        NOTE_PATH(piece);
        Record *last = record_at(GET(PIECE_LAST));
        last->links.next = NEXT_OPEN;
        last->size |= IN_NAMED_STREAM | ENDS_PIECE;
    }
    uint32_t size = record_at(first)->size;
    if (closed && first) fence_device(); // the piece may start as soon as it is linked
    if ((!closed || settle_successor(closed, first)) && first)
        start_piece(caller, first, size, is_last);
    SET(CLOSED_LAST, GET(PIECE_LAST));
    SET(CLOSED_COUNT, GET(PIECE_COUNT));
    SET(PIECE_FIRST, 0);
}

// Pieces grow, since a fence for every launch would be too slow. A real grid takes long to start,
// so it ends one sooner, unless the GPU has other work.
INLINE void append_to_piece(Caller caller, Ref ref, uint32_t size) {
    uint32_t count = GET(PIECE_COUNT) + 1, closed = GET(CLOSED_COUNT);
    if (GET(PIECE_FIRST)) record_at(GET(PIECE_LAST))->links.next = ref;
    else SET(PIECE_FIRST, ref);
    SET(PIECE_LAST, ref);
    SET(PIECE_COUNT, count);
    bool is_urgent = is_real(size) && count >= 2 * closed &&
                     (caller == BY_ROOT || VOLATILE(uint32_t, brood_worker.hungry));
    if (is_urgent || (caller == BY_ROOT && count >= max(2 * closed, FIRST_PIECE)))
        close_piece(caller, false);
}
