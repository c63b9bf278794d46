/* One k-means problem, or several of one shape, and the way to ask its points for a pass. */
#ifndef KMEANS_TASK_H
#define KMEANS_TASK_H

#include "kmeans/pass.h"

/* The rows are valid, and some have weight. */
typedef struct {
    call *owner;
    device *seeder;
    pass_callback points;
    const nmst_array *rows;      /* NULL, or all the points, where the seeder can read them */
    i64 n;                       /* in each cloud */
    pass_header shape;           /* the types, the metric, is_weighted, clouds, k and d */
    nmst_kmeans_options options; /* but for the device and weights. A GPU's `init` has the centres' type. */
} kmeans_task;

/* The seed has these streams of random draws. */
enum {
    STREAM_OF_RUNS,
    STREAM_OF_REFINEMENT
};

/* Clears the result, and runs the pass. */
nmst_status kmeans_ask(const kmeans_task *task, const pass_header *header, const void *payload, void *result);

/* The same, into a result that it allocates. The caller frees it, whatever the status. */
nmst_status kmeans_fetch(const kmeans_task *task, const pass_header *header, const void *payload, void **result);

#endif
