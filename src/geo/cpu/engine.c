#include <stdlib.h>

#include "base/memory.h"
#include "base/pool.h"
#include "geo/cpu/steps.h"

enum {
    BLOCK_ROWS = 256,
    AHEAD_ROWS = 256,
    MOST_WEIGHTS = 128,
    INTERLEAVED_ROWS = 4096,
    STEP_ROWS = 16384
};

typedef struct {
    const point_set *places;
    i64 first;
    const nmst_array *vectors;
} conversion;

static void convert_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const conversion *job = context;
    for (; first < end; first += BLOCK_ROWS) {
        double values[BLOCK_ROWS][3];
        i64 count = MIN(BLOCK_ROWS, end - first);
        points_read(job->places, job->first + first, count, values[0]);
        for (i64 i = 0; i < count; i++) {
            for (int axis = 0; axis < 3; axis++) {
                ELEMENT(double, array_at(job->vectors, first + i, axis)) = values[i][axis];
            }
        }
    }
}

static nmst_status cpu_unit_vectors(device *target, call *owner, const point_set *places, i64 first,
                                    const nmst_array *vectors) {
    (void)target;
    conversion job = {places, first, vectors};
    return pool_run(owner, owner->threads, vectors->rows, STEP_ROWS, convert_task, &job);
}

/* blend_nearest, where there is no optional array. A line of targets cuts across the source's lines, which no cache
 * can foresee, so values are asked for ahead. */
INLINE void gather_channel(const blender *shared, i64 channel, i64 first, i64 end, int size, int index_type) {
    blender own = *shared;
    own.job.layouts[BLEND_INDICES].type = index_type;
    const u8 *fill = (const u8 *)&shared->job.fill;
    for (i64 row = first; row < end; row++) {
        i64 ahead = blend_neighbor(&own, MIN(row + AHEAD_ROWS, end - 1), 0);
        __builtin_prefetch(blend_at(&own, BLEND_SOURCE, channel, MAX(ahead, 0)), 0, 2);
        i64 pixel = blend_neighbor(&own, row, 0);
        element_copy(blend_at(&own, BLEND_TARGET, channel, row),
                     pixel < 0 ? fill : blend_at(&own, BLEND_SOURCE, channel, pixel), size);
    }
}

static void take_channel(const blender *shared, i64 channel, i64 first, i64 end) {
    const blender own = *shared;
    int size = element_size(blend_type(&own, BLEND_SOURCE));
    int index_type = blend_type(&own, BLEND_INDICES);
    bool is_plain = !blend_has(&own, BLEND_SOURCE_MASKED) && !blend_has(&own, BLEND_TARGET_MASKED) &&
                    !blend_has(&own, BLEND_COLUMNS) && !blend_has(&own, BLEND_SPOILED) && own.job.pixels > 0;
    if (is_plain && size == 4 && index_type == TYPE_INT32) {
        gather_channel(shared, channel, first, end, 4, TYPE_INT32);
    } else if (is_plain) {
        gather_channel(shared, channel, first, end, size, index_type);
    } else {
        for (i64 row = first; row < end; row++) {
            blend_nearest(&own, row, channel, size);
        }
    }
}

/* A channel at a time, so that a fresh page of the target is filled while it is still in the cache. Interleaved
 * channels share their pages, and so go in shorter stretches. */
static void nearest_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const blender *self = context;
    layout target = self->job.layouts[BLEND_TARGET];
    i64 stretch = llabs(target.row_stride) < llabs(target.column_stride) ? INTERLEAVED_ROWS : end - first;
    for (; first < end; first += stretch) {
        for (i64 channel = 0; channel < self->job.channels && !pool_should_stop(); channel++) {
            take_channel(self, channel, first, MIN(first + stretch, end));
        }
    }
}

/* Of the first `ranks` neighbours of some rows. One long loop of them fills the vectors. */
INLINE void weigh_rows(const blender *self, i64 first, i64 count, i64 ranks, double *restrict weights) {
    double nearest[MOST_WEIGHTS];
    for (i64 row = 0; row < count; row++) {
        for (i64 rank = 0; rank < ranks; rank++) {
            nearest[row * ranks + rank] = blend_distance(self, first + row, 0);
            weights[row * ranks + rank] = blend_distance(self, first + row, rank);
        }
    }
    blend_rule rule = self->job.rule;
    for (i64 i = 0; rule.sigma > 0 && i < count * ranks; i++) {
        weights[i] = gaussian_weight(nearest[i], weights[i], rule.sigma);
    }
    for (i64 i = 0; rule.power > 0 && i < count * ranks; i++) {
        weights[i] = inverse_weight(nearest[i], weights[i], rule.power);
    }
}

