/* What k-means refuses in the values of its arrays. `clouds` is NULL unless they are a batch. */
#ifndef KMEANS_CHECKS_H
#define KMEANS_CHECKS_H

#include "base/points.h"

/* For the points, or for `init`. */
nmst_status kmeans_check_rows(call *owner, const nmst_array *rows, const cloud_set *clouds, const char *name,
                              bool is_cosine);

/* Also finds the first cloud whose weights are all 0, or -1. */
nmst_status kmeans_check_weights(call *owner, const nmst_array *weights, const cloud_set *clouds, i64 *weightless);

/* Fails, for such a cloud. */
nmst_status kmeans_refuse_weightless(const cloud_set *clouds, i64 cloud);

/* How many of so many rows may have a few float64 each on the host at once. */
i64 kmeans_host_batch(const call *owner, i64 rows);

/* `staging` is as long as `values`, and is used if the weights are on a device. */
nmst_status kmeans_read_weights(call *owner, const nmst_array *weights, double *staging, double *values);

#endif
