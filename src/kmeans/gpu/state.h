/* k-means on a GPU: the state of one part of the points, and the ways to label its rows. */
#ifndef KMEANS_GPU_STATE_H
#define KMEANS_GPU_STATE_H

#include "gpu/product/product.h"
#include "kmeans/engine.h"
#include "kmeans/gpu/arguments.h"

typedef struct gpu_clustering gpu_clustering;

/* A way gives rows their fresh labels, and lists those that it cannot as failures, for the direct kernel. */
typedef struct {
    void (*add_cost)(const gpu_clustering *self, batch_cost *cost);
    void (*open)(gpu_clustering *self);
    /* Does all that depends only on these centres. */
    void (*prepare)(gpu_clustering *self, void *centres);
    void (*label)(gpu_clustering *self);
    /* Follows `prepare`, and may launch some of `label`, or all. Says whether it did. May be NULL. */
    bool (*look_ahead)(gpu_clustering *self);
} labelling;

extern const labelling gpu_label_by_links;
extern const labelling gpu_label_by_product;
extern const labelling gpu_label_by_clouds; /* the only one for several clouds. It leaves no failures. */

typedef struct {
    void *staged;
    void *is_resting;
} cloud_buffers;

typedef struct {
    void *positions;
    void *links;
} link_buffers;

/* An operand of round.cl. */
typedef struct {
    void *values;
    void *sizes;
    void *terms; /* of centres only */
    void *order; /* the number of each row; NULL for all the points */
} sized_operand;

typedef struct {
    filter_bound bound;
    void *centre; /* of the frame */
    sized_operand points;
    sized_operand centres;
    void *lowers;           /* on each row's score for its own centre, or 0 */
    sized_operand doubtful; /* the rest are for skipping: see product.c */
    sized_operand active;
    sized_operand still;
    void *ceilings;
    void *is_active;
    i64 active_count; /* 0 between epochs */
    void *reports;    /* these hold one batch of rows */
    void *pairs;
    void *distances;
    void *undecided;
} product_buffers;

struct gpu_clustering {
    clustering base;
    gpu_queue work;
    const labelling *way; /* NULL leaves every row to the direct kernel */
    filter_kind loop;
    bool is_forced; /* by NEARMOST_FILTER */
    cluster_arguments arguments;
    gpu_source points;
    void *weights;
    void *centres;
    void *next_centres;
    void *stored; /* the centres as the host sees them. Only for the cosine are they not the two above. */
    void *next_stored;
    bool is_prepared; /* for `centres` */
    bool is_ahead;    /* the way has begun to label for the centres that it last prepared */
    bool had_failures;
    bool has_next;     /* `next_centres`, the way and `report` are ready for an update */
    i64 moved_centres; /* since the last assignment, by the shifts in `report`; or -1 if they do not tell */
    u8 *flags;         /* the host's copy of the way's `is_active` or `is_resting` */
    iteration_report *report;
    void *counts; /* the device's copy of the report */
    void *sums;
    void *labels;
    void *fresh;
    void *failures;
    void *buckets;
    void *ranks;   /* or, between assignments, a distance for each row */
    void *entries; /* or, while clouds are labelled, their undecided rows */
    cloud_buffers clouds;
    link_buffers links;
    product_buffers product;
};

INLINE gpu_source gpu_cluster_centres(const gpu_clustering *self, void *centres) {
    cluster_arguments own = self->arguments;
    return (gpu_source){centres, NULL, {.source = own.centres, .count = own.k, .d = own.d}};
}

/* For `is_aligned` of cluster_arguments. */
INLINE bool gpu_is_in_fours(const gpu_source *rows) {
    return gpu_round_arguments(rows, (filter_bound){0}, LEFT_ROWS).is_aligned && rows->pack.d % 4 == 0;
}

nmst_status gpu_rest_clouds(clustering *state, const u8 *is_resting);
nmst_status gpu_cluster_range(device *target, call *owner, const nmst_array *points, const nmst_array *weights,
                              exponent_range *range);
nmst_status gpu_cluster_gather(device *target, call *owner, const nmst_array *array, const i64 *rows, i64 count,
                               void *packed);

/* The fields that describe these rows. */
cluster_arguments gpu_cluster_arguments(gpu_view points, gpu_view weights, const nmst_array *rows);

/* For kernels whose threads stride over at most `items`. */
kernel_call gpu_cluster_strided(const gpu_queue *work, const char *program, const char *kernel, i64 items);

/* Labels the first `count` failures, or rows if there is no way. It takes at most the bytes given. */
void gpu_label_directly(gpu_clustering *self, i64 count);
i64 gpu_label_directly_bytes(const gpu_clustering *self);

#endif
