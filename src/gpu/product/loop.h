/* A GEMM with a fused epilogue: the product of two operands, whose results go from registers to the epilogue and are
 * never stored. LOOP chooses the main loop. A group takes one tile of rows through one slice of the columns.
 *
 * A kernel file includes this, defines `struct epilogue` and its three functions, and calls run_product. A score is a
 * dot product minus its column's term. A thread holds HELD_ROWS × HELD_COLUMNS scores, at held_row(i) and
 * held_column(j). Its columns come in adjacent pairs, and COLUMN_THREADS threads, numbered by column_thread(), hold the
 * same row.
 *
 * shuffle_highest gives the maximum over some of a row's threads. shuffle_bits ORs in the bits of some other threads,
 * so that they do not diverge. Either may be the identity. An epilogue may not otherwise synchronise. */
#ifndef GPU_PRODUCT_LOOP_H
#define GPU_PRODUCT_LOOP_H

#include "gpu/product/arguments.h"
#include "gpu/product/bands.h"

#define LOOP_PLAIN 0
#define LOOP_MMA 1
#define LOOP_WGMMA 2

/* Whether the operands are int8. Only tensor cores can take them. */
#ifndef COARSE
#define COARSE 0
#endif

/* A kernel file sets this to get the terms beside the dot products, not subtracted from them. Its terms are then
 * floats, and its rows may come in several blocks. */
#ifdef KEEPS_TERMS
typedef float product_term;
#else
#define KEEPS_TERMS 0
typedef term_chunk product_term;
#endif

/* The local memory that a kernel file's epilogue declares. Its launch must say the same. */
#ifndef EPILOGUE_LOCAL_BYTES
#define EPILOGUE_LOCAL_BYTES 0
#endif

#define BAND_TILES 32 /* even, for the pairs of LOOP_WGMMA */

typedef struct epilogue epilogue;
typedef struct held_sums held_sums;

typedef struct {
    GLOBAL const half_chunk *left;
    GLOBAL const half_chunk *right;
    GLOBAL const product_term *terms;   /* one for each column */
    GLOBAL const term_chunk *row_terms; /* only for the steps of coarse rows */
} product_operands;

typedef struct {
    u32 first_column;
    u32 block;
} product_part;

INLINE void epilogue_begin(epilogue *self, u32 first_row);
INLINE void epilogue_take(epilogue *self, held_sums *sums, product_part part);
INLINE void epilogue_end(epilogue *self, u32 slice);

/* A group's unit of work. A panel is one block of one tile of the right operand. */
typedef struct {
    u32 row_tile;
    u32 slice;
    u32 first_panel;
    u32 end_panel;
} product_item;

INLINE u32 product_blocks(product_arguments product) {
    return KEEPS_TERMS ? product.blocks : 1;
}

INLINE u32 product_row_tiles(product_arguments product) {
    return (product.row_count + LEFT_ROWS - 1) / LEFT_ROWS;
}

INLINE u32 product_item_count(product_arguments product) {
    return product_row_tiles(product) * product.slices;
}

INLINE u32 slice_start(product_arguments product, u32 slice) {
    u32 length = product.column_tiles / product.slices;
    return (slice * length + MIN(slice, product.column_tiles - length * product.slices)) * product_blocks(product);
}

INLINE product_item product_item_at(product_arguments product, u32 number) {
    if (product.slices == 1) {
        product_item whole = {number, 0, 0, product.column_tiles * product_blocks(product)};
        return whole;
    }
    grid_position position = banded_position(number, product_row_tiles(product), product.slices, BAND_TILES);
    product_item item = {position.row, position.column, slice_start(product, position.column),
                         slice_start(product, position.column + 1)};
    return item;
}

INLINE GLOBAL const half_chunk *left_panel(product_arguments product, product_operands operands, u32 row_tile,
                                           u32 panel) {
    return operands.left + (i64)(row_tile * product_blocks(product) + panel % product_blocks(product)) *
                               (product.depth / CHUNK_COLUMNS * LEFT_ROWS);
}

INLINE GLOBAL const half_chunk *right_panel(product_arguments product, product_operands operands, u32 panel) {
    return operands.right + (i64)panel * (product.depth / CHUNK_COLUMNS * RIGHT_ROWS);
}

INLINE product_part product_part_at(product_arguments product, u32 panel, u32 offset) {
    product_part part = {panel / product_blocks(product) * RIGHT_ROWS + offset, panel % product_blocks(product)};
    return part;
}

/* `terms` starts at the part's first column. */
INLINE void take_terms(held_sums *sums, GLOBAL const product_term *terms);
INLINE void take_steps(held_sums *sums, product_operands operands, u32 row_tile);

/* `sum` holds the bits of an integer. */
INLINE float coarse_score(float sum, float row_step, float column_step, float term) {
    return fma((float)(i32)bits_of_float(sum) * column_step, row_step, -term);
}

#if LOOP == LOOP_WGMMA
#include "gpu/product/wgmma.h"
#elif LOOP == LOOP_MMA
#include "gpu/product/mma.h"
#else
#include "gpu/product/plain.h"
#endif

INLINE void take_terms(held_sums *sums, GLOBAL const product_term *terms) {
    UNROLL
    for (u32 j = 0; j < HELD_COLUMNS; j++) {
#if KEEPS_TERMS
        float2 pair = *(const float2 *)(terms + held_column(j - j % 2));
        sums->terms[j] = j % 2 ? pair.y : pair.x;
#else
        float term = term_value(terms[held_column(j)]);
        UNROLL
        for (u32 i = 0; i < HELD_ROWS; i++) {
            sums->at[i][j] -= term;
        }
#endif
    }
}

INLINE void take_steps(held_sums *sums, product_operands operands, u32 row_tile) {
#if COARSE
    UNROLL
    for (u32 i = 0; i < HELD_ROWS; i++) {
        sums->steps[i] = float_of_bits(operands.row_terms[row_tile * LEFT_ROWS + held_row(i)].pairs[3]);
    }
#endif
}

/* Two dependency chains, so that one's latency hides the other's. */
INLINE float highest_score(const held_sums *sums, u32 i, u32 first, u32 count) {
    float even = sums->at[i][first];
    float odd = sums->at[i][first + 1];
    UNROLL
    for (u32 j = first + 2; j < first + count; j += 2) {
        even = fmax(even, sums->at[i][j]);
        odd = fmax(odd, sums->at[i][j + 1]);
    }
    return fmax(even, odd);
}

#endif
