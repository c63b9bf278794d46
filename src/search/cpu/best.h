/* Collects the k nearest points, in the best_list of search/cpu/search.h. */
#ifndef SEARCH_CPU_BEST_H
#define SEARCH_CPU_BEST_H

#include "search/cpu/select.h"

INLINE bool best_admits(const best_list *best, double distance, u32 index) {
    return reference_precedes(neighbor_key(distance), index, neighbor_key(best->limit), best->limit_index);
}

INLINE bool best_leaves_some_out(const best_list *best) {
    return best->request->mask || best->own_index != NO_INDEX;
}

INLINE void best_tighten(best_list *best) {
    i64 k = best->request->k;
    if (best->count >= best->trigger) {
        sort_ranks(best->items, best->count, k - 1, k);
        best->count = k;
        best->limit = best->items[k - 1].distance;
        best->limit_index = (u32)best->items[k - 1].index;
        best->trigger = k + 1 + MIN(k - 1, 8) + k / 2;
    }
}

/* Offers the points whose bits are set. Their row numbers are in `rows`, or else count up from `first_row`. */
INLINE void best_offer(best_list *best, const double *distances, u32 bits, const u32 *rows, u32 first_row,
                       bool single) {
    const nmst_array *mask = best->request->mask;
    i64 count = best->count;
    for (; bits; bits &= bits - 1) {
        u32 lane = (u32)__builtin_ctz(bits);
        u32 index = rows ? rows[lane] : first_row + lane;
        bool taken = best_admits(best, distances[lane], index) & (index != best->own_index);
        if (mask && *array_at(mask, index, 0)) {
            continue;
        }
        if (single) {
            best->limit = taken ? distances[lane] : best->limit;
            best->limit_index = taken ? index : best->limit_index;
        } else {
            best->items[count] = (neighbor){distances[lane], index};
            count += taken;
        }
    }
    if (single) {
        best->items[0] = (neighbor){best->limit, best->limit_index};
        best->count = best->limit_index != NO_INDEX;
    } else {
        best->count = count;
        best_tighten(best);
    }
}

/* Turns up to eight neighbours' distances into arcs, in a loop that the compiler can vectorise. */
static __attribute__((unused)) void report_arcs(const neighbor *items, i64 count, double *restrict arcs) {
    for (i64 i = 0; i < 8; i++) {
        arcs[i] = items[MIN(i, count - 1)].distance;
    }
#pragma GCC unroll 1
    for (int i = 0; i < 8; i++) {
        arcs[i] = metric_report(arcs[i], FORM_ARC);
    }
}

/* Sorts the list, and writes it as one row of the answers. */
INLINE void best_write(best_list *best, const search_batch *batch, i64 row) {
    i64 found = MIN(best->count, best->request->k);
    if (best->count > 1) {
        sort_ranks(best->items, best->count, 0, found);
    }
    nmst_array indices = batch->indices;
    nmst_array distances = batch->distances;
    const neighbor *items = best->items;
    int form = best->request->form;
    u32 shift = best->request->numbering.shift;
    for (i64 rank = 0; rank < indices.columns; rank++) {
        element_store_index(array_at(&indices, row, rank), indices.type,
                            rank < found ? (u32)items[rank].index + shift : NO_INDEX);
    }
    i64 rank = 0;
    for (; form == FORM_ARC && distances.columns && rank + 4 <= found; rank += 8) {
        double arcs[8];
        report_arcs(items + rank, MIN(8, found - rank), arcs);
        for (i64 i = 0; i < MIN(8, found - rank); i++) {
            element_store_real(array_at(&distances, row, rank + i), distances.type, arcs[i]);
        }
    }
    for (rank = MIN(rank, found); rank < distances.columns; rank++) {
        element_store_real(array_at(&distances, row, rank), distances.type,
                           rank < found ? metric_report(items[rank].distance, form) : INFINITY);
    }
}

#endif
