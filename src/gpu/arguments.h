/* What the host and the kernels agree on. A kernel takes one of these structs by value, then its buffers. Fields
 * stand widest first, with no gaps, so that every compiler lays them out alike. */
#ifndef GPU_ARGUMENTS_H
#define GPU_ARGUMENTS_H

#include "math/curve.h"
#include "math/element.h"
#include "math/reference.h"

#define GROUP_SIZE 256
#define WARP_SIZE 32

/* Kernels that compact a list give each thread a strip of neighbouring items. */
#define STRIP_SIZE 8
enum {
    STRIP_TILE = GROUP_SIZE * STRIP_SIZE
};

#define DIGIT_BITS 8
#define DIGIT_COUNT (1 << DIGIT_BITS)
#define SORT_ITEMS 16
enum {
    SORT_TILE = GROUP_SIZE * SORT_ITEMS
};

/* A tie is keyed again when it covers two multiples of this. */
#define TIE_SPAN 32
#define INVALID_ROW 0x80000000U

#define LEAF_POINTS 32
#define SCAN_STEP 4 /* points that a walk reads at once */
#define WALK_GROUP 64
#define PYRAMID_FAN 4

#define DIRECT_GROUP 128
#define TILE_QUERIES 32
#define TILE_POINTS 64
#define TILE_COLUMNS 32 /* that one group packs */
#define MERGE_FAN 16

/* Where a tile keeps an axis: see search/gpu/brute/direct.cl. */
INLINE int packed_column(int d, int axis) {
    int sum = axis % REFERENCE_SUMS;
    return sum * (d / REFERENCE_SUMS) + MIN(sum, d % REFERENCE_SUMS) + axis / REFERENCE_SUMS;
}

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
    u32 count;
    u32 tiles;
    u32 shift;
} sort_arguments;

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

/* How to move a cell number's bits to their positions in a key: in step j, the bits of moves[j] come from 2^j below. */
#define SPREAD_STEPS 5
typedef struct {
    u32 moves[SPREAD_STEPS];
} bit_spread;

typedef struct {
    u32 count;
    u32 run_count;
    i32 d;
    i32 quads;
    i32 round_number;
    i32 curve_bits; /* the low bits of a key; the run's number stands above them */
} order_arguments;

/* Positions in the small buffer that the host reads between steps. */
enum {
    TOTAL_ITEMS,
    TOTAL_RUNS,
    TOTAL_VALID,
    TOTAL_COUNT
};

typedef struct {
    u32 count; /* points */
    u32 leaf_count;
    i32 quads;
    u32 level_start; /* in the pyramid */
    u32 level_size;
} build_arguments;

typedef struct {
    layout distances;
    layout indices;
    layout mask;
    i64 columns;
    double limit;
    u32 query_count;
    u32 point_count;
    u32 first_own; /* the row number of query 0 in a search of the points themselves, or NO_INDEX */
    u32 k;
    i32 form;
    i32 d;
    i32 quads;
    i32 wide;
    u32 slices;
    u32 merge_step;
    u32 leaf_count;
    u32 is_listed; /* whether a list names the queries */
    u32 first_point;
    u32 is_fill;      /* whether balls are listed, or only counted */
    u32 has_limits;   /* whether each query has its own, in place of `limit` */
    float wrap_slack; /* see "Periodic boxes" in docs/bounds.md */
} search_arguments;

#define WRAP_BALANCE 0x1p-10F

/* One neighbour of a ball, before its row is sorted. It is one store, and tells whose it is. */
typedef struct __attribute__((aligned(16))) {
    u64 distance;
    u32 index;
    u32 row;
} ball_slot;

/* Rows are ranked in pieces of this length, which are then merged. A group ranks those that start in its span. */
#define PIECE_SLOTS 128
#define PIECE_WINDOW 1024
#define PIECE_SPAN (PIECE_WINDOW - PIECE_SLOTS)

/* The verdict on a batch's rows is the greatest length over PIECE_SLOTS, or 0, or this. */
#define ROWS_MISMATCHED 0xFFFFFFFFU

typedef struct {
    search_arguments search;
    layout offsets;
    i64 first_entry;
    u32 entry_count;
    u32 sorted_length; /* of the runs that a pass merges */
} row_arguments;

typedef struct {
    layout counts;
    layout offsets;
    i64 rows;
    i64 portion; /* of the rows, for each group */
    i64 most;    /* that a count may be */
} sum_arguments;

#endif
