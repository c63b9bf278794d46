/* A fitted grid on the host: see math/fitted.h. It never changes once it is made. */
#ifndef BASE_GRID_H
#define BASE_GRID_H

#include <stdatomic.h>

#include "base/status.h"
#include "math/fitted.h"

#define MOST_GRID_SIDE (1 << 30)

struct nmst_grid {
    fitted_layout layout;
    i64 rows; /* of the window */
    i32 *map;
    i64 cell_count;
    double *words;
    i64 word_count;
    atomic_int holders;
};

void grid_hold(nmst_grid *grid);
/* The last holder frees it. NULL is allowed. */
void grid_release(nmst_grid *grid);

/* Writes x, y and z for `count` pixels of the window, from `first` on. */
void grid_read(const nmst_grid *grid, i64 first, i64 count, double *values);

#endif
