/* The CPU's filter: products of packed panels, with an epilogue that tests each score against a threshold. */
#ifndef CPU_PRODUCT_SIFT_H
#define CPU_PRODUCT_SIFT_H

#include "cpu/product/packing.h"
#include "cpu/product/tile.h"

_Static_assert((int)TILE_ROWS <= MOST_TILE_ROWS && MOST_TILE_COLUMNS % TILE_COLUMNS == 0, "callers size by these");

INLINE tile segment_sums(const packing *self, const word *rows, const word *columns, i64 segment, i64 depth,
                         product_kind kind) {
    tile found;
    i64 first = self->first_value + segment * SEGMENT_WORDS;
    UNROLLED for (i64 row = 0; row < TILE_ROWS; row++) {
        UNROLLED for (i64 part = 0; part < TILE_VECS; part++) {
            found.sums[row][part] = floats_load(columns + (WORD_STARTS + segment) * TILE_COLUMNS + part * FLOAT_LANES);
        }
    }
    tile_multiply_add(&found, rows + first * TILE_ROWS, columns + first * TILE_COLUMNS, depth, kind);
    return found;
}

#if HAS_PAIR_PRODUCTS
/* Out of line, or the totals would compete with the sums for registers. */
__attribute__((noinline)) static void add_segment(const packing *self, const word *rows, const word *columns,
                                                  i64 segment, tile *restrict total) {
    i64 depth = MIN(SEGMENT_WORDS, self->depth - segment * SEGMENT_WORDS);
    tile some = segment_sums(self, rows, columns, segment, depth, PRODUCT_INT8);
    UNROLLED for (i64 row = 0; row < TILE_ROWS; row++) {
        UNROLLED for (i64 part = 0; part < TILE_VECS; part++) {
            int_vec earlier = segment ? (int_vec)total->sums[row][part] : (int_vec){0};
            total->sums[row][part] = (float_vec)(earlier + words_add_halves(some.sums[row][part]));
        }
    }
}
#endif

INLINE tile panel_sums(const packing *self, const word *rows, const word *columns, product_kind kind) {
#if HAS_PAIR_PRODUCTS
    if (kind == PRODUCT_INT8 && self->depth <= SEGMENT_WORDS) {
        tile only = segment_sums(self, rows, columns, 0, self->depth, kind);
        UNROLLED for (i64 row = 0; row < TILE_ROWS; row++) {
            UNROLLED for (i64 part = 0; part < TILE_VECS; part++) {
                only.sums[row][part] = (float_vec)words_add_halves(only.sums[row][part]);
            }
        }
        return only;
    }
    if (kind == PRODUCT_INT8) {
        tile total;
        i64 segment = 0;
        do {
            add_segment(self, rows, columns, segment, &total);
        } while (++segment * SEGMENT_WORDS < self->depth);
        return total;
    }
#endif
    return segment_sums(self, rows, columns, 0, self->depth, kind);
}

/* For each pair of rows from two panels, their dot product minus `offsets[row]`. The last operation rounds once, so a
 * result is at least any float32 that the exact value is. */
INLINE tile panel_products(const packing *self, const word *rows, const word *columns, const float *offsets,
                           product_kind kind) {
    tile found = panel_sums(self, rows, columns, kind);
    UNROLLED for (i64 row = 0; row < TILE_ROWS; row++) {
        UNROLLED for (i64 part = 0; part < TILE_VECS; part++) {
            float_vec *sum = &found.sums[row][part];
            if (kind == PRODUCT_FLOAT32) {
                *sum -= offsets[row];
            } else {
                float_vec steps = floats_load(columns + (i64)WORD_STEP * TILE_COLUMNS + part * FLOAT_LANES);
                *sum = floats_multiply_add(__builtin_convertvector((int_vec)*sum, float_vec) * steps,
                                           floats_splat(rows[(i64)WORD_STEP * TILE_ROWS + row].real),
                                           -floats_splat(offsets[row]));
            }
        }
    }
    return found;
}

/* product − term ≥ threshold is tested as product − threshold ≥ term, so that one comparison serves all the rows. */
INLINE i64 sift_in(const packing *self, const word *rows, const float *thresholds, const word *columns, i64 first,
                   i64 end, u32 *passed, product_kind kind) {
    for (; first < end; first++) {
        const word *panel = columns + first * self->row_words * TILE_COLUMNS;
        const word *terms = panel + (i64)WORD_TERM * TILE_COLUMNS;
        tile excess = panel_products(self, rows, panel, thresholds, kind);
        u32 any = 0;
        UNROLLED for (i64 part = 0; part < TILE_VECS; part++) {
            float_vec most = excess.sums[0][part];
            UNROLLED for (i64 row = 1; row < TILE_ROWS; row++) {
                most = floats_max(most, excess.sums[row][part]);
            }
            any |= floats_at_most(floats_load(terms + part * FLOAT_LANES), most);
        }
        if (any) {
            UNROLLED for (i64 row = 0; row < TILE_ROWS; row++) {
                u32 bits = 0;
                UNROLLED for (i64 part = 0; part < TILE_VECS; part++) {
                    i64 lane = part * FLOAT_LANES;
                    bits |= floats_at_most(floats_load(terms + lane), excess.sums[row][part]) << lane;
                }
                passed[row] = bits;
            }
            break;
        }
    }
    return first;
}

static i64 sift(const packing *self, const word *rows, const float *thresholds, const word *columns, i64 first, i64 end,
                u32 *passed) {
    return WITH_KIND(self->kind, sift_in, self, rows, thresholds, columns, first, end, passed);
}

#endif
