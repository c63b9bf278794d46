/* What the host and the kernels agree on for one block of a matrix, in the manner of gpu/arguments.h. */
#ifndef MATRIX_GPU_ARGUMENTS_H
#define MATRIX_GPU_ARGUMENTS_H

#include "gpu/product/arguments.h"

/* Tiles are square, so that a tile of a symmetric matrix is treated as its mirror image is. */
#define MATRIX_TILE 128
/* A doubt is an entry that cancellation may have spoiled. A tile with more than this is recomputed as a whole. */
#define MOST_DOUBTS 512
#define FEW_COLUMNS 4     /* up to here, a leaner build of the direct kernel serves */
#define TURNED_COLUMNS 64 /* a warp of split.cu transposes 8 rows of this many */
#define TURNING_BYTES (GROUP_SIZE / WARP_SIZE * 8 * TURNED_COLUMNS * 4)
#define WIDE_CHUNK_COLUMNS 8 /* columns in a chunk of a float64 operand */

/* The buffer `marks` holds these two totals, three arrays with a word for each tile, and then each tile's doubts. The
 * arrays are the tiles' numbers of doubts, the list of tiles with any, and the list of tiles that are unfit: out of
 * range for float32. */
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
    i64 condensed_rows; /* the whole matrix's rows, if the output is condensed; else 0 */
    i64 origin;         /* the condensed position that `out` starts at */
    i64 first_row;
    i64 first_column;
    i64 cloud_stride; /* of `out` */
    double gamma;
    double scale;
    double doubt_fraction; /* an entry is doubted if it is at most this × (its two squared norms) + floor */
    double doubt_floor;
    product_arguments product;
    u32 rows; /* these two are of each cloud */
    u32 columns;
    u32 clouds;
    u32 cloud_tiles;
    u32 tile_pitch;
    u32 tile_count;
    i32 d;
    i32 form;
    i32 selection;
    float factor; /* undoes the scale; see finish_narrow */
} matrix_arguments;

#endif
