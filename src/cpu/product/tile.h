/* The GEMM microkernel: a register tile of TILE_ROWS × TILE_COLUMNS dot products, in float32, int16 or int8. */
#ifndef CPU_PRODUCT_TILE_H
#define CPU_PRODUCT_TILE_H

#include "cpu/simd/words.h"

enum {
    TILE_VECS = 2,
    TILE_COLUMNS = TILE_VECS * FLOAT_LANES,
    TILE_ROWS = VECTOR_REGISTERS * 3 / 4 / TILE_VECS
};

/* A tile stays in registers only if every loop over it is unrolled. */
#define UNROLLED _Pragma("GCC unroll 32")

/* Calls function(arguments, kind) with a constant kind, of those that this instruction set has. */
#define WITH_KIND(kind, function, ...)                                                                                 \
    (HAS_DOT_PRODUCTS && (kind) == PRODUCT_INT8_DOT                         ? function(__VA_ARGS__, PRODUCT_INT8_DOT)  \
     : HAS_DOT_PRODUCTS && HAS_PAIR_PRODUCTS && (kind) == PRODUCT_INT16_DOT ? function(__VA_ARGS__, PRODUCT_INT16_DOT) \
     : HAS_PAIR_PRODUCTS && (kind) == PRODUCT_INT8                          ? function(__VA_ARGS__, PRODUCT_INT8)      \
     : HAS_PAIR_PRODUCTS && (kind) == PRODUCT_INT16                         ? function(__VA_ARGS__, PRODUCT_INT16)     \
                                                                            : function(__VA_ARGS__, PRODUCT_FLOAT32))

typedef struct {
    float_vec sums[TILE_ROWS][TILE_VECS]; /* the bits of integers, in the integer kinds */
} tile;

/* Adds the products of `depth` words, in order. Word j of row i is rows[j·TILE_ROWS + i], and likewise for columns. */
INLINE void tile_multiply_add(tile *self, const word *rows, const word *columns, i64 depth, product_kind kind) {
    for (i64 j = 0; j < depth; j++) {
        float_vec across[TILE_VECS];
        UNROLLED for (i64 part = 0; part < TILE_VECS; part++) {
            across[part] = floats_load(columns + j * TILE_COLUMNS + part * FLOAT_LANES);
        }
        UNROLLED for (i64 row = 0; row < TILE_ROWS; row++) {
            UNROLLED for (i64 part = 0; part < TILE_VECS; part++) {
                self->sums[row][part] =
                    words_multiply_add(rows + j * TILE_ROWS, row, across[part], self->sums[row][part], kind);
            }
        }
    }
}

#endif
