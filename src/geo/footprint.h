/* Where some places are, roughly: the voxels that hold any. It tells which parts of another image cannot matter. */
#ifndef GEO_FOOTPRINT_H
#define GEO_FOOTPRINT_H

#include "base/points.h"
#include "math/box.h"

typedef struct {
    double origin[3];
    double scale[3]; /* voxels to a unit */
    double reach;    /* the radius, as a chord */
    atomic_uchar *voxels;
} footprint;

/* Checks the arguments too. `self` must be freed whatever the status. */
nmst_status footprint_make(footprint *self, call *owner, const nmst_places *places, double radius);
void footprint_free(footprint *self);

/* False only if nothing in the box is within the radius of any of the places. */
bool footprint_reaches(const footprint *self, vector_box box);

/* The bytes that it holds. */
i64 footprint_bytes(void);

#endif
