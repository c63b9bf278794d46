/* What the host and the kernels agree on for k-means, in the manner of gpu/arguments.h. */
#ifndef KMEANS_GPU_ARGUMENTS_H
#define KMEANS_GPU_ARGUMENTS_H

#include "gpu/product/arguments.h"
#include "math/exact_sum.h"
#include "math/seeding.h"

#define LINKED_COLUMNS 4 /* up to this many dimensions, links.cl can assign */
#define CENTRE_LINKS 32
#define MOST_SLICE_TILES 4 /* tiles of centres in a slice: thread_report has bits for no more strips */
#define MOST_ROW_PAIRS 64
#define RUN_ENTRIES 32
#define RUN_COLUMNS 2 /* columns that one thread sums */
#define ORDER_THREADS 32
#define HELD_TRIALS 8
#define VALUES_IN_FLIGHT 8 /* loads issued at once for one accumulator, in seeding */

enum {
    COUNT_MOVED,
    COUNT_LEFT, /* of those, the rows that had a label */
    COUNT_FAILED,
    COUNT_UNDECIDED, /* this and the next are reset for each batch of rows */
    COUNT_PAIRS,
    COUNT_KINDS
};

/* All that the host reads in an iteration. Each centre's shift follows it. */
typedef struct __attribute__((aligned(8))) {
    u32 counts[COUNT_KINDS];
} iteration_report;

typedef struct {
    layout points;
    layout weights;
    layout centres;
    layout labels; /* the caller's */
    sum_format format;
    u32 first;
    u32 count;
    u32 k;
    i32 d;
    u32 row_threads; /* a power of two */
    u32 is_listed;   /* whether a list names the rows */
    u32 copies;      /* buckets for each centre: see sums.cl */
    u32 unused;
} cluster_arguments;

INLINE int run_threads(int d) {
    return d / RUN_COLUMNS + 1;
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
    u32 rows;
    u32 tiles;
    i32 d;
    i32 wide;
    u32 trials;
    u32 round;
    u32 k;
    u32 first_row;
} seed_arguments;

#endif
