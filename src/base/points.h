/* A sequence of points, as the engines read it. */
#ifndef BASE_POINTS_H
#define BASE_POINTS_H

#include "base/array.h"
#include "base/grid.h"
#include "base/memory.h"
#include "math/clouds.h"
#include "math/metric.h"

/* Row numbers fit in 31 bits inside every engine. */
#define MOST_POINTS 0x7FFF0000
/* Keeps the largest squared distance finite, and a row's size in 32 bits. */
#define MOST_DIMENSIONS (1 << 24)

/* Types that no array has. In an nmst_places they say that the data is a fitted grid, or packed unit vectors. */
enum {
    PLACES_OF_GRID = 0x47524944,
    PLACES_OF_VECTORS = 0x58595A00
};

/* How rows are divided into a batch of clouds. The layout's count is 0 if they are not. */
typedef struct {
    cloud_layout layout;
    i64 *starts; /* on the host */
} cloud_set;

INLINE i64 clouds_start(const cloud_set *clouds, i64 cloud) {
    return clouds->starts ? clouds->starts[cloud] : cloud * clouds->layout.size;
}

INLINE i64 clouds_size(const cloud_set *clouds, i64 cloud) {
    return clouds_start(clouds, cloud + 1) - clouds_start(clouds, cloud);
}

/* The rows of `array`; or the unit vectors of places. Those come from the longitudes in `array` and the latitudes, from
 * a grid, or ready made. For the last two, `array` has only the places' shape. */
typedef struct {
    nmst_array array;
    union {
        nmst_array latitudes;
        nmst_array scales; /* of METRIC_COSINE: a packed float64 column, at the array's location */
    };
    metric_kind metric; /* of rows with no period */
    bool are_places;
    i64 count;
    int d;
    const double *period; /* NULL, or one for each axis; every valid coordinate is then already wrapped */
    nmst_grid *grid;
    i64 first_pixel; /* of the grid */
    const double *vectors;
    cloud_set clouds;
} point_set;

INLINE point_set points_of(const nmst_array *array) {
    point_set points;
    memory_clear(&points, sizeof points);
    points.array = *array;
    points.count = array->rows;
    points.d = (int)array->columns;
    return points;
}

INLINE bool points_are_batch(const point_set *points) {
    return points->clouds.layout.count > 0;
}

INLINE bool points_are_scaled(const point_set *points) {
    return points->metric == METRIC_COSINE;
}

/* The cosine's scales of the host rows from `first` on. NULL for any other metric. */
INLINE const double *points_scales(const point_set *points, i64 first) {
    return points_are_scaled(points) ? (const double *)points->scales.data + first : NULL;
}

/* One cloud of a batch, as points of their own. */
INLINE point_set points_cloud(const point_set *points, i64 cloud) {
    point_set part = *points;
    part.count = clouds_size(&points->clouds, cloud);
    part.array = array_rows(&points->array, clouds_start(&points->clouds, cloud), part.count);
    if (points_are_scaled(points)) {
        part.scales = array_rows(&points->scales, clouds_start(&points->clouds, cloud), part.count);
    }
    part.clouds = (cloud_set){0};
    return part;
}

INLINE bool points_are_degrees(const point_set *points) {
    return points->are_places && !points->grid && !points->vectors;
}

/* What must travel if a GPU is to read the points. */
double points_host_bytes(const point_set *points);

/* At most `most` points, from `first` on. Places are cut between their rows, or within one. */
point_set points_part(const point_set *points, i64 first, i64 most);

INLINE metric_kind points_metric(const point_set *points) {
    if (points->are_places) {
        return METRIC_ARC;
    }
    return points->period ? METRIC_PERIODIC : points->metric;
}

INLINE metric_traits points_traits(const point_set *points) {
    return metric_traits_of(points_metric(points));
}

/* Refuses rows that are empty or too long. */
nmst_status points_check_columns(const nmst_array *array, const char *name);

/* Refuses more than MOST_POINTS rows. */
nmst_status points_check_rows(const nmst_array *array, const char *name);

/* Checks the places, and describes them as points. */
nmst_status points_of_places(const nmst_places *places, const char *name, point_set *points);

/* Whether the coordinates need float64. */
INLINE bool points_are_wide(const point_set *points) {
    return points->are_places || points_are_scaled(points) || element_is_wide(points->array.type);
}

/* Writes count × d values, for a set on the host. */
void points_read(const point_set *points, i64 first, i64 count, double *values);

/* The reference distance, on open axes. */
double point_distance(const double *x, const double *y, i64 d);

/* The metric_scale of a row, or NaN if it is invalid. */
double point_scale(const double *point, int d);

/* See math/row_class.h. */
u64 row_hash(const nmst_array *rows, i64 row);

/* Scales each of some packed rows to length 1, by its point_scale. */
void points_make_units(double *values, i64 count, int d);

INLINE bool point_is_valid(const double *point, int d) {
    bool valid = true;
    for (int axis = 0; axis < d; axis++) {
        valid &= coordinate_is_valid(point[axis]);
    }
    return valid;
}

#endif
