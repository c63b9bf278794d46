/* A blend of a whole image, which can be done a range of targets at a time. */
#ifndef GEO_BLEND_H
#define GEO_BLEND_H

#include "geo/engine.h"

typedef struct {
    device *home; /* of the images */
    blend_job job;
} blend_plan;

/* Checks the images and the options. The job gets no neighbours. */
nmst_status blend_prepare(blend_plan *plan, const nmst_image *source, const nmst_blend_options *options,
                          const nmst_image *target, i64 target_count);

/* The job for targets [first, first + count), with their neighbours. */
blend_job blend_part(const blend_plan *plan, i64 first, i64 count, const nmst_array *distances,
                     const nmst_array *indices);

#endif
