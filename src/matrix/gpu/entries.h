/* What the matrix kernels have in common: where an entry is stored, its final form, and the lists of doubts. */
#ifndef MATRIX_GPU_ENTRIES_H
#define MATRIX_GPU_ENTRIES_H

#include "gpu/prelude.h"
#include "math/matrix.h"
#include "matrix/gpu/arguments.h"

/* The columns of a row that are written: [first, end), counted within the block. */
typedef struct {
    GLOBAL u8 *start; /* where column 0 would be */
    u32 first;
    u32 end;
} row_span;

INLINE row_span span_of_row(matrix_arguments matrix, GLOBAL u8 *out, u32 row) {
    row_span span = {out + row * matrix.out.row_stride, 0, row < matrix.rows ? matrix.columns : 0};
    if (matrix.condensed_rows) {
        i64 whole_row = matrix.first_row + row;
        i64 position = condensed_position(matrix.condensed_rows, whole_row, matrix.first_column) - matrix.origin;
        i64 first = whole_row + 1 - matrix.first_column;
        span.start = out + position * matrix.out.column_stride;
        span.first = (u32)MAX(first, 0);
    }
    return span;
}

INLINE bool span_holds(row_span span, u32 column) {
    return column >= span.first && column < span.end;
}

INLINE GLOBAL u8 *span_at(matrix_arguments matrix, row_span span, u32 column) {
    return span.start + column * matrix.out.column_stride;
}

INLINE bool tile_is_unused(matrix_arguments matrix, u32 first_row, u32 first_column) {
    return first_column >= matrix.columns ||
           (matrix.condensed_rows && matrix.first_column + first_column + MATRIX_TILE <= matrix.first_row + first_row);
}

/* Turns a scaled squared distance into an entry. The factor is applied twice, since its square may not fit float32. */
INLINE float finish_narrow(matrix_arguments matrix, int form, float scaled) {
#if FLUSHES_FLOAT32
    if (form != FORM_RBF && scaled * matrix.factor * matrix.factor < 2 * FLT_MIN) {
        double factor = matrix.factor;
        return float_of_double(form == FORM_PLAIN ? rough_sqrt(scaled) * factor : scaled * factor * factor);
    }
#endif
    if (form == FORM_PLAIN) {
        return rough_sqrt(scaled) * matrix.factor;
    }
    float squared = scaled * matrix.factor * matrix.factor;
    return form == FORM_RBF ? rough_exp2(-squared) : squared;
}

INLINE GLOBAL u32 *doubt_counts(GLOBAL u32 *marks) {
    return marks + MARK_TOTALS;
}

INLINE GLOBAL u32 *tile_list(matrix_arguments matrix, GLOBAL u32 *marks, int list) {
    return marks + MARK_TOTALS + (i64)(1 + list) * matrix.tile_count;
}

INLINE GLOBAL u16 *tile_doubts(matrix_arguments matrix, GLOBAL u32 *marks, u32 tile) {
    return (GLOBAL u16 *)tile_list(matrix, marks, MARK_TOTALS) + (i64)tile * MOST_DOUBTS;
}

INLINE void list_tile(matrix_arguments matrix, GLOBAL u32 *marks, int list, u32 tile) {
    tile_list(matrix, marks, list)[atomic_add(marks + list, 1U)] = tile;
}

/* Reserves `count` slots in the list of doubts of this entry's tile. NULL if that takes it over MOST_DOUBTS. */
INLINE GLOBAL u16 *add_doubts(matrix_arguments matrix, GLOBAL u32 *marks, u32 row, u32 column, u32 count) {
    u32 tile = row / MATRIX_TILE * matrix.tile_pitch + column / MATRIX_TILE;
    u32 slot = atomic_add(doubt_counts(marks) + tile, count);
    if (slot == 0) {
        list_tile(matrix, marks, DOUBTED_TILES, tile);
    }
    return slot + count <= MOST_DOUBTS ? tile_doubts(matrix, marks, tile) + slot : 0;
}

INLINE u16 doubt_of(u32 row, u32 column) {
    return (u16)(row % MATRIX_TILE * MATRIX_TILE + column % MATRIX_TILE);
}

#endif
