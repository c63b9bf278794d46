#include "oracle.h"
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

i64 oracle_neighbors(const question *asked, i64 query, double radius, const ranked **list) {
    static ranked found[MOST_RANKED];
    EXPECT(asked->points.rows <= MOST_RANKED);
    double metres = radius;
    if (asked->are_places) {
        double half_angle = radius / (2 * NMST_EARTH_RADIUS);
        radius = half_angle < M_PI / 2 ? 2 * sin(half_angle) : INFINITY;
    }
    i64 count = 0;
    i64 cloud = 0;
    while (asked->point_starts && asked->query_starts[cloud + 1] <= query) {
        cloud++;
    }
    i64 first = asked->point_starts ? asked->point_starts[cloud] : 0;
    i64 end = asked->point_starts ? asked->point_starts[cloud + 1] : asked->points.rows;
    for (i64 point = first; point < end; point++) {
        double squared = oracle_squared(&asked->queries, query, &asked->points, point, asked->period);
        bool is_left_out = (asked->is_self && point == query) || (asked->mask && real_at(asked->mask, point, 0) != 0);
        bool is_reported_within = asked->are_places && squared >= 0 && sphere_arc(sqrt(squared)) <= metres;
        if (!is_left_out && ((asked->is_squared ? squared : sqrt(squared)) <= radius || is_reported_within)) {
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
    return asked->is_squared ? squared : sqrt(squared);
}

bool is_close(double found, double expected, double relative, double absolute) {
    return found == expected || (isnan(found) && isnan(expected)) ||
           fabs(found - expected) <= relative * fabs(expected) + absolute;
}
