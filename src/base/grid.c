#include "base/grid.h"

#include <string.h>

#include "base/memory.h"

void grid_hold(nmst_grid *grid) {
    grid->holders++;
}

void grid_release(nmst_grid *grid) {
    if (grid && --grid->holders == 0) {
        memory_free(grid->map);
        memory_free(grid->words);
        memory_free(grid);
    }
}

WITH_WIDER_VECTORS static void read_polynomial(const double *record, i32 row, i32 column, i32 count,
                                               double *restrict values) {
    double terms[3][FIT_TERMS];
    double down = fitted_down(record, row);
    for (int component = 0; component < 3; component++) {
        for (int power = 0; power < FIT_TERMS; power++) {
            terms[component][power] = fitted_on_row(record, component, power, down);
        }
    }
    for (i32 i = 0; i < count; i++) {
        double across = fitted_across(record, column + i);
        for (int component = 0; component < 3; component++) {
            double sum = terms[component][FIT_TERMS - 1];
            for (int power = FIT_TERMS - 2; power >= 0; power--) {
                sum = sum * across + terms[component][power];
            }
            values[3 * (i64)i + component] = sum;
        }
    }
}

/* Reads as many of `most` pixels of one row as have the same record, and returns their number. */
static i32 read_run(const nmst_grid *grid, i32 row, i32 column, i32 most, double *values) {
    const i32 *entry = grid->map + fitted_cell(grid->layout, row, column);
    i32 count = CELL_SIDE - column % CELL_SIDE;
    for (const i32 *next = entry + 1; count < most && *next == *entry; next++) {
        count += CELL_SIDE;
    }
    count = MIN(count, most);
    if (*entry == NO_RECORD) {
        for (i64 i = 0; i < 3 * (i64)count; i++) {
            values[i] = NAN;
        }
    } else if (fitted_is_exact(*entry)) {
        memcpy(values, grid->words + fitted_word(*entry) + fitted_exact_word(row, column), 3 * sizeof(double) * count);
    } else {
        read_polynomial(grid->words + fitted_word(*entry), row, column, count, values);
    }
    return count;
}

void grid_read(const nmst_grid *grid, i64 first, i64 count, double *values) {
    fitted_layout window = grid->layout;
    for (i64 done = 0; done < count;) {
        i32 row = (i32)((first + done) / window.columns);
        i32 column = (i32)((first + done) % window.columns);
        i32 most = (i32)MIN(count - done, window.columns - column);
        done += read_run(grid, window.first_row + row, window.first_column + column, most, values + 3 * done);
    }
}
