/* The host's work on centres: relocating empty ones, and counting the distinct ones. */
#ifndef KMEANS_CENTRES_H
#define KMEANS_CENTRES_H

#include "kmeans/task.h"

/* Relocates each centre whose shift is SHIFT_OF_EMPTY. Its shift becomes infinity if it moved onto a row, and else 0.
 * `both` holds the centres before their update, and then after it. */
nmst_status kmeans_refill(const kmeans_task *task, pass_header header, void *both, double *shifts);

nmst_status kmeans_count_distinct(const nmst_array *centres, i64 *count);

INLINE double value_at(const nmst_array *array, i64 row, i64 column) {
    return element_load(array_at(array, row, column), array->type);
}

/* The exact_shift between two rows. */
double kmeans_shift(const nmst_array *from, i64 row, const nmst_array *to, i64 other_row);

void kmeans_copy_row(const nmst_array *from, i64 row, const nmst_array *centres, i64 centre);

#endif
