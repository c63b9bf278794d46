/* The CPU's k-means: its state, and what each instruction set supplies. docs/bounds.md derives the bounds. */
#ifndef KMEANS_CPU_STATE_H
#define KMEANS_CPU_STATE_H

#include "base/memory.h"
#include "cpu/product/packing.h"
#include "kmeans/carver.h"
#include "kmeans/cpu/coarse.h"
#include "kmeans/engine.h"

enum {
    ASSIGN_ROWS = 192, /* whole panels of any instruction set */
    ACROSS_ROWS = 64,  /* in a panel of across.h */
    MOST_SCORES = 512, /* centres that a panel of rows is scored against at once */
    NEARBY_CENTRES = 32,
    NO_LABEL = -1
};

/* Hamerly bounds on a row's true distances: above that to its own centre, and below that to any other. Never NaN. */
typedef struct {
    double upper;
    double lower;
} row_bounds;

/* What the bounds of a centre's rows need to know, after the centres have moved. */
typedef struct {
    double own;     /* at least its own move */
    double others;  /* at least the move of any other centre within `reach` */
    double reach;   /* at most the distance to the rest */
    double closest; /* at most the distance to any other centre */
} centre_drift;

/* A centre's NEARBY_CENTRES nearest, itself among them. */
typedef struct {
    double reach[NEARBY_CENTRES / 8]; /* at most the distance to any centre after each eight */
    i32 centres[NEARBY_CENTRES];
} centre_list;

typedef struct cluster_kernels cluster_kernels;

typedef struct {
    clustering base;
    const cluster_kernels *kernels;
    const filter_kernels *filter;
    int d;
    int workers;
    int copies; /* of the sums. Workers that share one take its locks. */
    bool has_filter;
    bool is_across; /* assigns by across.h. It may turn to direct.h, and so has the memory for that too. */
    bool has_lists;
    bool has_labels;
    bool is_packed;
    bool is_coarse;      /* the product is int8, with the terms of coarse.h */
    bool may_turn_finer; /* the memory has room for `finer` too */
    packing packed;
    packing finer;
    filter_bound bound; /* of thresholds */
    coarse_balances balances;
    double slack; /* the relative error of estimate.h; 0 where it gives the reference */
    double across_scale;
    float across_underflow;
    i64 span; /* centres whose panels stay in the cache */
    i64 worker_bytes;
    i64 copy_bytes;
    _Atomic i64 moved;
    _Atomic i64 scored;
    _Atomic i64 measured;

    u8 *scratch;
    u8 *sums;
    double *frame;
    double *centres;
    float *narrow_centres; /* where there is slack */
    double *assigned;      /* the centres that the bounds speak of */
    centre_drift *drifts;
    double *octets; /* without a filter: centres in eights, axis by axis, and padded with infinity */
    centre_list *lists;
    double *list_octets;
    word *centre_panels;
    i32 *labels;
    row_bounds *bounds;
    word *row_panels;
    row_norms *norms;      /* of the rows, and then of the centres */
    float *across_rows;    /* panels, axis by axis, and then the squared norms */
    float *across_centres; /* each with its negated term last */
} cpu_clustering;

/* One copy of the sums, and a flag for each centre. */
enum {
    SUMS_CLEAN,
    SUMS_CHANGED,
    SUMS_LOCKED
};

typedef struct {
    i64 *limbs;
    atomic_uchar *flags;
} sum_copy;

INLINE sum_copy sum_copy_at(const cpu_clustering *self, int copy) {
    i64 *limbs = (i64 *)(self->sums + copy * self->copy_bytes);
    return (sum_copy){limbs,
                      (atomic_uchar *)(limbs + cluster_sum_count(self->base.job.k, self->d, self->base.job.format))};
}

/* A worker's scratch is a row of float64 with its weight, and then room for one kernel. */
INLINE double *worker_row(const cpu_clustering *self, int worker) {
    return (double *)(self->scratch + worker * self->worker_bytes);
}

INLINE i64 worker_row_bytes(int d) {
    return packing_padded(d + 1) * (i64)sizeof(double);
}

