/* The cell of a grid that holds a place, where a cheap estimate leaves no doubt. geo/cells.c makes the estimates.
 *
 * The globe is cut into tiles of one degree, and a map gives each tile's record: cubics in the longitude and the
 * latitude, for the column and for the row, and a margin for their error. */
#ifndef MATH_CELL_ESTIMATE_H
#define MATH_CELL_ESTIMATE_H

#include "math/element.h"

#define NO_CELL (-1)
#define DOUBTFUL_CELL (-2)

enum {
    TILE_COLUMNS = 360,
    TILE_ROWS = 180,
    CUBIC_TERMS = 4,
    CUBIC_WORDS = CUBIC_TERMS * CUBIC_TERMS, /* by power of the latitude, then of the longitude */
    CUBIC_MARGIN = 2 * CUBIC_WORDS,
    CUBIC_RECORD_WORDS
};

typedef struct {
    i32 rows;
    i32 columns;
    i32 has_map;
    i32 unused;
} cell_shape;

typedef struct {
    layout cells;
    cell_shape shape;
    i64 count;
} cell_arguments;

typedef struct {
    i32 number;
    double east; /* degrees from the tile's middle */
    double north;
} tile_place;

INLINE bool place_has_position(double lon, double lat) {
    return fabs(lon) <= 360 && fabs(lat) <= 90;
}

/* For a place that has a position. */
INLINE tile_place tile_of(double lon, double lat) {
    i32 column = (i32)(lon + 540);
    i32 row = MIN((i32)(lat + 90), TILE_ROWS - 1);
    tile_place at = {row * TILE_COLUMNS + column % TILE_COLUMNS, lon - (column - 539.5), lat - (row - 89.5)};
    return at;
}

INLINE double cubic_at(GLOBAL const double *terms, double east, double north) {
    double sum = 0;
    for (int power = CUBIC_TERMS - 1; power >= 0; power--) {
        GLOBAL const double *own = terms + (i64)power * CUBIC_TERMS;
        sum = sum * north + (((own[3] * east + own[2]) * east + own[1]) * east + own[0]);
    }
    return sum;
}

/* From a position in cells. NaN lies in none. */
INLINE i32 cell_at(cell_shape shape, double x, double y) {
    bool is_inside = x >= 0 && x < shape.columns && y >= 0 && y < shape.rows;
    return is_inside ? (i32)y * shape.columns + (i32)x : NO_CELL;
}

INLINE i32 cell_estimate(cell_shape shape, GLOBAL const i32 *map, GLOBAL const double *records, double lon,
                         double lat) {
    if (!place_has_position(lon, lat)) {
        return NO_CELL;
    }
    tile_place at = tile_of(lon, lat);
    if (!shape.has_map || map[at.number] < 0) {
        return DOUBTFUL_CELL;
    }
    GLOBAL const double *record = records + (i64)map[at.number] * CUBIC_RECORD_WORDS;
    double x = cubic_at(record, at.east, at.north);
    double y = cubic_at(record + CUBIC_WORDS, at.east, at.north);
    double margin = record[CUBIC_MARGIN];
    if (x + margin < 0 || y + margin < 0 || x - margin > shape.columns || y - margin > shape.rows) {
        return NO_CELL;
    }
    i32 cell = cell_at(shape, x - margin, y - margin);
    return cell != NO_CELL && cell == cell_at(shape, x + margin, y + margin) ? cell : DOUBTFUL_CELL;
}

#endif
