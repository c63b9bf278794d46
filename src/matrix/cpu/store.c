#include "matrix/cpu/store.h"

#include <stdlib.h>
#include <string.h>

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

void matrix_narrow(const nmst_array *block) {
    enum {
        STEP = 64
    };
    for (i64 row = 0; row < block->rows; row++) {
        u8 *line = array_at(block, row, 0);
        for (i64 first = 0; first < block->columns; first += STEP) {
            float narrow[STEP];
            i64 count = MIN(STEP, block->columns - first);
            for (i64 i = 0; i < count; i++) {
                narrow[i] = (float)ELEMENT(double, line + (first + i) * sizeof(double));
            }
            memcpy(line + first * sizeof(float), narrow, (size_t)count * sizeof(float));
        }
    }
}

static bool is_valid(const nmst_array *rows, i64 row) {
    bool valid = true;
    for (i64 axis = 0; axis < rows->columns; axis++) {
        valid &= coordinate_is_valid(array_value(rows, row, axis));
    }
    return valid;
}

static nmst_status blank_side(call *owner, const matrix_job *job, bool is_x) {
    const nmst_array *rows = is_x ? &job->x : &job->y;
    for (i64 own = 0; own < rows->rows && !call_should_stop(owner, 0); own++) {
        i64 others = is_valid(rows, own) ? 0 : is_x ? job->y.rows : job->x.rows;
        for (i64 other = 0; other < others; other++) {
            i64 row = is_x ? own : other;
            i64 column = is_x ? other : own;
            if (column > row || !job->is_condensed) {
                element_store_real(matrix_at(job, row, column), job->out.type, NAN);
            }
        }
    }
    return call_status(owner);
}

nmst_status matrix_blank_invalid(call *owner, const matrix_job *job) {
    TRY(blank_side(owner, job, true));
    return blank_side(owner, job, false);
}
