/* A blend of a whole image, which can be done a range of targets at a time. */
#ifndef GEO_BLEND_H
#define GEO_BLEND_H

#include "geo/engine.h"

typedef struct {
    device *home; /* of the images */
    blend_job job;
} blend_plan;

/* The target's type. */
typedef enum {
    RESULT_AS_SOURCE,
    RESULT_REAL,
    RESULT_COUNT
} blend_result;

/* Checks the images. The job gets no rule and no neighbours. */
nmst_status blend_take_images(blend_plan *plan, const nmst_image *source, blend_result result, const void *fill_value,
                              const nmst_image *target, i64 target_count);

/* The same, with the rule that the options give. `columns` are those of the source's places, or 0 if none are known. */
nmst_status blend_prepare(blend_plan *plan, const nmst_image *source, const nmst_blend_options *options, i64 columns,
                          const nmst_image *target, i64 target_count);

/* Checks a mask of the source's pixels, which may be NULL, and makes it BLEND_EXCLUDED. */
nmst_status blend_exclude(blend_plan *plan, const nmst_array *mask);

/* The job for targets [first, first + count), with their neighbours. */
blend_job blend_part(const blend_plan *plan, i64 first, i64 count, const nmst_array *distances,
                     const nmst_array *indices);

#endif
