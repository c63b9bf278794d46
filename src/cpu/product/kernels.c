/* The product's kernels, for one instruction set. */
#include "cpu/product/pack.h"
#include "cpu/product/sift_both.h"
#include "cpu/simd/measure.h"

static double measure_inner(row_view x, row_view y, int d) {
    return measure_by(METRIC_INNER, x, y, d);
}

const filter_kernels ISA_TABLE(product) = {TILE_ROWS, TILE_COLUMNS, HAS_PAIR_PRODUCTS, HAS_DOT_PRODUCTS, pack,
                                           sift,      sift_both,    measure,           measure_inner};
