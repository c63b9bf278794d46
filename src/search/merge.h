/* Merging two rows of neighbours that are each in (D, index) order. */
#ifndef SEARCH_MERGE_H
#define SEARCH_MERGE_H

#include "math/portable.h"

/* The best neighbours so far. `length` may count missing ones, since they are at +inf and a real one never is. */
typedef struct {
    double *squares;
    i64 *indices;
    i64 *slots; /* NULL, or where each entry came from: see `first_slot` */
    i64 length;
    i64 room;
} kept_row;

/* The neighbours found in one part of the points. The row ends early at a negative index. */
typedef struct {
    const double *squares;
    const i64 *indices;
    i64 length;
    i64 first_index; /* is added to each index */
    i64 own_index;   /* is left out, before that addition; negative for none */
    i64 first_slot;  /* the entries are numbered from this */
} offered_row;

INLINE bool offered_precedes(const offered_row *offer, i64 offered, const kept_row *best, i64 kept) {
    double square = offer->squares[offered];
    return square < best->squares[kept] ||
           (square == best->squares[kept] && offer->indices[offered] + offer->first_index < best->indices[kept]);
}

/* Counts how many of the offered neighbours survive, and then merges in place from the back. Returns the new length. */
INLINE i64 merge_rows(kept_row best, offered_row offer) {
    i64 offered = 0;
    i64 kept = 0;
    i64 taken = 0;
    while (kept + taken < best.room && offered < offer.length && offer.indices[offered] >= 0) {
        if (offer.indices[offered] == offer.own_index) {
            offered++;
        } else if (kept == best.length || offered_precedes(&offer, offered, &best, kept)) {
            offered++;
            taken++;
        } else {
            kept++;
        }
    }
    i64 length = MIN(best.length + taken, best.room);
    kept = length - taken - 1;
    offered--;
    for (i64 to = length - 1; to > kept; to--) {
        offered -= offer.indices[offered] == offer.own_index;
        bool is_kept = kept >= 0 && offered_precedes(&offer, offered, &best, kept);
        best.squares[to] = is_kept ? best.squares[kept] : offer.squares[offered];
        best.indices[to] = is_kept ? best.indices[kept] : offer.indices[offered] + offer.first_index;
        if (best.slots) {
            best.slots[to] = is_kept ? best.slots[kept] : offer.first_slot + offered;
        }
        kept -= is_kept;
        offered -= !is_kept;
    }
    return length;
}

#endif
