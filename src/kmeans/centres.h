/* The host's work on centres: relocating empty ones, and counting the distinct ones. */
#ifndef KMEANS_CENTRES_H
#define KMEANS_CENTRES_H

#include "kmeans/task.h"

/* Relocates each centre whose shift is SHIFT_OF_EMPTY. Its shift becomes infinity if it moved onto a row, and else 0.
 * `both` holds all centres before their update, and then after it. The rest are those of the header's cloud. */
nmst_status kmeans_refill(const kmeans_task *task, pass_header header, const void *both, const nmst_array *centres,
                          double *shifts);

nmst_status kmeans_count_distinct(const nmst_array *centres, i64 *count);

INLINE double value_at(const nmst_array *array, i64 row, i64 column) {
    return element_load(array_at(array, row, column), array->type);
}

/* The exact_shift between two rows. */
double kmeans_shift(const nmst_array *from, i64 row, const nmst_array *to, i64 other_row);

/* Rounds a row to the centres' type, after making it a unit vector if centres are. Stores nothing, and returns false,
 * if it then has no direction. May change the row. */
bool kmeans_store_centre(const pass_header *shape, double *row, const nmst_array *centres, i64 centre);

void kmeans_copy_row(const nmst_array *from, i64 row, const nmst_array *centres, i64 centre);

#endif
