/* Takes centres away by Ward's rule. Joining clusters of weights a and b, whose means are D apart, adds D·a·b / (a + b)
 * to the inertia. */
#ifndef KMEANS_MERGE_H
#define KMEANS_MERGE_H

#include "kmeans/task.h"

/* What it allocates, apart from a search among the centres. */
i64 kmeans_merge_bytes(const pass_header *shape);

/* Joins the cheapest pairs of packed centres, until the first `kept` are all that is left. Changes the weights too. */
nmst_status kmeans_merge(const kmeans_task *task, const nmst_array *centres, double *weights, i64 kept);

#endif
