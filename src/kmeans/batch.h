/* Fits the clouds of a batch, or the one cloud of any other call, on one device. */
#ifndef KMEANS_BATCH_H
#define KMEANS_BATCH_H

#include "kmeans/task.h"

/* The caller's arrays. The rows and weights have been checked. */
typedef struct {
    const kmeans_task *task; /* of one cloud, but with the `weights` and `init` of all */
    i64 clouds;
    const nmst_array *points;
    const nmst_array *labels; /* or NULL */
    nmst_array centres;       /* packed, on the host. */
    nmst_kmeans_result *results;
} kmeans_batch;

nmst_status kmeans_fit_batch(const kmeans_batch *batch);

/* An estimate, without transfers. */
double kmeans_batch_seconds(const kmeans_task *task, i64 clouds, const device *on);

#endif