INLINE void *worker_room(const cpu_clustering *self, int worker) {
    return (u8 *)worker_row(self, worker) + worker_row_bytes(self->d);
}

INLINE float *across_row(const cpu_clustering *self, i64 row) {
    return self->across_rows + row / ACROSS_ROWS * ACROSS_ROWS * (self->d + 1) + row % ACROSS_ROWS;
}

/* Calls function(arguments, d) with a constant d where that is small, which keeps a row in registers. */
#define WITH_AXES(d, function, ...)                                                                                    \
    ((d) == 2   ? function(__VA_ARGS__, 2)                                                                             \
     : (d) == 3 ? function(__VA_ARGS__, 3)                                                                             \
     : (d) == 4 ? function(__VA_ARGS__, 4)                                                                             \
                : function(__VA_ARGS__, d))

/* The true distance of a pair lies between these two functions of its reference D. */
INLINE double distance_above(double squared) {
    return sqrt(squared) * (1 + 2 * REFERENCE_ERROR) + 0x1p-519;
}

INLINE double distance_below(double squared) {
    return sqrt(squared) * (1 - 2 * REFERENCE_ERROR) - 0x1p-519;
}

/* The reference lies between these two functions of its estimate. */
INLINE double estimate_above(const cpu_clustering *self, double estimate) {
    return estimate * (1 + self->slack);
}

INLINE double estimate_below(const cpu_clustering *self, double estimate) {
    return estimate * (1 - self->slack);
}

/* Whether the references are certain to be in this order too, with no tie. */
INLINE bool is_surely_nearer(double upper, double lower) {
    return upper * (1 + 4 * REFERENCE_ERROR) + 0x1p-518 < lower;
}

typedef struct cpu_seeder cpu_seeder;

typedef struct {
    i64 moved;
    i64 scored;   /* rows that went through the filter */
    i64 measured; /* pairs that passed it; across, rows that it did not settle */
} assign_counts;

struct cluster_kernels {
    /* Assigns at most ASSIGN_ROWS rows, from a multiple of it, and updates the sums. */
    assign_counts (*assign)(const cpu_clustering *self, i64 first, i64 count, int worker);
    /* Without a filter: D to every centre, and to the padding. */
    void (*measure_all)(const cpu_clustering *self, const double *row, double *distances);
    /* Adds one tile's part of each trial's gain, and marks the rows that the trial would be nearest to. */
    void (*try_tile)(const cpu_seeder *self, i64 tile_number, int worker);
    /* Lowers one tile's gaps to the winners, and sums it again. */
    void (*lower_tile)(const cpu_seeder *self, i64 tile_number, int worker);
};

ISA_DECLARE(cluster_kernels, clusters);

typedef struct {
    const cluster_kernels *kernels;
    const filter_kernels *filter;
    bool has_filter;
    bool is_free; /* NEARMOST_FILTER names nothing */
    packing packed;
} cluster_arithmetic;

/* The filter is the one that NEARMOST_FILTER names. If that names none, it is `usual` where the caller finds that a
 * filter `pays`. */
nmst_status cpu_cluster_arithmetic(int d, filter_kind usual, bool pays, cluster_arithmetic *chosen);

double cpu_cluster_seconds(const device *on, int threads, const cluster_workload *work);
nmst_status cpu_cluster_cost(device *target, call *owner, const cluster_job *job, batch_cost *cost);
nmst_status cpu_cluster_open(device *target, call *owner, const cluster_job *job, clustering **opened);
nmst_status cpu_cluster_close(clustering *state, nmst_status status);
nmst_status cpu_cluster_round_across(cpu_clustering *self);
nmst_status cpu_cluster_assign(clustering *state, i64 *moved);

INLINE void prefetch_point(const nmst_array *points, i64 row) {
    for (i64 at = 0; at < MIN(points->columns * points->column_stride, 1024); at += 64) {
        __builtin_prefetch(array_at(points, row, 0) + at);
    }
}

INLINE double weight_at(const nmst_array *weights, i64 row) {
    return weights->data ? element_load(array_at(weights, row, 0), weights->type) : 1;
}

#endif
