/* What the host and the kernels of a cell list agree on: see gpu/arguments.h. */
#ifndef CELLS_GPU_ARGUMENTS_H
#define CELLS_GPU_ARGUMENTS_H

#include "gpu/arguments.h"
#include "math/cells.h"
#include "math/clouds.h"

/* Of one group. Their nine lines each are nearly one for each thread. */
#define MOST_GROUP_QUERIES 28
/* The neighbours that a group sorts in shared memory. A longer row is sorted in global memory. */
#define THREAD_ENTRIES 6
#define GROUP_ENTRIES (THREAD_ENTRIES * GROUP_SIZE)
#define SIFT_STEP 4 /* points that the first test reads at once */
/* A count keeps its running total in units of 2 to this power. */
#define TOTAL_SHIFT 16

/* A point in its cell, from its frame's origin, in units of about the radius. */
typedef struct __attribute__((aligned(16))) {
    float x[3];
    u32 row;
} rough_point;

/* A point as given. */
typedef struct __attribute__((aligned(16))) {
    double x[3];
    u32 row; /* with OUTSIDE_ROW if it lies outside its cell */
    u32 cloud;
} exact_point;

#define OUTSIDE_ROW 0x80000000U

/* A neighbour in a long row. */
typedef struct {
    u64 distance;
    u32 second;
    cell_shift shift;
} long_entry;

typedef struct {
    layout source;
    cloud_layout clouds;
    u32 count;
    i32 d;
    u32 sets_origins;
    u32 padding;
} bin_arguments;

typedef struct {
    layout offsets; /* or the counts */
    layout first;
    layout second;
    layout distances;
    layout shifts;
    double limit;
    i64 first_entry; /* the outputs hold the entries from here to `end_entry` */
    i64 end_entry;
    u32 first_row; /* which are those of these queries */
    u32 end_row;
    u32 first_position; /* the launch takes these of the sorted queries, or of the long rows */
    u32 end_position;
    u32 group_queries;
    u32 most_total;
    u32 longest;
    i32 form;
    i32 d;
    u32 is_half;
    u32 is_own; /* the queries are the points */
    u32 padding;
} pair_arguments;

/* Positions in the small buffer that the host reads. */
enum {
    NOTE_MISMATCHED,
    NOTE_LONG_ROWS,
    NOTE_LONGEST,
    NOTE_TOTAL,
    NOTE_COUNT
};

#endif
