/* Arrays in a GPU's memory. */
#ifndef GPU_ARRAYS_H
#define GPU_ARRAYS_H

#include "gpu/queue.h"

extern const array_engine gpu_arrays;

/* Queues the running sums of nmst_offsets. Returns a temporary with the total of each portion of the counts. */
void *gpu_sum_counts(gpu_queue *work, gpu_view counts, gpu_view offsets, i64 rows);

#endif
