/* Fitting the estimates of math/cell_estimate.h, for the tiles that hold enough places to repay it. */
#ifndef GEO_CUBICS_H
#define GEO_CUBICS_H

#include "base/points.h"
#include "math/cell_estimate.h"

typedef struct {
    i32 *map; /* NULL if nothing is fitted */
    double *records;
    i64 count;
    i64 bytes;
} cubic_set;

/* Takes at most half of the memory limit. `self` starts as zeros, and must be freed whatever the status. */
nmst_status cubics_fit(cubic_set *self, call *owner, const point_set *places, const nmst_cell_options *options);
void cubics_free(cubic_set *self);

#endif
