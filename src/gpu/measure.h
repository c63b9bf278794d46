/* The reference distance between two of a caller's rows. REFERENCE_SUMS neighbouring threads compute it, one for each
 * accumulator. */
#ifndef GPU_MEASURE_H
#define GPU_MEASURE_H

#include "gpu/prelude.h"

#define TERMS_IN_FLIGHT 8

/* Issues a batch of loads before using the first, to hide their latency. */
INLINE double sum_typed(GLOBAL const u8 *x, layout x_layout, GLOBAL const u8 *y, layout y_layout, int d) {
    double sum = 0;
    for (int first = (int)(thread_number() % REFERENCE_SUMS); first < d; first += TERMS_IN_FLIGHT * REFERENCE_SUMS) {
        double xs[TERMS_IN_FLIGHT];
        double ys[TERMS_IN_FLIGHT];
        UNROLL
        for (int i = 0; i < TERMS_IN_FLIGHT; i++) {
            int axis = MIN(first + i * REFERENCE_SUMS, d - 1);
            xs[i] = element_load(x + layout_offset(x_layout, 0, axis), x_layout.type);
            ys[i] = element_load(y + layout_offset(y_layout, 0, axis), y_layout.type);
        }
        UNROLL
        for (int i = 0; i < TERMS_IN_FLIGHT; i++) {
            sum = first + i * REFERENCE_SUMS < d ? reference_add(sum, xs[i], ys[i]) : sum;
        }
    }
    return sum;
}

INLINE layout layout_as(layout array, int type) {
    array.type = type;
    return array;
}

/* This thread's accumulator. Float32, the usual type, gets a specialised loop. */
INLINE double measure_sum(GLOBAL const u8 *x, layout x_layout, i64 x_row, GLOBAL const u8 *y, layout y_layout,
                          i64 y_row, int d) {
    x += layout_offset(x_layout, x_row, 0);
    y += layout_offset(y_layout, y_row, 0);
    if (x_layout.type == TYPE_FLOAT32 && y_layout.type == TYPE_FLOAT32) {
        return sum_typed(x, layout_as(x_layout, TYPE_FLOAT32), y, layout_as(y_layout, TYPE_FLOAT32), d);
    }
    return sum_typed(x, x_layout, y, y_layout, d);
}

/* The distance. The first of the threads calls this, once each has stored its accumulator in sums[thread_number()]. */
INLINE double measure_total(IN_LOCAL const double *sums) {
    double total = 0;
    for (u32 i = 0; i < REFERENCE_SUMS; i++) {
        total += sums[thread_number() + i];
    }
    return total;
}

#endif
