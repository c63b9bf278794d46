/* The unit vector of a pixel of a fitted grid. geo/fit.c makes these.
 *
 * The grid is cut into square cells, and a map gives each cell's record. A record holds the cell's own vectors, or a
 * polynomial in the row and the column that serves a whole tile of cells. */
#ifndef MATH_FITTED_H
#define MATH_FITTED_H

#include "math/sphere.h"

#define CELL_SIDE 32
#define FIT_TERMS 8    /* along each axis: the degree is one less */
#define NO_RECORD (-1) /* the cell's pixels have no position */

/* The words of a polynomial's record. It takes (row − middle) × scale, which runs from −1 to 1 over the tile. */
enum {
    FIT_ROW_MIDDLE,
    FIT_ROW_SCALE,
    FIT_COLUMN_MIDDLE,
    FIT_COLUMN_SCALE,
    FIT_SIDE,             /* of the tile */
    FIT_COEFFICIENTS = 8, /* by component, power of the column, and power of the row */
    FIT_WORDS = FIT_COEFFICIENTS + 3 * FIT_TERMS * FIT_TERMS,
    EXACT_WORDS = 3 * CELL_SIDE * CELL_SIDE,
    RECORD_GRAIN = 8 /* words */
};

/* A window of the grid, and the map that covers it. */
typedef struct {
    i32 first_row;
    i32 first_column;
    i32 first_cell_row;
    i32 first_cell_column;
    i32 cell_columns; /* 0 where there is no grid */
    i32 columns;
} fitted_layout;

/* An entry of the map. */
INLINE i32 fitted_entry(i64 first_word, bool is_exact) {
    return (i32)(first_word / RECORD_GRAIN * 2 + is_exact);
}

INLINE i64 fitted_word(i32 entry) {
    return (i64)(entry / 2) * RECORD_GRAIN;
}

INLINE bool fitted_is_exact(i32 entry) {
    return entry % 2 == 1;
}

/* Here and below, rows and columns are those of the whole grid. */
INLINE i64 fitted_cell(fitted_layout grid, i32 row, i32 column) {
    return (i64)(row / CELL_SIDE - grid.first_cell_row) * grid.cell_columns + column / CELL_SIDE -
           grid.first_cell_column;
}

INLINE int fitted_exact_word(i32 row, i32 column) {
    return 3 * (row % CELL_SIDE * CELL_SIDE + column % CELL_SIDE);
}

INLINE double fitted_down(GLOBAL const double *record, double row) {
    return (row - record[FIT_ROW_MIDDLE]) * record[FIT_ROW_SCALE];
}

INLINE double fitted_across(GLOBAL const double *record, double column) {
    return (column - record[FIT_COLUMN_MIDDLE]) * record[FIT_COLUMN_SCALE];
}

/* The coefficient of one power of the column, on one row. Horner's rule goes down the rows first on every device, so
 * that this half can be done once for a whole run of pixels, with the same bits. */
INLINE double fitted_on_row(GLOBAL const double *record, int component, int power, double down) {
    GLOBAL const double *terms = &record[FIT_COEFFICIENTS + (component * FIT_TERMS + power) * FIT_TERMS];
    double sum = terms[FIT_TERMS - 1];
    for (int i = FIT_TERMS - 2; i >= 0; i--) {
        sum = sum * down + terms[i];
    }
    return sum;
}

INLINE double fitted_component(GLOBAL const double *record, int component, double down, double across) {
    double sum = fitted_on_row(record, component, FIT_TERMS - 1, down);
    for (int power = FIT_TERMS - 2; power >= 0; power--) {
        sum = sum * across + fitted_on_row(record, component, power, down);
    }
    return sum;
}

INLINE unit_vector fitted_polynomial(GLOBAL const double *record, double row, double column) {
    double down = fitted_down(record, row);
    double across = fitted_across(record, column);
    unit_vector vector = {fitted_component(record, 0, down, across), fitted_component(record, 1, down, across),
                          fitted_component(record, 2, down, across)};
    return vector;
}

typedef struct {
    i32 row;
    i32 column;
    i32 entry;
} fitted_pixel;

/* `number` counts within the window. */
INLINE fitted_pixel fitted_find(fitted_layout grid, GLOBAL const i32 *map, i64 number) {
    i32 row = grid.first_row + (i32)(number / grid.columns);
    i32 column = grid.first_column + (i32)(number % grid.columns);
    fitted_pixel pixel = {row, column, map[fitted_cell(grid, row, column)]};
    return pixel;
}

INLINE unit_vector fitted_vector(GLOBAL const double *words, fitted_pixel pixel) {
    unit_vector vector = {NAN, NAN, NAN};
    if (pixel.entry == NO_RECORD) {
        return vector;
    }
    GLOBAL const double *record = words + fitted_word(pixel.entry);
    if (!fitted_is_exact(pixel.entry)) {
        return fitted_polynomial(record, pixel.row, pixel.column);
    }
    record += fitted_exact_word(pixel.row, pixel.column);
    vector.x = record[0];
    vector.y = record[1];
    vector.z = record[2];
    return vector;
}

#endif
