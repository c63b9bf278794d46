/* What places and images need from the device that holds them. */
#ifndef GEO_ENGINE_H
#define GEO_ENGINE_H

#include "device/device.h"
#include "math/blend.h"

/* One blend: see math/blend.h. Optional arrays are all zeros when absent. */
typedef struct {
    nmst_array arrays[BLEND_ARRAYS];
    double sigma;
    u64 fill;
} blend_job;

/* All but the layouts. */
INLINE blend_arguments blend_arguments_of(const blend_job *job) {
    return (blend_arguments){.channels = job->arrays[BLEND_SOURCE].rows,
                             .pixels = job->arrays[BLEND_SOURCE].columns,
                             .k = job->arrays[BLEND_INDICES].columns,
                             .count = job->arrays[BLEND_INDICES].rows,
                             .sigma = job->sigma,
                             .fill = job->fill};
}

typedef struct {
    /* The places from `first` on, to the rows of `vectors`, which may be on the host. */
    nmst_status (*unit_vectors)(device *self, call *owner, const point_set *places, i64 first,
                                const nmst_array *vectors);
    /* Only the source and the target, with their masks, must be at the device's location. */
    nmst_status (*blend)(device *self, call *owner, const blend_job *job);
    /* Marks, in BLEND_SPOILED, the pixels that are missing in the source's first channel or set in BLEND_EXCLUDED. */
    nmst_status (*mark_missing)(device *self, call *owner, const blend_job *job);
} geo_engine;

extern const geo_engine cpu_geo_engine;
extern const geo_engine gpu_geo_engine;

INLINE const geo_engine *geo_engine_of(const device *serving) {
    return serving->kind == ENGINE_CPU ? &cpu_geo_engine : &gpu_geo_engine;
}

#endif
