/* A whole fit: the tolerance, the runs from each seeding, and the refinement of the best. */
#ifndef KMEANS_LOOP_H
#define KMEANS_LOOP_H

#include "kmeans/task.h"

/* What the loop allocates, apart from its seeding and the result of PASS_SUMS. */
i64 kmeans_loop_bytes(const kmeans_task *task);

/* Writes packed centres, and a result for each cloud. Its last pass wants labels. */
nmst_status kmeans_loop(const kmeans_task *task, void *centres, nmst_kmeans_result *results);

#endif
