/* The reference distance of one pair of rows, with its eight accumulators across the vector lanes. */
#ifndef CPU_SIMD_MEASURE_H
#define CPU_SIMD_MEASURE_H

#include "cpu/row.h"
#include "cpu/simd/distance.h"

INLINE vec row_load(row_view row, i64 axis) {
    return target_load(row.values, axis, row.wide ? WIDE_POINTS : NARROW_POINTS);
}

/* Adds the terms of the first `count` axes, rounded down to a multiple of eight. */
INLINE octet add_eights_by(metric_kind metric, octet lanes, row_view x, row_view y, i64 count) {
    for (i64 axis = 0; axis + REFERENCE_SUMS <= count; axis += REFERENCE_SUMS) {
        for (i64 i = 0; i < OCTET_VECS; i++) {
            vec one = row_load(x, axis + i * LANES);
            vec other = row_load(y, axis + i * LANES);
            lanes.part[i] += metric == METRIC_INNER ? one * other : (one - other) * (one - other);
        }
    }
    return lanes;
}

/* Finishes a distance. `lanes` holds the accumulators of any earlier axes, whose number is a multiple of eight. */
INLINE double measure_rest_by(metric_kind metric, octet lanes, row_view x, row_view y, i64 d) {
    lanes = add_eights_by(metric, lanes, x, y, d);
    i64 axis = d & -(i64)REFERENCE_SUMS;
    double sums[REFERENCE_SUMS];
    octet_store(sums, lanes);
    double total = 0;
    for (int i = 0; i < REFERENCE_SUMS; i++) {
        total +=
            axis + i < d ? metric_add(metric, sums[i], row_value(x, axis + i), row_value(y, axis + i), 0) : sums[i];
    }
    return metric_finish(metric, total);
}

/* Each combination of float32 and float64 gets its own loop. By symmetry, the two mixed ones share theirs. */
INLINE double measure_by(metric_kind metric, row_view x, row_view y, int d) {
    octet none = {0};
    if (x.wide != y.wide) {
        return measure_rest_by(metric, none, (row_view){x.wide ? x.values : y.values, true},
                               (row_view){x.wide ? y.values : x.values, false}, d);
    }
    return x.wide ? measure_rest_by(metric, none, (row_view){x.values, true}, (row_view){y.values, true}, d)
                  : measure_rest_by(metric, none, (row_view){x.values, false}, (row_view){y.values, false}, d);
}

INLINE octet add_eights(octet lanes, row_view x, row_view y, i64 count) {
    return add_eights_by(METRIC_EUCLIDEAN, lanes, x, y, count);
}

INLINE double measure_rest(octet lanes, row_view x, row_view y, i64 d) {
    return measure_rest_by(METRIC_EUCLIDEAN, lanes, x, y, d);
}

static double measure(row_view x, row_view y, int d) {
    return measure_by(METRIC_EUCLIDEAN, x, y, d);
}

#endif
