#include "base/points.h"

enum {
    PLACES_AT_ONCE = 128
};

nmst_status points_check_columns(const nmst_array *array, const char *name) {
    if (array->columns < 1 || array->columns > MOST_DIMENSIONS) {
        return FAIL(NMST_ERROR_VALUE, "%s must have from 1 to %d columns, not %lld", name, MOST_DIMENSIONS,
                    (long long)array->columns);
    }
    return NMST_OK;
}

nmst_status points_of_places(const nmst_places *places, const char *name, point_set *points) {
    if (!places) {
        return FAIL(NMST_ERROR_VALUE, "%s is NULL", name);
    }
    TRY(array_check(&places->lon, "lon"));
    TRY(array_check_shape(&places->lat, "lat", places->lon.rows, places->lon.columns));
    if (places->lon.location != places->lat.location) {
        return FAIL(NMST_ERROR_DEVICE, "lon and lat must be on the same device");
    }
    *points = (point_set){places->lon, places->lat, true, array_size(&places->lon), 3, NULL};
    return NMST_OK;
}

/* Wider vectors give the same bits, since nothing is fused or reordered. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
__attribute__((target_clones("default", "avx2")))
#endif
static void
convert_places(const double *lon, const double *lat, i64 count, double *restrict values) {
    for (i64 i = 0; i < count; i++) {
        unit_vector vector = sphere_vector(lon[i], lat[i]);
        values[3 * i] = vector.x;
        values[3 * i + 1] = vector.y;
        values[3 * i + 2] = vector.z;
    }
}

void points_read(const point_set *points, i64 first, i64 count, double *values) {
    if (!points->are_places) {
        array_read(&points->array, first * points->d, count * points->d, values);
        return;
    }
    for (i64 done = 0; done < count; done += PLACES_AT_ONCE) {
        double lon[PLACES_AT_ONCE];
        double lat[PLACES_AT_ONCE];
        i64 some = MIN(PLACES_AT_ONCE, count - done);
        array_read(&points->array, first + done, some, lon);
        array_read(&points->latitudes, first + done, some, lat);
        convert_places(lon, lat, some, values + 3 * done);
    }
}

double point_distance(const double *x, const double *y, i64 d) {
    double sums[REFERENCE_SUMS] = {0};
    i64 axis = 0;
    for (; axis + REFERENCE_SUMS <= d; axis += REFERENCE_SUMS) {
        for (int i = 0; i < REFERENCE_SUMS; i++) {
            sums[i] = reference_add(sums[i], x[axis + i], y[axis + i]);
        }
    }
    double total = 0;
    for (int i = 0; i < REFERENCE_SUMS; i++) {
        total += axis + i < d ? reference_add(sums[i], x[axis + i], y[axis + i]) : sums[i];
    }
    return total;
}
