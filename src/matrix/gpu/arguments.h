/* What the host and the kernels agree on for one block of a matrix, in the manner of gpu/arguments.h. */
#ifndef MATRIX_GPU_ARGUMENTS_H
#define MATRIX_GPU_ARGUMENTS_H

#include "gpu/product/arguments.h"

/* Tiles are square, so that a tile of a symmetric matrix is treated as its mirror image is. */
#define MATRIX_TILE 128
/* A tile with more doubtful entries than this is computed again as a whole. */
#define MOST_DOUBTS 512
#define FEW_COLUMNS 4        /* up to here, a leaner build of the direct kernel serves */
#define WIDE_CHUNK_COLUMNS 8 /* of a float64 operand */

/* The buffer of marks starts with these totals. Then come a word for each tile, three times over: its number of
 * doubts, the list of the tiles with any, and the list of those that float32 cannot hold. The doubts follow. */
enum {
    DOUBTED_TILES,
    UNFIT_TILES,
    MARK_TOTALS
};

/* Which tiles a direct kernel computes. */
enum {
    SELECT_ALL,
    SELECT_CROWDED,
    SELECT_UNFIT
};

typedef struct {
    layout x;
    layout y;
    layout out;
    i64 condensed_rows; /* of the whole matrix, if the entries go to condensed positions; else 0 */
    i64 origin;         /* the condensed position that `out` starts at */
    i64 first_row;
    i64 first_column;
    double gamma;
    double scale;
    double doubt_fraction; /* an entry is doubted if it is at most this × (its two squared norms) + floor */
    double doubt_floor;
    product_arguments product;
    u32 rows;
    u32 columns;
    u32 tile_pitch;
    u32 tile_count;
    i32 d;
    i32 form;
    i32 selection;
    float factor; /* undoes the scale; see finish_narrow */
} matrix_arguments;

#endif
