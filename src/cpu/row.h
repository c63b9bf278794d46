/* One row of a host array, as adjacent float32 or float64 that vectors can load. */
#ifndef CPU_ROW_H
#define CPU_ROW_H

#include "base/array.h"

typedef struct {
    const u8 *values;
    bool wide;
} row_view;

INLINE row_view wide_row(const double *values) {
    return (row_view){(const u8 *)values, true};
}

INLINE bool rows_are_read_in_place(const nmst_array *rows) {
    i64 size = rows->type == NMST_FLOAT32 ? 4 : 8;
    bool is_aligned = (((uintptr_t)rows->data | (u64)rows->row_stride) & (u64)(size - 1)) == 0;
    return (rows->type == NMST_FLOAT32 || rows->type == NMST_FLOAT64) && rows->column_stride == size && is_aligned;
}

INLINE row_view row_in_place(const nmst_array *rows, i64 row) {
    return (row_view){array_at(rows, row, 0), rows->type == NMST_FLOAT64};
}

/* Other types and strides are copied to `spare`. */
INLINE row_view row_at(const nmst_array *rows, i64 row, double *spare) {
    if (rows_are_read_in_place(rows)) {
        return row_in_place(rows, row);
    }
    array_read(rows, row * rows->columns, rows->columns, spare);
    return wide_row(spare);
}

INLINE double row_value(row_view row, i64 axis) {
    return row.wide ? ((const double *)row.values)[axis] : ((const float *)row.values)[axis];
}

INLINE bool row_is_valid(row_view row, i64 d) {
    i64 valid = 0;
    for (i64 axis = 0; axis < d; axis++) {
        valid += coordinate_is_valid(row_value(row, axis));
    }
    return valid == d;
}

#endif
