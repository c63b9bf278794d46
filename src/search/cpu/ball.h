/* Collects all the points within a radius, in the best_list of search/cpu/search.h. */
#ifndef SEARCH_CPU_BALL_H
#define SEARCH_CPU_BALL_H

#include "search/cpu/best.h"

/* As best_offer, for points that are within the limit. Many threads may offer to a ball that `is_shared`. */
INLINE void ball_offer(best_list *ball, const double *distances, u32 bits, const u32 *rows, u32 first_row,
                       bool is_shared) {
    const nmst_array *mask = ball->request->mask;
    for (u32 rest = best_leaves_some_out(ball) ? bits : 0; rest; rest &= rest - 1) {
        u32 lane = (u32)__builtin_ctz(rest);
        u32 index = rows ? rows[lane] : first_row + lane;
        bits ^= (u32)(index == ball->own_index || (mask && *array_at(mask, index, 0))) << lane;
    }
    i64 added = count_ones(bits);
    i64 end = is_shared ? __atomic_add_fetch(&ball->count, added, __ATOMIC_RELAXED) : (ball->count += added);
    if (end <= ball->trigger) {
        for (neighbor *item = ball->items + end - added; bits; bits &= bits - 1) {
            u32 lane = (u32)__builtin_ctz(bits);
            *item++ = (neighbor){distances[lane], rows ? rows[lane] : first_row + lane};
        }
    }
}

/* For GOAL_COUNT, writes the count. Otherwise sorts the ball and writes its row, unless the row has another length. */
INLINE void ball_write(const best_list *ball, const search_batch *batch, i64 row, atomic_bool *is_mismatched) {
    nmst_array indices = batch->indices;
    nmst_array distances = batch->distances;
    i64 count = ball->count;
    if (ball->request->goal == GOAL_COUNT) {
        element_store_count(array_at(&indices, row, 0), indices.type, count);
        return;
    }
    if (count != ball->trigger) {
        *is_mismatched = true;
        return;
    }
    sort_ranks(ball->items, count, 0, count);
    const neighbor *items = ball->items;
    i64 start = array_index(&batch->offsets, row) - batch->first_entry;
    int form = ball->request->form;
    u32 shift = ball->request->numbering.shift;
    for (i64 rank = 0; rank < count; rank++) {
        element_store_index(array_at(&indices, start + rank, 0), indices.type, (u32)items[rank].index + shift);
    }
    for (i64 rank = 0; distances.data && rank < count; rank++) {
        element_store_real(array_at(&distances, start + rank, 0), distances.type,
                           metric_report(items[rank].distance, form));
    }
}

#endif
