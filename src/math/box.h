/* Boxes round unit vectors. */
#ifndef MATH_BOX_H
#define MATH_BOX_H

#include "math/fitted.h"

typedef struct {
    double low[3];
    double high[3];
} vector_box;

INLINE vector_box box_empty(void) {
    return (vector_box){{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
}

/* NaN changes nothing. */
INLINE void box_add(vector_box *box, const double *vector) {
    for (int axis = 0; axis < 3; axis++) {
        box->low[axis] = vector[axis] < box->low[axis] ? vector[axis] : box->low[axis];
        box->high[axis] = vector[axis] > box->high[axis] ? vector[axis] : box->high[axis];
    }
}

/* The least that holds both. */
INLINE vector_box box_round(vector_box box, vector_box other) {
    for (int axis = 0; axis < 3; axis++) {
        box.low[axis] = MIN(box.low[axis], other.low[axis]);
        box.high[axis] = MAX(box.high[axis], other.high[axis]);
    }
    return box;
}

INLINE vector_box box_widened(vector_box box, double margin) {
    for (int axis = 0; axis < 3; axis++) {
        box.low[axis] -= margin;
        box.high[axis] += margin;
    }
    return box;
}

INLINE double box_longest_side(vector_box box) {
    return fmax(fmax(box.high[0] - box.low[0], box.high[1] - box.low[1]), box.high[2] - box.low[2]);
}

#endif
