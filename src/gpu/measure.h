/* The reference distance between two of a caller's rows. REFERENCE_SUMS neighbouring threads compute it, one for each
 * accumulator. */
#ifndef GPU_MEASURE_H
#define GPU_MEASURE_H

#include "gpu/prelude.h"

#define TERMS_IN_FLIGHT 8

typedef struct {
    metric_kind metric;
    double x_scale; /* of METRIC_COSINE */
    double y_scale;
} pair_metric;

/* Issues a batch of loads before using the first, to hide their latency. */
INLINE double sum_typed(GLOBAL const u8 *x, layout x_layout, GLOBAL const u8 *y, layout y_layout, int d,
                        pair_metric how) {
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
            bool is_scaled = how.metric == METRIC_COSINE;
            double next = metric_add(how.metric, sum, is_scaled ? xs[i] * how.x_scale : xs[i],
                                     is_scaled ? ys[i] * how.y_scale : ys[i], 0);
            sum = first + i * REFERENCE_SUMS < d ? next : sum;
        }
    }
    return sum;
}

INLINE layout layout_as(layout array, int type) {
    array.type = type;
    return array;
}

/* This thread's accumulator. Float32, the usual type, gets a specialised loop. */
INLINE double measure_sum_by(GLOBAL const u8 *x, layout x_layout, i64 x_row, GLOBAL const u8 *y, layout y_layout,
                             i64 y_row, int d, pair_metric how) {
    x += layout_offset(x_layout, x_row, 0);
    y += layout_offset(y_layout, y_row, 0);
    if (x_layout.type == TYPE_FLOAT32 && y_layout.type == TYPE_FLOAT32) {
        return sum_typed(x, layout_as(x_layout, TYPE_FLOAT32), y, layout_as(y_layout, TYPE_FLOAT32), d, how);
    }
    return sum_typed(x, x_layout, y, y_layout, d, how);
}

INLINE double measure_sum(GLOBAL const u8 *x, layout x_layout, i64 x_row, GLOBAL const u8 *y, layout y_layout,
                          i64 y_row, int d) {
    pair_metric plain = {METRIC_EUCLIDEAN, 1, 1};
    return measure_sum_by(x, x_layout, x_row, y, y_layout, y_row, d, plain);
}

/* The distance. The first of the threads calls this, once each has stored its accumulator in sums[thread_number()]. */
INLINE double measure_total(IN_LOCAL const double *sums) {
    double total = 0;
    for (u32 i = 0; i < REFERENCE_SUMS; i++) {
        total += sums[thread_number() + i];
    }
    return total;
}

/* The whole distance by one thread, for short rows. */
INLINE double measure_alone(GLOBAL const u8 *x, layout x_layout, i64 x_row, GLOBAL const u8 *y, layout y_layout,
                            i64 y_row, int d) {
    double total = 0;
    for (int first = 0; first < MIN(d, REFERENCE_SUMS); first++) {
        double sum = 0;
        for (int axis = first; axis < d; axis += REFERENCE_SUMS) {
            sum = reference_add(sum, element_load(x + layout_offset(x_layout, x_row, axis), x_layout.type),
                                element_load(y + layout_offset(y_layout, y_row, axis), y_layout.type));
        }
        total += sum;
    }
    return total;
}

#endif
