/* What the host and the kernels agree on for matrix products, in the manner of gpu/arguments.h.
 *
 * An operand is a float16 copy of some rows, cut into tiles of rows. A tile is a sequence of chunks, and a chunk holds
 * CHUNK_COLUMNS columns of each of the tile's rows. Tensor cores read in that order, so consecutive chunks go to shared
 * memory in one contiguous copy. */
#ifndef GPU_PRODUCT_ARGUMENTS_H
#define GPU_PRODUCT_ARGUMENTS_H

#include "gpu/arguments.h"
#include "math/filter.h"

#define LEFT_ROWS 128  /* in a tile of the left operand, which gives the product's rows */
#define RIGHT_ROWS 256 /* in a tile of the right operand, which gives its columns */
#define CHUNK_COLUMNS 8
#define LARGEST_HALF 65504.0F
#define STEP_COLUMNS 16 /* a depth, the GEMM's K, is a multiple of this */
#define ROUND_ROWS 32   /* rows that one group rounds */

/* The ring takes what an epilogue leaves of the local memory that every card of a kind gives a group. */
#define MMA_LOCAL_BYTES(capability) (((capability) >= 80 ? 99 : 64) << 10)
#define MMA_STAGE_BYTES (24 << 10)
#define MMA_STAGES(capability, epilogue_bytes) ((MMA_LOCAL_BYTES(capability) - (epilogue_bytes)) / MMA_STAGE_BYTES)
#define MOST_COLUMN_THREADS 16 /* threads that hold the same row of a product */
#define WGMMA_COLUMN_THREADS 4
#define WGMMA_GROUP 384
#define WGMMA_RING_COLUMNS 256
#define WGMMA_LOCAL_BYTES (209 << 10)

typedef struct __attribute__((aligned(16))) {
    u32 pairs[CHUNK_COLUMNS / 2];
} half_chunk;

/* A row's filter term: a float32 split into three bfloat16, so that a tensor core can subtract it. The rest is 0. */
typedef half_chunk term_chunk;

/* The error of subtracting a term from a product, relative to the larger of the two. See docs/bounds.md. */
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

/* A coarse operand is int8, in chunks of the same size. Its depth counts pairs of columns, so the code that copies
 * float16 serves it too. Each row has its own quantisation step, which is stored with its term. */
#define COARSE_BALANCE 0x1p-6
#define COARSE_PRODUCT_ERROR 0x1p-22
#define COARSE_INNER_BALANCE 0x1p-7
#define COARSE_ROWS 16 /* rows that one group rounds */

INLINE u32 coarse_depth(u32 depth) {
    return (depth + STEP_COLUMNS) / (2 * STEP_COLUMNS) * STEP_COLUMNS;
}

INLINE term_chunk term_with_step(float term, float step) {
    term_chunk both = term_split(term);
    both.pairs[2] = bits_of_float(term);
    both.pairs[3] = bits_of_float(step);
    return both;
}

/* The bound for rows that were rounded to float16 and then to int8. */
INLINE filter_bound coarse_bound(filter_bound fine) {
    fine.balance += COARSE_BALANCE * (1 + fine.balance);
    return fine;
}

typedef struct {
    double length; /* as in filter_bound */
    u32 depth;     /* in float16 */
    u32 tile_rows;
} coarse_arguments;

typedef struct {
    u32 row_count;
    u32 column_tiles;
    u32 slices; /* a group takes one tile of rows through one slice of the columns */
    u32 depth;
    u32 blocks;         /* a row is this many blocks of `depth` columns, each with its own sum */
    u16 epilogue_bytes; /* of local memory */
    u16 is_folded;      /* see multiply_highs in wgmma.h */
} product_arguments;

/* A permutation: position p of an operand holds row p × step mod count, so that its first tiles are a fair sample. */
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
    u32 is_aligned;   /* the rows are float32, packed, and on 16-byte boundaries */
    u32 is_clamped;   /* to float16's range, so that no row is too large */
    u16 pairs_chunks; /* these two are for split_rows */
    u16 is_folded;
    u32 is_aimed; /* the rows are the queries of an inner product */
} round_arguments;

#endif
