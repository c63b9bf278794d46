/* Seeding. */
#ifndef KMEANS_START_H
#define KMEANS_START_H

#include "kmeans/task.h"

/* The centres that one of the n_init runs starts from, for each cloud in turn. */
nmst_status kmeans_start(const kmeans_task *task, i64 run, const nmst_array *centres);

#endif
