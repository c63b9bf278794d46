#include "base/points.h"

#include <string.h>

#include "math/row_class.h"

enum {
    PLACES_AT_ONCE = 128,
    HASHED_AT_ONCE = 512
};

nmst_status points_check_columns(const nmst_array *array, const char *name) {
    if (array->columns < 1 || array->columns > MOST_DIMENSIONS) {
        return FAIL(NMST_ERROR_VALUE, "%s must have from 1 to %d columns, not %lld", name, MOST_DIMENSIONS,
                    (long long)array->columns);
    }
    return NMST_OK;
}

nmst_status points_check_rows(const nmst_array *array, const char *name) {
    if (array->rows > MOST_POINTS) {
        return FAIL(NMST_ERROR_VALUE, "%s may have at most %d rows, not %lld", name, MOST_POINTS,
                    (long long)array->rows);
    }
    return NMST_OK;
}

static point_set made_places(const nmst_array *given) {
    nmst_grid *grid = (int)given->type == PLACES_OF_GRID ? given->data : NULL;
    nmst_array shape = {.type = NMST_FLOAT64,
                        .location = NMST_HOST,
                        .rows = grid ? grid->rows : given->rows,
                        .columns = grid ? grid->layout.columns : given->columns};
    return (point_set){.array = shape,
                       .are_places = true,
                       .count = array_size(&shape),
                       .d = 3,
                       .grid = grid,
                       .vectors = grid ? NULL : given->data};
}

nmst_status points_of_places(const nmst_places *places, const char *name, point_set *points) {
    if (!places) {
        return FAIL(NMST_ERROR_VALUE, "%s is NULL", name);
    }
    int type = (int)places->lon.type;
    if ((type == PLACES_OF_GRID || type == PLACES_OF_VECTORS) && places->lon.data) {
        *points = made_places(&places->lon);
        return NMST_OK;
    }
    TRY(array_check(&places->lon, "lon"));
    TRY(array_check_shape(&places->lat, "lat", places->lon.rows, places->lon.columns));
    if (places->lon.location != places->lat.location) {
        return FAIL(NMST_ERROR_DEVICE, "lon and lat must be on the same device");
    }
    *points = (point_set){
        .array = places->lon, .latitudes = places->lat, .are_places = true, .count = array_size(&places->lon), .d = 3};
    return NMST_OK;
}

double points_host_bytes(const point_set *points) {
    if (points->grid) {
        return (double)(points->grid->word_count * (i64)sizeof(double) + points->grid->cell_count * (i64)sizeof(i32));
    }
    return array_host_bytes(&points->array) * (points->vectors ? 3 : 1) + array_host_bytes(&points->latitudes);
}

point_set points_part(const point_set *points, i64 first, i64 most) {
    point_set part = *points;
    i64 width = points->are_places ? points->array.columns : 1;
    bool is_within_row = first % width > 0 || most < width;
    i64 rows = is_within_row ? 1 : MIN(most / width, points->array.rows - first / width);
    part.count = is_within_row ? MIN(most, width - first % width) : rows * width;
    for (int i = 0; i < 1 + (points_are_degrees(points) || points_are_scaled(points)); i++) {
        nmst_array *array = i ? &part.latitudes : &part.array;
        *array = array_rows(array, first / width, rows);
        *array = is_within_row ? array_columns(array, first % width, part.count) : *array;
    }
    part.first_pixel += first;
    part.vectors = points->vectors ? points->vectors + 3 * first : NULL;
    return part;
}

WITH_WIDER_VECTORS static void convert_places(const double *lon, const double *lat, i64 count,
                                              double *restrict values) {
    for (i64 i = 0; i < count; i++) {
        unit_vector vector = sphere_vector(lon[i], lat[i]);
        values[3 * i] = vector.x;
        values[3 * i + 1] = vector.y;
        values[3 * i + 2] = vector.z;
    }
}

WITH_WIDER_VECTORS static void scale_row(double *values, int d, double scale) {
    for (int axis = 0; axis < d; axis++) {
        values[axis] *= scale;
    }
}

/* With no `y`, from the origin. */
INLINE double distance_between(const double *x, const double *y, i64 d) {
    double sums[REFERENCE_SUMS] = {0};
    i64 axis = 0;
    for (; axis + REFERENCE_SUMS <= d; axis += REFERENCE_SUMS) {
        for (int i = 0; i < REFERENCE_SUMS; i++) {
            sums[i] = reference_add(sums[i], x[axis + i], y ? y[axis + i] : 0);
        }
    }
    double total = 0;
    for (int i = 0; i < REFERENCE_SUMS; i++) {
        total += axis + i < d ? reference_add(sums[i], x[axis + i], y ? y[axis + i] : 0) : sums[i];
    }
    return total;
}

WITH_WIDER_VECTORS static double scale_of(const double *point, int d) {
    double norm = distance_between(point, NULL, d);
    return norm < LARGEST_COORDINATE || point_is_valid(point, d) ? metric_scale(norm) : NAN;
}

double point_scale(const double *point, int d) {
    return scale_of(point, d);
}

void points_make_units(double *values, i64 count, int d) {
    for (i64 row = 0; row < count; row++) {
        scale_row(values + row * d, d, scale_of(values + row * d, d));
    }
}

void points_read(const point_set *points, i64 first, i64 count, double *values) {
    if (!points->are_places) {
        array_read(&points->array, first * points->d, count * points->d, values);
        for (i64 row = 0; points_are_scaled(points) && row < count; row++) {
            scale_row(values + row * points->d, points->d, *points_scales(points, first + row));
        }
        return;
    }
    if (points->grid) {
        grid_read(points->grid, points->first_pixel + first, count, values);
        return;
    }
    if (points->vectors) {
        memcpy(values, points->vectors + 3 * first, 3 * sizeof(double) * (size_t)MAX(count, 0));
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
    return distance_between(x, y, d);
}

WITH_WIDER_VECTORS static u64 hash_terms(const double *values, i64 first, i64 count) {
    u64 sum = 0;
    for (i64 i = 0; i < count; i++) {
        sum += class_term(values[i], first + i);
    }
    return sum;
}

u64 row_hash(const nmst_array *rows, i64 row) {
    u64 sum = 0;
    for (i64 first = 0; first < rows->columns; first += HASHED_AT_ONCE) {
        double values[HASHED_AT_ONCE];
        i64 count = MIN(HASHED_AT_ONCE, rows->columns - first);
        array_read(rows, row * rows->columns + first, count, values);
        sum += hash_terms(values, first, count);
    }
    return sum | 1;
}
