/* Fits a cloud's bins to its lattice and its radius. */
#ifndef CELLS_FRAME_H
#define CELLS_FRAME_H

#include "cells/lattice.h"
#include "math/cells.h"

typedef struct {
    int d;
    i64 count;
    double limit;   /* on D */
    double largest; /* no coordinate's magnitude is more, but on an open axis that is a coordinate axis */
} frame_subject;

typedef enum {
    FRAME_FITS,
    FRAME_TOO_MANY_IMAGES,
    FRAME_TOO_FAR /* a shift might not fit 32 bits */
} frame_verdict;

/* Sets all but `first_slot` and `origin`, which are left as zeros. */
frame_verdict cell_frame_fit(cell_frame *frame, const lattice *reduced, frame_subject cloud);

#endif
