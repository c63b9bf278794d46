/* What the host and the kernels agree on. A kernel takes one of these structs by value, then its buffers. Fields are
 * ordered widest first, with no padding, so that every compiler lays them out alike. */
#ifndef GPU_ARGUMENTS_H
#define GPU_ARGUMENTS_H

#include "math/element.h"
#include "math/fitted.h"
#include "math/metric.h"

#define GROUP_SIZE 256
#define WARP_SIZE 32

/* In stream compaction, each thread takes a strip of this many consecutive items. */
#define STRIP_SIZE 8
enum {
    STRIP_TILE = GROUP_SIZE * STRIP_SIZE
};

typedef struct {
    layout source;
    i64 rows;
    i64 columns;
} array_arguments;

typedef struct {
    array_arguments array;
    double length; /* see normal_rows */
} normal_arguments;

typedef struct {
    i64 first_invalid; /* counted in elements */
    double largest;
} survey_result;

typedef struct {
    layout source;
    layout latitudes; /* present for places, which are the elements of arrays with `columns` columns */
    layout scales;    /* present for rows that are read times a float64 each */
    layout vectors;
    i64 first;
    i64 columns;
    u32 count;
    i32 d;
    i32 quads;     /* in a record: see gpu/quad.h */
    u32 tile_rows; /* in a tile of packed rows */
    i32 wide;
    u32 is_listed;      /* whether a list names the rows */
    fitted_layout grid; /* for its pixels, the two buffers are its records and its map */
} pack_arguments;

typedef struct {
    layout counts;
    layout offsets;
    i64 rows;
    i64 portion; /* how many rows each group takes */
    i64 most;    /* the largest valid count */
} sum_arguments;

#endif
