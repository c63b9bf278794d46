/* The corners of targets, for bilinear resampling. */
#ifndef GEO_CORNERS_H
#define GEO_CORNERS_H

#include "geo/engine.h"

/* Checks the source and the radius. */
nmst_status corner_shape_of(const point_set *source, double radius, corner_shape *shape);

/* Runs the job on a device that reaches its arrays. Host places that would not fit a GPU's limit stay on the CPU. */
nmst_status corners_find(device *on, call *owner, const corner_job *job);

#endif
