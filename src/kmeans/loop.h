/* Lloyd's algorithm, which knows its points only through a pass callback. docs/kmeans.md states its rules. */
#ifndef KMEANS_LOOP_H
#define KMEANS_LOOP_H

#include "kmeans/pass.h"

/* The rows are valid, and some have weight. */
typedef struct {
    call *owner;
    device *seeder;
    pass_callback points;
    i64 n;
    pass_header shape;           /* the types, is_weighted, k and d */
    nmst_kmeans_options options; /* but for the device and the weights; `init` is on the host */
} kmeans_task;

/* What the loop allocates, apart from its seeding and the result of PASS_SUMS. */
i64 kmeans_loop_bytes(const pass_header *shape);

/* Writes packed centres. Its last pass wants labels. */
nmst_status kmeans_loop(const kmeans_task *task, void *centres, nmst_kmeans_result *result);

/* ---- For the loop's own files ---------------------------------------------------------------------------------- */

/* Clears the result, and runs the pass. */
nmst_status kmeans_ask(const kmeans_task *task, const pass_header *header, const void *payload, void *result);

/* The same, into a result that it allocates. The caller frees it, whatever the status. */
nmst_status kmeans_fetch(const kmeans_task *task, const pass_header *header, const void *payload, void **result);

/* The centres that one of the n_init runs starts from. */
nmst_status kmeans_start(const kmeans_task *task, i64 run, const nmst_array *centres);

/* Finds a position for each centre whose shift is SHIFT_OF_EMPTY, and gives it a true shift, or infinity if it took a
 * row. `both` holds the centres before their update, and then after it. */
nmst_status kmeans_refill(const kmeans_task *task, pass_header header, void *both, double *shifts);

nmst_status kmeans_count_distinct(const nmst_array *centres, i64 *count);

INLINE double value_at(const nmst_array *array, i64 row, i64 column) {
    return element_load(array_at(array, row, column), array->type);
}

/* The exact_shift between two rows. */
double kmeans_shift(const nmst_array *from, i64 row, const nmst_array *to, i64 other_row);

void kmeans_copy_row(const nmst_array *from, i64 row, const nmst_array *centres, i64 centre);

#endif
