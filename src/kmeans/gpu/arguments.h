/* What the host and the kernels agree on for k-means, in the manner of gpu/arguments.h. */
#ifndef KMEANS_GPU_ARGUMENTS_H
#define KMEANS_GPU_ARGUMENTS_H

#include "gpu/product/arguments.h"
#include "math/exact_sum.h"
#include "math/seeding.h"
#include "math/short_score.h"

#define LINKED_COLUMNS 4 /* up to this many dimensions, links.cl can assign */
#define CENTRE_LINKS 32
#define MOST_SLICE_TILES 4 /* tiles of centres in a slice: thread_report has bits for no more strips */
#define MOST_ROW_PAIRS 64
#define RUN_ENTRIES 32
#define ENTRIES_IN_FLIGHT 4
#define RUN_COLUMNS 2        /* columns that one thread sums */
#define NARROW_RUN_COLUMNS 4 /* the same, in apply_narrow_moves */
#define MOST_NARROW_LIMBS 3
#define ORDER_THREADS 32
#define MOST_GAIN_COPIES 32 /* of each trial's gain, to lessen contention on the atomics */
#define MOST_CLOUD_HELD_ROWS 4
#define CLOUD_STRIP 8
#define SETTLE_THREADS 8 /* for each undecided row */
#define SPLIT_STRIP 32   /* this and the next are for split.cu */
#define SPLIT_WARP_ROWS 32

enum {
    COUNT_MOVED,
    COUNT_LEFT, /* of those, the rows that had a label */
    COUNT_FAILED,
    COUNT_DOUBTFUL,
    COUNT_UNDECIDED, /* this and the next are reset for each batch of rows */
    COUNT_PAIRS,
    COUNT_KINDS
};

/* All that the host reads in an iteration. Each centre's shift follows it. */
typedef struct __attribute__((aligned(8))) {
    u32 counts[COUNT_KINDS];
} iteration_report;

INLINE GLOBAL const double *report_shifts(GLOBAL const iteration_report *report) {
    return (GLOBAL const double *)(report + 1);
}

typedef struct {
    layout points;
    layout weights;
    layout centres;
    layout stored; /* for the cosine: the centres of which `centres` are the unit vectors */
    layout labels; /* the caller's */
    sum_format format;
    u32 first;
    u32 count;
    u32 k; /* of all clouds, whose labels on the device count through them all */
    u32 cloud_rows;
    u32 cloud_centres;
    i32 d;
    u32 row_threads;    /* a power of two */
    u32 is_listed;      /* whether a list names the rows */
    u32 copies;         /* buckets for each centre: see sums.cl */
    u32 is_aligned;     /* the rows are float32, in whole fours on 16-byte boundaries */
    u32 is_split;       /* the clouds' centres are staged for split.cu */
    u32 centre_threads; /* of move_centres: a power of two */
} cluster_arguments;

/* These five say how clouds.cl lays out its work. Rows are padded to a width. */
INLINE int cloud_width(int d, bool is_split) {
    return d > 16 ? MOST_SHORT_COLUMNS : d > 8 || is_split ? 16 : d > 4 ? 8 : 4;
}

INLINE int cloud_held_rows(int width) {
    return width <= 8 ? MOST_CLOUD_HELD_ROWS : width <= 16 ? 3 : 2;
}

INLINE i64 cloud_groups(u32 rows, int width, bool is_split) {
    return divide_up(rows, is_split ? GROUP_SIZE / WARP_SIZE * SPLIT_WARP_ROWS : GROUP_SIZE * cloud_held_rows(width));
}

INLINE u32 cloud_padded_centres(u32 k, bool is_split) {
    u32 strip = is_split ? SPLIT_STRIP : CLOUD_STRIP;
    return (k + strip - 1) / strip * strip;
}

/* A cloud's origin, then its centres' terms, then their negated values. */
INLINE i64 cloud_staged_floats(u32 k, int width, bool is_split) {
    return width + (i64)cloud_padded_centres(k, is_split) * (1 + width);
}

INLINE int run_threads(int d) {
    return d / RUN_COLUMNS + 1;
}

INLINE u32 narrow_run_threads(int d) {
    return (u32)(d + NARROW_RUN_COLUMNS - 1) / NARROW_RUN_COLUMNS;
}

/* The norms of a row and of its rounding error, both rounded up. */
typedef struct __attribute__((aligned(8))) {
    float norm; /* infinite for a row too large to round */
    float residual;
} row_size;

typedef struct {
    product_arguments product;
    float relative;    /* ρ in docs/bounds.md */
    float flushed;     /* φ */
    float least_error; /* from score_lift, and the reference's underflow */
    float least_cap;
    u32 first;
    u32 k;
    u32 most_pairs;
    u32 first_listed; /* where the operand starts among the doubtful rows, or NO_INDEX if it has all rows */
    u32 is_screening; /* the centres are only the active ones */
    u32 unused;
} assign_arguments;

/* One thread's result for one row in one slice: bounds on the best score, and where it may lie. See assign.cl. */
typedef struct __attribute__((aligned(16))) {
    float lower;
    float upper;
    u32 first_column;
    u16 strips; /* a bit for each */
    u16 positions;
} thread_report;

/* K in docs/bounds.md. It is added to every score, to make the highest positive for all but the oddest rows. */
INLINE double score_lift(int d) {
    return 1024.0 * d;
}

typedef struct __attribute__((aligned(8))) {
    u32 row;
    u32 centre;
} row_pair;

typedef struct {
    u32 row;
    u32 first_pair;
    u32 pair_count; /* 0 if the list had no room */
} undecided_row;

typedef struct __attribute__((aligned(16))) {
    double distance;
    u32 centre;
    u32 unused;
} centre_link;

typedef struct {
    layout source;
    layout trials;
    filter_bound bound;
    double scale; /* of seeding_gain, for a lone cloud */
    product_arguments product;
    u32 rows; /* this, `count` and `winners` are for one cloud */
    i32 d;
    u32 count;     /* of the trials */
    u32 copies;    /* of their gains */
    u32 winners;   /* the length of the list */
    u32 first_row; /* the first one chosen, until it has been; then NO_INDEX */
    u32 first_tile;
    u32 has_product; /* and so thresholds */
    u32 has_marks;   /* in this round; otherwise every pair is measured */
    u32 clouds;
    u32 is_aligned; /* as in cluster_arguments */
    u32 unused;
} seed_arguments;

/* Of the first cloud's first gain in one copy. */
INLINE i64 gains_start(seed_arguments seed, u32 copy) {
    return (i64)copy * seed.clouds * seed.count;
}

/* The position of a row's marks for one tile of trials, in lines of RIGHT_ROWS bits. */
INLINE i64 marks_line(u32 rows, u32 trial_tile, u32 row) {
    return trial_tile * (divide_up(rows, LEFT_ROWS) * LEFT_ROWS) + row;
}

#endif
