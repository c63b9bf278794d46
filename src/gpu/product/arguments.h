/* What the host and the kernels agree on for products of rows, in the manner of gpu/arguments.h.
 *
 * An operand is float16, in tiles of rows. A tile is a run of chunks, and a chunk holds CHUNK_COLUMNS columns of each
 * of the tile's rows. That is the order in which tensor cores read, so any run of chunks is one plain copy. */
#ifndef GPU_PRODUCT_ARGUMENTS_H
#define GPU_PRODUCT_ARGUMENTS_H

#include "gpu/arguments.h"
#include "math/filter.h"

#define LEFT_ROWS 128  /* of a tile of the operand that gives the product's rows */
#define RIGHT_ROWS 256 /* and of the one that gives its columns */
#define CHUNK_COLUMNS 8
#define LARGEST_HALF 65504.0F
#define STEP_COLUMNS 16 /* a depth is a multiple of this */
#define ROUND_ROWS 32   /* that one group rounds */

#define MMA_STAGES(capability) ((capability) >= 80 ? 3 : 2)
#define MMA_STAGE_BYTES (24 << 10)
#define MOST_COLUMN_THREADS 16 /* that share a row of a product */
#define WGMMA_COLUMN_THREADS 4
#define WGMMA_GROUP 384
#define WGMMA_LOCAL_BYTES (209 << 10)

typedef struct __attribute__((aligned(16))) {
    u32 pairs[CHUNK_COLUMNS / 2];
} half_chunk;

/* A row's term: a float32 as the sum of three bfloat16, so that a tensor core can subtract it. The rest is 0. */
typedef half_chunk term_chunk;

/* Of a score's subtraction, beside the larger of the product and the term. See docs/bounds.md. */
#define SUBTRACTION_ERROR 0x1p-20

INLINE term_chunk term_split(float term) {
    u32 high = bits_of_float(term) & 0xFFFF0000U;
    float rest = isinf(term) ? 0 : term - float_of_bits(high);
    u32 middle = bits_of_float(rest) & 0xFFFF0000U;
    term_chunk split = {{high | middle >> 16, bits_of_float(rest - float_of_bits(middle)) & 0xFFFF0000U}};
    return split;
}

INLINE float term_value(term_chunk split) {
    float rest = float_of_bits(split.pairs[0] << 16) + float_of_bits(split.pairs[1]);
    return float_of_bits(split.pairs[0] & 0xFFFF0000U) + rest;
}

/* A coarse operand is int8, in chunks of the same size. Its depth counts pairs of columns, so it travels like any
 * other. Each row has its own step, which goes with its term. */
#define COARSE_BALANCE 0x1p-6
#define COARSE_PRODUCT_ERROR 0x1p-22
#define COARSE_ROWS 16 /* that one group rounds */

INLINE u32 coarse_depth(u32 depth) {
    return (depth + STEP_COLUMNS) / (2 * STEP_COLUMNS) * STEP_COLUMNS;
}

INLINE term_chunk term_with_step(float term, float step) {
    term_chunk both = term_split(term);
    both.pairs[2] = bits_of_float(term);
    both.pairs[3] = bits_of_float(step);
    return both;
}

/* For the thresholds of rows that have been rounded twice. */
INLINE filter_bound coarse_bound(filter_bound fine) {
    fine.balance += COARSE_BALANCE * (1 + fine.balance);
    return fine;
}

typedef struct {
    u32 depth; /* in float16 */
    u32 tile_rows;
} coarse_arguments;

typedef struct {
    u32 row_count;
    u32 column_tiles;
    u32 slices; /* a group takes one tile of rows through one slice of the columns */
    u32 depth;
    u32 blocks; /* a row is this many blocks of `depth` columns, each with its own sum */
    u32 unused;
} product_arguments;

/* Position p of an operand holds row p × step mod count, so that its first tiles are a fair sample. */
typedef struct {
    u32 count;
    u32 step;
} row_shuffle;

typedef struct {
    pack_arguments pack;
    filter_bound bound;
    row_shuffle shuffle;
    u32 depth;
    u32 blocks;
    u32 is_aligned; /* the rows are float32, packed, and on 16-byte boundaries */
    u32 unused;
} round_arguments;

#endif
