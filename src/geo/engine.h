/* What places and images need from the device that holds them. */
#ifndef GEO_ENGINE_H
#define GEO_ENGINE_H

#include "device/device.h"
#include "math/cell_estimate.h"
#include "math/corners.h"
#include "math/tally.h"

/* One blend: see math/blend.h. Optional arrays are all zeros when absent. */
typedef struct {
    nmst_array arrays[BLEND_ARRAYS];
    blend_rule rule;
    u64 fill;
} blend_job;

/* All but the layouts. */
INLINE blend_arguments blend_arguments_of(const blend_job *job) {
    return (blend_arguments){.channels = job->arrays[BLEND_SOURCE].rows,
                             .pixels = job->arrays[BLEND_SOURCE].columns,
                             .k = job->arrays[BLEND_INDICES].columns,
                             .count = job->arrays[BLEND_INDICES].rows,
                             .rule = job->rule,
                             .fill = job->fill};
}

INLINE void blend_keep_channel(blend_job *job, i64 channel) {
    static const int images[] = {BLEND_SOURCE, BLEND_SOURCE_MASKED, BLEND_TARGET, BLEND_TARGET_MASKED};
    for (size_t i = 0; i < sizeof images / sizeof images[0]; i++) {
        nmst_array *image = job->arrays + images[i];
        *image = array_rows(image, channel, MIN(image->rows, 1));
    }
}

/* The targets from `first` on, as many as the arrays have rows. */
typedef struct {
    const point_set *source;
    const point_set *targets;
    i64 first;
    nmst_array nearest;
    nmst_array corners;
    nmst_array fractions;
    corner_shape shape;
} corner_job;

/* The places from `first` on, as many as `cells` has rows. See math/cell_estimate.h. */
typedef struct {
    const point_set *places;
    i64 first;
    nmst_array cells;
    cell_shape shape;
    const i32 *map;
    const double *records;
    i64 record_count;
} cell_job;

/* The places whose cells are in doubt, in any order. The arrays are on the host, with room for the whole job. */
typedef struct {
    i64 count;
    i32 *rows;
    double *x;
    double *y;
} cell_doubts;

/* The cells from `first_cell` on, as many as the target has columns. See math/tally.h. */
typedef struct {
    blend_job images;
    i64 first_cell;
    sum_format format;
    int statistic;
} tally_job;

/* Any array may be on the host, unless it says otherwise. */
typedef struct {
    /* The places from `first` on, to the rows of `vectors`. */
    nmst_status (*unit_vectors)(device *self, call *owner, const point_set *places, i64 first,
                                const nmst_array *vectors);
    /* The source and the target, with their masks, must be at the device's location. */
    nmst_status (*blend)(device *self, call *owner, const blend_job *job);
    /* Marks, in BLEND_SPOILED, the pixels that are missing in the source's first channel or set in BLEND_EXCLUDED. */
    nmst_status (*mark_missing)(device *self, call *owner, const blend_job *job);
    nmst_status (*find_corners)(device *self, call *owner, const corner_job *job);
    /* Writes the cells that are beyond doubt, and lists the other places with their longitudes and latitudes. */
    nmst_status (*estimate_cells)(device *self, call *owner, const cell_job *job, cell_doubts *doubts);
    /* Writes the cells of those, from their positions in cells. `cells` must be at the device's location. */
    nmst_status (*settle_cells)(device *self, call *owner, const cell_job *job, const cell_doubts *doubts);
    /* Of the values that a sum would take, in any cell. */
    nmst_status (*find_range)(device *self, call *owner, const blend_job *job, exponent_range *range);
    nmst_status (*tally)(device *self, call *owner, const tally_job *job);
} geo_engine;

extern const geo_engine cpu_geo_engine;
extern const geo_engine gpu_geo_engine;

INLINE const geo_engine *geo_engine_of(const device *serving) {
    return serving->kind == ENGINE_CPU ? &cpu_geo_engine : &gpu_geo_engine;
}

#endif
