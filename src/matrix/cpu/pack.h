/* Packs rows into panels, and gives each row its floor: see kernels.h. docs/bounds.md derives the constants. */
#ifndef MATRIX_CPU_PACK_H
#define MATRIX_CPU_PACK_H

#include "matrix/cpu/kernels.h"
#include "matrix/cpu/real.h"

/* The most terms in one running sum. The sums of such blocks are added in float64. */
#define SUM_AXES 128

/* The product is trusted where a squared distance is at least this fraction of the two rows' squared norms. */
#define TRUSTED_FRACTION BY_TYPE(1.0 / 3, 1.0 / 16)

/* From this squared distance on, terms that underflowed do not matter. */
#define UNDERFLOW_FLOOR BY_TYPE(0x1p-90, 0x1p-960)

/* Between values that are 0 or at least this large, no squared difference underflows. */
#define LEAST_SAFE_VALUE BY_TYPE(0x1p-35, 0x1p-440)

/* Returns whether any value is too small to be safe. */
INLINE bool pack_plain(const double *values, i64 count, double scale, real *to, i64 width) {
    i64 unsafe = 0;
    for (i64 axis = 0; axis < count; axis++) {
        unsafe |= (values[axis] != 0) & (fabs(values[axis]) < LEAST_SAFE_VALUE / scale);
    }
    for (i64 axis = 0; axis < count; axis++) {
        to[axis * width] = (real)(values[axis] * scale);
    }
    return unsafe;
}

/* Returns the sum of the squares of what it stored. */
INLINE double pack_centred(const double *values, const double *centre, i64 count, double scale, real *to, i64 width) {
    double norm = 0;
    for (i64 axis = 0; axis < count; axis++) {
        real value = (real)((values[axis] - centre[axis]) * scale);
        to[axis * width] = value;
        norm += (double)value * value;
    }
    return norm;
}

static void pack_row(const matrix_frame *frame, const nmst_array *rows, i64 row, real *plain, real *centred,
                     i64 width) {
    i64 d = rows->columns;
    bool unsafe = false;
    double norm = 0;
    for (i64 first = 0; first < d; first += SUM_AXES) {
        double values[SUM_AXES];
        i64 count = MIN(SUM_AXES, d - first);
        array_read(rows, row * d + first, count, values);
        unsafe |= pack_plain(values, count, frame->scale, plain + first * width, width);
        if (frame->centre) {
            norm += pack_centred(values, frame->centre + first, count, frame->scale, centred + first * width, width);
        }
    }
    plain[(d + PANEL_FLOOR) * width] = (real)(unsafe ? UNDERFLOW_FLOOR : 0);
    if (frame->centre) {
        centred[(d + PANEL_NORM) * width] = (real)norm;
        centred[(d + PANEL_FLOOR) * width] = (real)(norm * TRUSTED_FRACTION + UNDERFLOW_FLOOR);
    }
}

/* A padding row: zeros, with a floor that every entry passes. */
static void pack_padding(real *to, i64 d, i64 width) {
    for (i64 line = 0; line < d + PANEL_EXTRA_LINES; line++) {
        to[line * width] = line == d + PANEL_FLOOR ? -INFINITY : 0;
    }
}

static void pack(const matrix_frame *frame, const nmst_array *rows, const matrix_operand *operand, int width) {
    for (i64 first = 0; first < operand->count; first += width) {
        real *plain = (real *)operand->plain + first * (rows->columns + PANEL_EXTRA_LINES);
        real *centred = (real *)operand->centred + first * (rows->columns + PANEL_EXTRA_LINES);
        for (i64 i = 0; i < width; i++) {
            if (first + i < operand->count) {
                pack_row(frame, rows, operand->first + first + i, plain + i, centred + i, width);
            } else {
                pack_padding(plain + i, rows->columns, width);
                pack_padding(centred + i, rows->columns, width);
            }
        }
    }
}

#endif
