/* A sequence of points, as the engines read it. */
#ifndef BASE_POINTS_H
#define BASE_POINTS_H

#include "base/array.h"

/* Row numbers fit in 31 bits inside every engine. */
#define MOST_POINTS 0x7FFF0000
/* Keeps the largest squared distance finite, and a row's size in 32 bits. */
#define MOST_DIMENSIONS (1 << 24)

typedef struct {
    nmst_array array;
    i64 count;
    int d;
} point_set;

INLINE point_set points_of(const nmst_array *array) {
    return (point_set){.array = *array, .count = array->rows, .d = (int)array->columns};
}

/* Whether the coordinates need float64. */
INLINE bool points_are_wide(const point_set *points) {
    return element_is_wide(points->array.type);
}

/* Writes count × d values, for a set on the host. */
INLINE void points_read(const point_set *points, i64 first, i64 count, double *values) {
    array_read(&points->array, first * points->d, count * points->d, values);
}

INLINE bool point_is_valid(const double *point, int d) {
    bool valid = true;
    for (int axis = 0; axis < d; axis++) {
        valid &= coordinate_is_valid(point[axis]);
    }
    return valid;
}

#endif
