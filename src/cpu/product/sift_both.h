/* The CPU's filter for points against themselves, in which a product is tested for each of its rows. */
#ifndef CPU_PRODUCT_SIFT_BOTH_H
#define CPU_PRODUCT_SIFT_BOTH_H

#include "cpu/product/sift.h"

/* The columns of one part in which some row's product, less its offset, reaches the column's floor. */
INLINE u32 any_reaches(const tile *products, i64 part, const float *offsets, const void *floors) {
    float_vec most = products->sums[0][part] - offsets[0];
    UNROLLED for (i64 row = 1; row < TILE_ROWS; row++) {
        most = floats_max(most, products->sums[row][part] - offsets[row]);
    }
    return floats_at_most(floats_load((const word *)floors + part * FLOAT_LANES), most);
}

/* A product is rounded once more here than in sift_in, which κ allows for. */
INLINE i64 sift_both_in(const packing *self, const word *rows, const float *thresholds, const sift_return *back,
                        const word *columns, i64 first, i64 end, u32 *passed, product_kind kind) {
    static const float zeros[TILE_ROWS] = {0};
    for (; first < end; first++) {
        const word *panel = columns + first * self->row_words * TILE_COLUMNS;
        const word *terms = panel + (i64)WORD_TERM * TILE_COLUMNS;
        const word *limits = (const word *)back->thresholds + first * TILE_COLUMNS;
        tile products = panel_products(self, rows, panel, zeros, kind);
        u32 any = 0;
        UNROLLED for (i64 part = 0; part < TILE_VECS; part++) {
            any |= any_reaches(&products, part, thresholds, terms) | any_reaches(&products, part, back->terms, limits);
        }
        if (any) {
            UNROLLED for (i64 row = 0; row < TILE_ROWS; row++) {
                u32 bits = 0;
                UNROLLED for (i64 part = 0; part < TILE_VECS; part++) {
                    i64 lane = part * FLOAT_LANES;
                    float_vec product = products.sums[row][part];
                    bits |= (floats_at_most(floats_load(terms + lane), product - thresholds[row]) |
                             floats_at_most(floats_load(limits + lane), product - back->terms[row]))
                            << lane;
                }
                passed[row] = bits;
            }
            break;
        }
    }
    return first;
}

static i64 sift_both(const packing *self, const word *rows, const float *thresholds, const sift_return *back,
                     const word *columns, i64 first, i64 end, u32 *passed) {
    return WITH_KIND(self->kind, sift_both_in, self, rows, thresholds, back, columns, first, end, passed);
}

#endif
