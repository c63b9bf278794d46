/* Reads one of a caller's points: a row of any type and strides, or a place, as its unit vector. */
#ifndef GPU_SOURCE_H
#define GPU_SOURCE_H

#include "gpu/prelude.h"

typedef struct {
    GLOBAL const u8 *values;
    unit_vector place;
    double scale;
} source_row;

INLINE double source_degrees(pack_arguments pack, layout array, GLOBAL const u8 *degrees, i64 row) {
    return element_load(degrees + layout_element(array, pack.columns, pack.first + row), array.type);
}

INLINE double source_scale(layout scales, GLOBAL const u8 *extras, i64 row) {
    return scales.present ? ELEMENT(double, extras + layout_offset(scales, row, 0)) : 1;
}

INLINE source_row source_open(pack_arguments pack, GLOBAL const u8 *values, GLOBAL const u8 *extras, i64 row) {
    source_row point = {values, {0, 0, 0}, 1};
    if (pack.grid.cell_columns) {
        fitted_pixel pixel = fitted_find(pack.grid, (GLOBAL const i32 *)extras, pack.first + row);
        point.place = fitted_vector((GLOBAL const double *)values, pixel);
    } else if (pack.latitudes.present) {
        point.place = sphere_vector(source_degrees(pack, pack.source, values, row),
                                    source_degrees(pack, pack.latitudes, extras, row));
    } else {
        point.values += layout_offset(pack.source, pack.first + row, 0);
        point.scale = source_scale(pack.scales, extras, pack.first + row);
    }
    return point;
}

INLINE double source_coordinate(pack_arguments pack, source_row point, int axis) {
    if (pack.latitudes.present) { /* as a grid's map is too */
        return axis == 0 ? point.place.x : axis == 1 ? point.place.y : point.place.z;
    }
    double x = element_load(point.values + layout_offset(pack.source, 0, axis), pack.source.type);
    return pack.scales.present ? x * point.scale : x;
}

#endif
