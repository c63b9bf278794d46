/* The reference distance of one pair of rows, with its eight sums across the vector lanes. */
#ifndef CPU_KERNELS_MEASURE_H
#define CPU_KERNELS_MEASURE_H

#include "cpu/kernels/distance.h"
#include "cpu/row.h"

INLINE vec row_load(row_view row, i64 axis) {
    return target_load(row.values, axis, row.wide ? WIDE_POINTS : NARROW_POINTS);
}

INLINE double measure_rows(row_view x, row_view y, int d) {
    octet lanes = {0};
    i64 axis = 0;
    for (; axis + REFERENCE_SUMS <= d; axis += REFERENCE_SUMS) {
        for (i64 i = 0; i < OCTET_VECS; i++) {
            vec difference = row_load(x, axis + i * LANES) - row_load(y, axis + i * LANES);
            lanes.part[i] += difference * difference;
        }
    }
    double sums[REFERENCE_SUMS];
    octet_store(sums, lanes);
    double total = 0;
    for (int i = 0; i < REFERENCE_SUMS; i++) {
        total += axis + i < d ? reference_add(sums[i], row_value(x, axis + i), row_value(y, axis + i)) : sums[i];
    }
    return total;
}

/* Constant widths give each case its own loop. The distance is symmetric, which saves one of them. */
static double measure(row_view x, row_view y, int d) {
    if (x.wide != y.wide) {
        return measure_rows((row_view){x.wide ? x.values : y.values, true},
                            (row_view){x.wide ? y.values : x.values, false}, d);
    }
    return x.wide ? measure_rows((row_view){x.values, true}, (row_view){y.values, true}, d)
                  : measure_rows((row_view){x.values, false}, (row_view){y.values, false}, d);
}

#endif
