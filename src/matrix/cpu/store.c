#include "matrix/cpu/store.h"

#include <stdlib.h>

void matrix_store(const matrix_job *job, const nmst_array *block, i64 row, i64 column) {
    const nmst_array *out = &job->out;
    int size = element_size(out->type);
    /* The block is in cache and the result is not, so the result's order decides. */
    if (llabs(out->column_stride) <= llabs(out->row_stride)) {
        for (i64 i = 0; i < block->rows; i++) {
            array_copy_line(array_at(out, row + i, column), out->column_stride, array_at(block, i, 0), size,
                            block->columns, size);
        }
        return;
    }
    for (i64 j = 0; j < block->columns; j++) {
        array_copy_line(array_at(out, row, column + j), out->row_stride, array_at(block, 0, j), block->row_stride,
                        block->rows, size);
    }
}

void matrix_store_upper(const matrix_job *job, const nmst_array *block, i64 row, i64 column) {
    int size = element_size(job->out.type);
    /* A symmetric result is its own transpose, so either stride may be taken as the one along a row. */
    matrix_job target = *job;
    nmst_array *out = &target.out;
    if (job->is_condensed || llabs(out->row_stride) < llabs(out->column_stride)) {
        out->column_stride = job->out.row_stride;
        out->row_stride = job->is_condensed ? job->out.row_stride : job->out.column_stride;
    }
    for (i64 i = 0; i < block->rows; i++) {
        i64 skipped = MAX(0, row + i + job->is_condensed - column);
        if (skipped < block->columns) {
            array_copy_line(matrix_at(&target, row + i, column + skipped), out->column_stride,
                            array_at(block, i, skipped), size, block->columns - skipped, size);
        }
    }
    for (i64 j = MAX(0, row + 1 - column); j < block->columns && !job->is_condensed; j++) {
        array_copy_line(array_at(out, column + j, row), out->column_stride, array_at(block, 0, j), block->row_stride,
                        MIN(block->rows, column + j - row), size);
    }
}
