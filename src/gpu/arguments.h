/* What the host and the kernels agree on. A kernel takes one of these structs by value, then its buffers. Fields
 * stand widest first, with no gaps, so that every compiler lays them out alike. */
#ifndef GPU_ARGUMENTS_H
#define GPU_ARGUMENTS_H

#include "math/element.h"
#include "math/metric.h"

#define GROUP_SIZE 256
#define WARP_SIZE 32

/* Kernels that compact a list give each thread a strip of neighbouring items. */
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
    i64 first_invalid; /* element */
    double largest;
} survey_result;

typedef struct {
    layout source;
    layout latitudes; /* present for places, which are the elements of arrays with `columns` columns */
    layout vectors;
    i64 first;
    i64 columns;
    u32 count;
    i32 d;
    i32 quads;     /* of a record */
    u32 tile_rows; /* of a brute-force tile */
    i32 wide;
    u32 is_listed; /* whether a list names the rows */
} pack_arguments;

typedef struct {
    layout counts;
    layout offsets;
    i64 rows;
    i64 portion; /* of the rows, for each group */
    i64 most;    /* that a count may be */
} sum_arguments;

#endif
