/* One packet of queries on a cell list, for one instruction set. */
#include "cells/cpu/arrange.h"
#include "cells/cpu/collect.h"

INLINE bool finds_itself(const cell_job *job) {
    return !job->queries && !job->is_half;
}

static void count_neighbors(const cpu_list *list, const packet *all) {
    collect(list, all, NULL, false);
    for (int i = 0; i < all->count; i++) {
        all->queries[i].count -= finds_itself(list->base.job);
    }
}

INLINE void write_seconds(const pair_row *row, u8 *to, i64 stride, int type, i64 length) {
    for (i64 i = 0; i < length; i++) {
        element_store_count(to + i * stride, type, label_row(bits_of_double(row->labels[row->order[i]])));
    }
}

INLINE void write_distances(const pair_row *row, u8 *to, i64 stride, int type, int form, i64 length) {
    /* One more, in case the query itself is among them. */
    for (i64 first = 0; form == FORM_PLAIN && first <= length; first += LANES) {
        for (int lane = 0; lane < LANES; lane++) {
            row->distances[first + lane] = sqrt(row->distances[first + lane]);
        }
    }
    for (i64 i = 0; i < length; i++) {
        element_store_real(to + i * stride, type, row->distances[row->order[i]]);
    }
}

INLINE void write_shifts(const pair_row *row, u8 *to, i64 stride, i64 columns, i64 column_stride, i64 length) {
    for (i64 i = 0; i < length; i++) {
        cell_shift shift = row->shifts[row->order[i]];
        for (i64 axis = 0; axis < columns; axis++) {
            ELEMENT(i32, to + i * stride + axis * column_stride) = shift.along[axis];
        }
    }
}

INLINE void write_row(const pair_row *row, int form, bool is_shifted, const pair_arrays *out, i64 start, i64 length) {
    nmst_array to = out->second;
    if (is_packed(to, NMST_INT64, 1)) {
        write_seconds(row, array_at(&to, start, 0), sizeof(i64), TYPE_INT64, length);
    } else if (to.rows) {
        write_seconds(row, array_at(&to, start, 0), to.row_stride, to.type, length);
    }
    to = out->distances;
    if (is_packed(to, NMST_FLOAT64, 1)) {
        write_distances(row, array_at(&to, start, 0), sizeof(double), TYPE_FLOAT64, form, length);
    } else if (to.rows) {
        write_distances(row, array_at(&to, start, 0), to.row_stride, to.type, form, length);
    }
    to = out->shifts;
    if (!is_shifted) {
        return;
    }
    if (is_packed(to, NMST_INT32, 3)) {
        write_shifts(row, array_at(&to, start, 0), sizeof(cell_shift), 3, sizeof(i32), length);
    } else if (to.rows) {
        write_shifts(row, array_at(&to, start, 0), to.row_stride, to.columns, to.column_stride, length);
    }
}

/* Takes the query out of its own sorted row. It is at distance 0, so it comes early. */
static void drop_itself(pair_row *row, const cell_query *query) {
    i64 rank = 0;
    while (label_row(bits_of_double(row->labels[row->order[rank]])) != query->row ||
           (query->has_shifts && !shift_is_zero(row->shifts[row->order[rank]]))) {
        rank++;
    }
    for (; rank > 0; rank--) {
        row->order[rank] = row->order[rank - 1];
    }
    row->order++;
}

static bool fill_neighbors(const cpu_list *list, const packet *all, const pair_arrays *out) {
    const cell_job *job = list->base.job;
    collect(list, all, out, true);
    for (int i = 0; i < all->count; i++) {
        const cell_query *query = all->queries + i;
        pair_row row = all->rows[i];
        if (query->count != query->length + finds_itself(job)) {
            return false;
        }
        if (query->length > 0) {
            row.may_repeat = query->has_shifts && query->frame->may_repeat;
            arrange(&row, query->count, job->limit);
            if (finds_itself(job)) {
                drop_itself(&row, query);
            }
            write_row(&row, job->form, query->has_shifts, out, query->start, query->length);
        }
    }
    return true;
}

const cell_kernels ISA_TABLE(cells) = {count_neighbors, fill_neighbors};
