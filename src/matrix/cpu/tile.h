/* A tile of squared distances in registers, from two panels: by direct differences, or by a product. */
#ifndef MATRIX_CPU_TILE_H
#define MATRIX_CPU_TILE_H

#include "cpu/product/tile.h"
#include "matrix/cpu/pack.h"

/* The registers are laid out as in cpu/product/tile.h, whose sums are 32 bits wide. */
enum {
    TILE_SUMS = TILE_ROWS * TILE_VECS,
    REAL_COLUMNS = TILE_VECS * REAL_LANES
};

INLINE void sum_block(const real *x, const real *y, i64 count, bool is_product, real_vec sums[TILE_SUMS]) {
    UNROLLED for (int i = 0; i < TILE_SUMS; i++) {
        sums[i] = real_splat(0);
    }
    const real *end = x + count * TILE_ROWS;
    do {
        UNROLLED for (int i = 0; i < TILE_SUMS; i++) {
            real_vec a = real_splat(x[i / TILE_VECS]);
            real_vec b = real_load(y + i % TILE_VECS * REAL_LANES);
            sums[i] = is_product ? real_multiply_add_row(x, i / TILE_VECS, b, sums[i])
                                 : real_multiply_add(a - b, a - b, sums[i]);
        }
        x += TILE_ROWS;
        y += REAL_COLUMNS;
    } while (x < end);
}

INLINE void sum_blocks(const real *x, const real *y, i64 d, bool is_product, real *result) {
    enum {
        ENTRIES = TILE_ROWS * REAL_COLUMNS
    };
    double totals[ENTRIES] = {0};
    for (i64 first = 0; first < d; first += SUM_AXES) {
        real_vec sums[TILE_SUMS];
        sum_block(x + first * TILE_ROWS, y + first * REAL_COLUMNS, MIN(SUM_AXES, d - first), is_product, sums);
        UNROLLED for (int i = 0; i < TILE_SUMS; i++) {
            real_store(result + i * REAL_LANES, sums[i]);
        }
        for (int i = 0; i < ENTRIES; i++) {
            totals[i] += result[i];
        }
    }
    for (int i = 0; i < ENTRIES; i++) {
        result[i] = (real)totals[i];
    }
}

/* The sum of the two rows' values in one of the panels' extra lines, for a vector of the tile. */
INLINE real_vec pair_sum(const real *x, const real *y, i64 line, int i) {
    return real_splat(x[line * TILE_ROWS + i / TILE_VECS]) +
           real_load(y + line * REAL_COLUMNS + i % TILE_VECS * REAL_LANES);
}

/* Returns whether any entry is in doubt: below its floor, above `ceiling`, or NaN. `doubts` has a bit for each. */
INLINE bool measure_tile(const real *x, const real *y, i64 d, bool is_product, real ceiling, real *squares,
                         u32 doubts[TILE_SUMS]) {
    real_vec sums[TILE_SUMS];
    if (d <= SUM_AXES) {
        sum_block(x, y, d, is_product, sums);
    } else {
        sum_blocks(x, y, d, is_product, squares);
        UNROLLED for (int i = 0; i < TILE_SUMS; i++) {
            sums[i] = real_load(squares + i * REAL_LANES);
        }
    }
    u32 any = 0;
    UNROLLED for (int i = 0; i < TILE_SUMS; i++) {
        real_vec squared =
            is_product ? real_multiply_add(sums[i], real_splat(-2), pair_sum(x, y, d + PANEL_NORM, i)) : sums[i];
        real_store(squares + i * REAL_LANES, squared);
        doubts[i] = real_outside(squared, pair_sum(x, y, d + PANEL_FLOOR, i), real_splat(ceiling));
        any |= doubts[i];
    }
    return any;
}

#endif
