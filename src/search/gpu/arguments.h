/* What the host and the kernels of a search agree on: see gpu/arguments.h. */
#ifndef SEARCH_GPU_ARGUMENTS_H
#define SEARCH_GPU_ARGUMENTS_H

#include "gpu/sort/arguments.h"
#include "math/clouds.h"

#define LEAF_POINTS 32
#define SCAN_STEP 4 /* points that a walk reads at once */
#define WALK_GROUP 64
#define BAND_ROWS 8
#define PYRAMID_FAN 4

/* The slots of a team that walks for one query. */
INLINE u32 team_capacity(u32 k) {
    return k + k / 2 + 2 * LEAF_POINTS;
}

#define DIRECT_GROUP 128
#define TILE_QUERIES 32
#define TILE_POINTS 64
#define TILE_COLUMNS 32 /* columns that one group packs */
#define MERGE_FAN 16

/* The column of a packed tile that holds an axis: see search/gpu/brute/tile.h. */
INLINE int packed_column(int d, int axis) {
    int sum = axis % REFERENCE_SUMS;
    return sum * (d / REFERENCE_SUMS) + MIN(sum, d % REFERENCE_SUMS) + axis / REFERENCE_SUMS;
}

typedef struct {
    i64 count; /* values */
    i32 d;
    u16 tile_rows;
    u16 has_origin;
} shade_arguments;

typedef struct {
    u32 count; /* points */
    u32 leaf_count;
    i32 quads;
    u32 level_start; /* in the pyramid */
    u32 level_size;
    u32 cloud_depth; /* splits this shallow lie between the clouds of a batch */
} build_arguments;

typedef struct {
    u32 leaf_count;
    u32 unused;
    double spread; /* of a float64 tree's points */
} build_report;

typedef struct {
    build_arguments tree;
    double scale;
    i64 count; /* records */
} shadow_arguments;

/* The subtree that holds one cloud of a batch. */
typedef struct __attribute__((aligned(8))) {
    u32 box; /* 0 if it has no valid point */
    u32 first_position;
} cloud_root;

typedef struct {
    u32 leaf_count;
    u32 query_count;
    i32 d;
    i32 quads;
    u32 is_periodic;
} visit_arguments;

typedef struct {
    layout distances;
    layout indices;
    layout mask;
    i64 columns;
    double limit;
    double squared_scale; /* of shadows */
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
    u32 is_listed;    /* whether a list names the queries */
    u32 banded_count; /* the first so many queries are whole bands of an image, `pitch` pixels wide */
    u32 pitch;
    u32 first_point;
    u32 is_fill;    /* whether balls are listed, or only counted */
    u32 has_limits; /* whether each query has its own, in place of `limit` */
    u32 is_ball;
    u32 is_forest; /* whether each query has the tree of its own cloud */
    numbering numbering;
    float wrap_slack; /* for these two, see "Periodic boxes" in docs/bounds.md */
    float wrap_blur;
    u32 unused;
} search_arguments;

#define WRAP_BALANCE 0x1p-10F

/* One neighbour in a search by radius, before sorting. `row` is its query's. It is one 16-byte store. */
typedef struct __attribute__((aligned(16))) {
    u64 distance;
    u32 index;
    u32 row;
} ball_slot;

/* Rows are sorted in pieces of PIECE_SLOTS, which are then merged. A group loads a window of slots, and sorts the
 * pieces that start in its first PIECE_SPAN. */
#define PIECE_SLOTS 128
#define PIECE_WINDOW 1024
#define PIECE_SPAN (PIECE_WINDOW - PIECE_SLOTS)

/* A batch's `verdict` is the length of its longest row if that is over PIECE_SLOTS, or else 0; or this, for offsets
 * that do not match the counts. */
#define ROWS_MISMATCHED 0xFFFFFFFFU

typedef struct {
    search_arguments search;
    layout offsets;
    i64 first_entry;
    u32 entry_count;
    u32 sorted_length; /* the length of the runs that a pass merges */
} row_arguments;

#endif
