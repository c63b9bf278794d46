/* Sorts row numbers by 32-bit keys, on the device. */
#ifndef GPU_SORT_RADIX_H
#define GPU_SORT_RADIX_H

#include "gpu/queue.h"
#include "gpu/sort/arguments.h"

/* The queue's temporaries. The first of each two buffers has the items, and they swap after every pass. */
typedef struct {
    void *keys[2];
    void *rows[2];
    void *counts;
    void *digit_totals;
} gpu_keyed;

#define KEYED_ROW_BYTES 17

INLINE void swap_buffers(void *pair[2]) {
    void *first = pair[0];
    pair[0] = pair[1];
    pair[1] = first;
}

gpu_keyed gpu_keyed_allocate(gpu_queue *work, i64 count);

/* Stable, by whole digits from `first_bit` until they cover `end_bit`. */
void gpu_keyed_sort(gpu_queue *work, gpu_keyed *items, u32 count, int first_bit, int end_bit);

/* Turns each row of `counts` into its exclusive prefix sums, and puts the rows' totals in `totals`. */
void gpu_scan_rows(gpu_queue *work, void *counts, u32 rows, u32 columns, void *totals);

#endif
