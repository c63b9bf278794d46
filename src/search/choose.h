/* What `auto` means: a rough model of time picks the device and the method. It never affects an answer. */
#ifndef SEARCH_CHOOSE_H
#define SEARCH_CHOOSE_H

#include "search/index.h"

typedef struct {
    structure_kind kind;
    double query_seconds; /* estimated, for one query */
} choice;

/* For any job on host arrays: a GPU that would be faster than the CPU, or NULL. `gpu_work` is in the seconds of a
 * device of speed 1. */
device *choose_faster_gpu(double cpu_seconds, double moved_bytes, double gpu_work);

/* Chooses the method, and the device too if `serving` is NULL. */
choice choose_search(nmst_index *index, call *owner, device *serving, const point_set *queries, i64 k);

#endif
