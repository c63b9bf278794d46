/* What the host and the kernels agree on, to find the corners of targets: see math/quadrilateral.h. */
#ifndef MATH_CORNERS_H
#define MATH_CORNERS_H

#include "math/element.h"
#include "math/sphere.h"

/* Enough to cross the overlap of MODIS's or VIIRS's scans, at their finest. nearmost.dask's margins follow it. */
#define CORNER_WALK_STEPS 32

/* Of the source. */
typedef struct {
    double reach; /* the greatest squared chord from a target to one of its corners */
    i32 rows;
    i32 columns;
} corner_shape;

typedef struct {
    layout nearest;
    layout corners;
    layout fractions;
    corner_shape shape;
} corner_arguments;

#endif
