/* Where the entries of a matrix go, whatever the layout of its result. */
#ifndef MATRIX_CPU_STORE_H
#define MATRIX_CPU_STORE_H

#include "math/matrix.h"
#include "matrix/engine.h"

INLINE u8 *matrix_at(const matrix_job *job, i64 row, i64 column) {
    return job->is_condensed ? array_at(&job->out, condensed_position(job->x.rows, row, column), 0)
                             : array_at(&job->out, row, column);
}

/* Copies a block whose first entry is (row, column) to the result. */
void matrix_store(const matrix_job *job, const nmst_array *block, i64 row, i64 column);

/* The same for the part from the diagonal up. Unless the result is condensed, its mirror image is stored too. */
void matrix_store_upper(const matrix_job *job, const nmst_array *block, i64 row, i64 column);

/* Writes NaN to every entry of an invalid row. */
nmst_status matrix_blank_invalid(call *owner, const matrix_job *job);

/* Rounds a block of float32, whose rows hold float64 so far. */
void matrix_narrow(const nmst_array *block);

#endif
