/* One entry of a matrix, from the reference distance between two rows as the caller gave them. */
#ifndef CPU_KERNELS_MATRIX_ENTRY_H
#define CPU_KERNELS_MATRIX_ENTRY_H

#include "base/matrix.h"
#include "cpu/kernels/vec.h"
#include "engine.h"

enum {
    READ_AXES = 32 * REFERENCE_SUMS
};

INLINE vec load_axes(const void *values, i64 axis, bool is_narrow) {
    return is_narrow ? vec_widen((const float *)values + axis) : vec_load((const double *)values + axis);
}

/* `count` is a multiple of REFERENCE_SUMS. */
INLINE octet add_squares(octet sums, const void *x, const void *y, i64 count, bool is_narrow) {
    for (i64 axis = 0; axis < count; axis += REFERENCE_SUMS) {
        for (i64 i = 0; i < OCTET_VECS; i++) {
            vec difference = load_axes(x, axis + i * LANES, is_narrow) - load_axes(y, axis + i * LANES, is_narrow);
            sums.part[i] += difference * difference;
        }
    }
    return sums;
}

INLINE bool is_plain_row(const nmst_array *array, i64 row, nmst_type type) {
    int size = element_size(type);
    return array->type == type && array->column_stride == size && (uintptr_t)array_at(array, row, 0) % size == 0;
}

static double reference_entry(const matrix_job *job, i64 row, i64 column) {
    i64 d = job->x.columns;
    i64 whole = d - d % REFERENCE_SUMS;
    const u8 *x = array_at(&job->x, row, 0);
    const u8 *y = array_at(&job->y, column, 0);
    octet running = {0};
    if (is_plain_row(&job->x, row, NMST_FLOAT32) && is_plain_row(&job->y, column, NMST_FLOAT32)) {
        running = add_squares(running, x, y, whole, true);
    } else if (is_plain_row(&job->x, row, NMST_FLOAT64) && is_plain_row(&job->y, column, NMST_FLOAT64)) {
        running = add_squares(running, x, y, whole, false);
    } else {
        for (i64 first = 0; first < whole; first += READ_AXES) {
            double values[2][READ_AXES];
            i64 count = MIN(READ_AXES, whole - first);
            array_read(&job->x, row * d + first, count, values[0]);
            array_read(&job->y, column * d + first, count, values[1]);
            running = add_squares(running, values[0], values[1], count, false);
        }
    }
    double sums[REFERENCE_SUMS];
    octet_store(sums, running);
    double total = 0;
    for (int i = 0; i < REFERENCE_SUMS; i++) {
        if (whole + i < d) {
            sums[i] = reference_add(sums[i], element_load(x + (whole + i) * job->x.column_stride, job->x.type),
                                    element_load(y + (whole + i) * job->y.column_stride, job->y.type));
        }
        total += sums[i];
    }
    return matrix_report(total, job->form, job->gamma);
}

#endif
