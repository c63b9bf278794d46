/* One entry of a matrix, from the reference distance between two rows as the caller gave them. */
#ifndef MATRIX_CPU_ENTRY_H
#define MATRIX_CPU_ENTRY_H

#include "cpu/simd/measure.h"
#include "math/matrix.h"
#include "matrix/engine.h"

enum {
    READ_AXES = 32 * REFERENCE_SUMS
};

/* For any types and strides, with no memory but the stack. */
static double measure_in_pieces(const matrix_job *job, i64 row, i64 column) {
    i64 d = job->x.columns;
    octet lanes = {0};
    for (i64 first = 0;; first += READ_AXES) {
        double x[READ_AXES];
        double y[READ_AXES];
        i64 count = MIN(READ_AXES, d - first);
        array_read(&job->x, row * d + first, count, x);
        array_read(&job->y, column * d + first, count, y);
        if (first + count == d) {
            return measure_rest(lanes, wide_row(x), wide_row(y), count);
        }
        lanes = add_eights(lanes, wide_row(x), wide_row(y), count);
    }
}

INLINE double measure_entry(const matrix_job *job, i64 row, i64 column) {
    const nmst_array *x = &job->x;
    const nmst_array *y = &job->y;
    if (x->columns <= REFERENCE_SUMS) {
        double total = 0;
        for (i64 axis = 0; axis < x->columns; axis++) {
            total = reference_add(total, array_value(x, row, axis), array_value(y, column, axis));
        }
        return total;
    }
    if (rows_are_read_in_place(x) && rows_are_read_in_place(y)) {
        return measure(row_in_place(x, row), row_in_place(y, column), (int)x->columns);
    }
    return measure_in_pieces(job, row, column);
}

static double reference_entry(const matrix_job *job, i64 row, i64 column) {
    return matrix_report(measure_entry(job, row, column), job->form, job->gamma);
}

#endif
