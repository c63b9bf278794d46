/* What every device needs to locate and to finish an entry of a matrix. */
#ifndef MATH_MATRIX_H
#define MATH_MATRIX_H

#include "math/metric.h"

/* Where entry (row, column) of an n × n matrix lies in condensed order. The column is beyond the row. */
INLINE i64 condensed_position(i64 n, i64 row, i64 column) {
    return row * (2 * n - row - 1) / 2 + column - row - 1;
}

INLINE double matrix_report(double squared, int form, double gamma) {
    return form == FORM_RBF ? exp(-gamma * squared) : metric_report(squared, form);
}

#endif
