/* Lloyd's algorithm, which knows its points only through a pass callback. docs/kmeans.md states its rules. */
#ifndef KMEANS_LOOP_H
#define KMEANS_LOOP_H

#include "kmeans/task.h"

/* What the loop allocates, apart from its seeding and the result of PASS_SUMS. */
i64 kmeans_loop_bytes(const pass_header *shape);

/* Writes packed centres. Its last pass wants labels. */
nmst_status kmeans_loop(const kmeans_task *task, void *centres, nmst_kmeans_result *result);

#endif
