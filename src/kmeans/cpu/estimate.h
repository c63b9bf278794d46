/* Estimates of the reference distance from a row to a centre. Where both are float32, so is the arithmetic; otherwise
 * an estimate is the reference itself. See "Estimates in float32" in docs/bounds.md. */
#ifndef KMEANS_CPU_ESTIMATE_H
#define KMEANS_CPU_ESTIMATE_H

#include "cpu/simd/measure.h"
#include "cpu/simd/words.h"
#include "kmeans/cpu/state.h"

#define LEAST_ESTIMATE 0x1p-80F

INLINE double measure_distance(const cpu_clustering *self, row_view x, i32 centre) {
    return measure(x, wide_row(self->centres + (i64)centre * self->d), self->d);
}

INLINE float_vec add_squares(float_vec sums, const float *x, const float *y) {
    float_vec differences = floats_load(x) - floats_load(y);
    return floats_multiply_add(differences, differences, sums);
}

INLINE float rough_distance(const float *x, const float *y, i64 d) {
    float_vec even = {0};
    float_vec odd = {0};
    i64 axis = 0;
    for (; axis + 2 * FLOAT_LANES <= d; axis += 2 * FLOAT_LANES) {
        even = add_squares(even, x + axis, y + axis);
        odd = add_squares(odd, x + axis + FLOAT_LANES, y + axis + FLOAT_LANES);
    }
    if (axis + FLOAT_LANES <= d) {
        even = add_squares(even, x + axis, y + axis);
        axis += FLOAT_LANES;
    }
    float total = floats_total(even + odd);
    for (; axis < d; axis++) {
        total += (x[axis] - y[axis]) * (x[axis] - y[axis]);
    }
    return total;
}

INLINE double estimate_distance(const cpu_clustering *self, row_view x, i32 centre) {
    if (self->slack > 0) {
        float rough = rough_distance((const float *)x.values, self->narrow_centres + (i64)centre * self->d, self->d);
        if (rough >= LEAST_ESTIMATE && rough < INFINITY) {
            return rough;
        }
    }
    return measure_distance(self, x, centre);
}

/* Whether the references might tie, or be in the other order. */
INLINE bool estimates_overlap(const cpu_clustering *self, double one, double other) {
    return fabs(one - other) < 3 * self->slack * MIN(one, other);
}

#endif