INLINE void take_means(const blender *self, i64 first, i64 end) {
    i64 ranks = MIN(self->job.k, MOST_WEIGHTS);
    for (i64 step = MOST_WEIGHTS / ranks; first < end; first += step) {
        double weights[MOST_WEIGHTS];
        i64 count = MIN(step, end - first);
        bool has_any = false;
        for (i64 row = 0; row < count; row++) {
            has_any |= blend_neighbor(self, first + row, 0) >= 0;
        }
        weigh_rows(self, first, has_any ? count : 0, ranks, weights);
        for (i64 row = 0; row < count; row++) {
            for (i64 channel = 0; channel < self->job.channels; channel += CHANNELS_AT_ONCE) {
                blend_mean(self, first + row, channel, weights + row * ranks, has_any ? ranks : 0);
            }
        }
    }
}

/* The usual image gets a copy of the loop in which its types are constants. */
WITH_WIDER_VECTORS static void mean_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    blender own = *(const blender *)context;
    if (own.job.channels == 1 && blend_type(&own, BLEND_SOURCE) == TYPE_FLOAT32 &&
        blend_type(&own, BLEND_DISTANCES) == TYPE_FLOAT64 && !blend_has(&own, BLEND_SOURCE_MASKED)) {
        own.job.channels = 1;
        own.job.layouts[BLEND_SOURCE].type = TYPE_FLOAT32;
        own.job.layouts[BLEND_DISTANCES].type = TYPE_FLOAT64;
        own.job.layouts[BLEND_SOURCE_MASKED].present = false;
        take_means(&own, first, end);
    } else {
        take_means(&own, first, end);
    }
}

INLINE void interpolate_rows(const blender *self, i64 first, i64 end) {
    for (i64 row = first; row < end; row++) {
        blend_bilinear(self, row);
    }
}

static void bilinear_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    blender own = *(const blender *)context;
    if (blend_type(&own, BLEND_SOURCE) == TYPE_FLOAT32 && !blend_has(&own, BLEND_SOURCE_MASKED) &&
        !blend_has(&own, BLEND_EXCLUDED)) {
        own.job.layouts[BLEND_SOURCE].type = TYPE_FLOAT32;
        own.job.layouts[BLEND_SOURCE_MASKED].present = false;
        own.job.layouts[BLEND_EXCLUDED].present = false;
        interpolate_rows(&own, first, end);
    } else {
        interpolate_rows(&own, first, end);
    }
}

static nmst_status cpu_blend(device *target, call *owner, const blend_job *job) {
    (void)target;
    blender self = blender_of(job);
    i64 step = MAX(1, 4 * (i64)STEP_ROWS / (self.job.k * MAX(4, self.job.channels)));
    pool_task *task = job->rule.columns ? bilinear_task : blend_is_weighted(job->rule) ? mean_task : nearest_task;
    if (task == nearest_task) {
        /* A gather waits on memory, so it pays to keep each thread to its own pages. */
        i64 page_rows = HUGE_PAGE_BYTES / MAX(1, llabs(self.job.layouts[BLEND_TARGET].column_stride));
        step = MAX(step, MIN(page_rows, divide_up(self.job.count, 2 * (i64)owner->threads)));
    }
    return pool_run(owner, owner->threads, self.job.count, step, task, &self);
}

static void mark_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const blender own = *(const blender *)context;
    for (i64 pixel = first; pixel < end; pixel++) {
        blend_mark(&own, pixel);
    }
}

static nmst_status cpu_mark_missing(device *target, call *owner, const blend_job *job) {
    (void)target;
    blender self = blender_of(job);
    return pool_run(owner, owner->threads, self.job.pixels, 4 * (i64)STEP_ROWS, mark_task, &self);
}

const geo_engine cpu_geo_engine = {cpu_unit_vectors,   cpu_blend,        cpu_mark_missing, cpu_find_corners,
                                   cpu_estimate_cells, cpu_settle_cells, cpu_find_range,   cpu_tally};
