#include "oracle.h"
#include "math/sine.h"
#include "math/sphere.h"

#include <stdlib.h>

enum {
    MOST_RANKED = 1 << 14
};

static int compare_ranked(const void *left, const void *right) {
    const ranked *a = left;
    const ranked *b = right;
    if (a->squared != b->squared) {
        return a->squared < b->squared ? -1 : 1;
    }
    return (a->index > b->index) - (a->index < b->index);
}

/* Of the products of two rows, or of their squared differences once each is scaled. */
static double sum_of(const question *asked, const nmst_array *x, i64 row, const nmst_array *y, i64 other_row,
                     const double *scales) {
    double sums[8] = {0};
    for (i64 axis = 0; axis < asked->points.columns; axis++) {
        double a = real_at(x, row, axis);
        double b = real_at(y, other_row, axis);
        double t = scales ? a * scales[0] - b * scales[1] : 0;
        sums[axis % 8] += fabs(a) <= 1e150 && fabs(b) <= 1e150 ? (scales ? t * t : a * b) : NAN;
    }
    return sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7];
}

double oracle_distance(const question *asked, i64 query, i64 point) {
    const nmst_array *x = &asked->queries;
    const nmst_array *y = &asked->points;
    if (asked->metric == NMST_METRIC_COSINE) {
        double norms[] = {sum_of(asked, x, query, x, query, NULL), sum_of(asked, y, point, y, point, NULL)};
        return norms[0] > 0 && norms[1] > 0
                   ? sum_of(asked, x, query, y, point, (double[]){1 / sqrt(norms[0]), 1 / sqrt(norms[1])})
                   : NAN;
    }
    return asked->metric ? 0 - sum_of(asked, x, query, y, point, NULL)
                         : oracle_squared(x, query, y, point, asked->period);
}

i64 oracle_neighbors(const question *asked, i64 query, double radius, const ranked **list) {
    static ranked found[MOST_RANKED];
    EXPECT(asked->points.rows <= MOST_RANKED);
    double metres = radius;
    if (asked->are_places) {
        double half_angle = radius / (2 * NMST_EARTH_RADIUS);
        radius = half_angle < HALF_PI ? 2 * rounded_sine(half_angle) : INFINITY;
    }
    i64 count = 0;
    i64 cloud = 0;
    while (asked->point_starts && asked->query_starts[cloud + 1] <= query) {
        cloud++;
    }
    i64 first = asked->point_starts ? asked->point_starts[cloud] : 0;
    i64 end = asked->point_starts ? asked->point_starts[cloud + 1] : asked->points.rows;
    for (i64 point = first; point < end; point++) {
        double squared = oracle_distance(asked, query, point);
        bool is_left_out = (asked->is_self && point == query) || (asked->removed && asked->removed[point]) ||
                           (asked->mask && real_at(asked->mask, point, 0) != 0);
        bool is_reported_within = asked->are_places && squared >= 0 && sphere_arc(sqrt(squared)) <= metres;
        if (!is_left_out &&
            ((asked->are_places ? sqrt(squared) : oracle_reported(asked, squared)) <= radius || is_reported_within)) {
            found[count++] = (ranked){squared, asked->counts_within_clouds ? point - first : point};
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
    if (asked->metric) {
        return asked->metric == NMST_METRIC_COSINE ? squared / 2 : squared;
    }
    return asked->is_squared ? squared : sqrt(squared);
}

bool is_close(double found, double expected, double relative, double absolute) {
    return found == expected || (isnan(found) && isnan(expected)) ||
           fabs(found - expected) <= relative * fabs(expected) + absolute;
}
