#include "oracle.h"

#include <stdlib.h>

enum {
    MOST_RANKED = 1 << 14
};

static double wrapped(double x, double period) {
    if (isinf(period)) {
        return x;
    }
    double inside = fmod(x, period);
    inside += inside < 0 ? period : 0;
    return inside == period ? 0 : inside;
}

double oracle_squared(const nmst_array *x, i64 row, const nmst_array *y, i64 other_row, const nmst_array *period) {
    double sums[8] = {0};
    for (i64 axis = 0; axis < x->columns; axis++) {
        double a = real_at(x, row, axis);
        double b = real_at(y, other_row, axis);
        if (!(fabs(a) <= 1e150 && fabs(b) <= 1e150)) {
            return NAN;
        }
        double length = period ? real_at(period, period->rows == 1 ? 0 : axis, 0) : INFINITY;
        double t = fabs(wrapped(a, length) - wrapped(b, length));
        t = MIN(t, length - t);
        sums[axis % 8] += t * t;
    }
    return sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7];
}

static int compare_ranked(const void *left, const void *right) {
    const ranked *a = left;
    const ranked *b = right;
    if (a->squared != b->squared) {
        return a->squared < b->squared ? -1 : 1;
    }
    return (a->index > b->index) - (a->index < b->index);
}

i64 oracle_neighbors(const question *asked, i64 query, double radius, const ranked **list) {
    static ranked found[MOST_RANKED];
    EXPECT(asked->points.rows <= MOST_RANKED);
    if (asked->are_places) {
        double half_angle = radius / (2 * NMST_EARTH_RADIUS);
        radius = half_angle < M_PI / 2 ? 2 * sin(half_angle) : INFINITY;
    }
    i64 count = 0;
    for (i64 point = 0; point < asked->points.rows; point++) {
        double squared = oracle_squared(&asked->queries, query, &asked->points, point, asked->period);
        bool is_left_out = (asked->is_self && point == query) || (asked->mask && real_at(asked->mask, point, 0) != 0);
        if (!is_left_out && (asked->is_squared ? squared : sqrt(squared)) <= radius) {
            found[count++] = (ranked){squared, point};
        }
    }
    qsort(found, (size_t)count, sizeof *found, compare_ranked);
    *list = found;
    return count;
}

double oracle_reported(const question *asked, double squared) {
    if (asked->are_places) {
        return 2 * NMST_EARTH_RADIUS * asin(fmin(sqrt(squared) / 2, 1));
    }
    return asked->is_squared ? squared : sqrt(squared);
}

bool is_close(double found, double expected, double relative, double absolute) {
    return found == expected || (isnan(found) && isnan(expected)) ||
           fabs(found - expected) <= relative * fabs(expected) + absolute;
}
