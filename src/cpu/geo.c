#include "cpu/geo.h"

#include "base/pool.h"

enum {
    BLOCK_ROWS = 256,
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

nmst_status cpu_unit_vectors(device *target, call *owner, const point_set *places, i64 first,
                             const nmst_array *vectors) {
    (void)target;
    conversion job = {places, first, vectors};
    return pool_run(owner, owner->threads, vectors->rows, STEP_ROWS, convert_task, &job);
}

static blender blender_of(const blend_job *job) {
    blender made = {.job = blend_arguments_of(job)};
    for (int i = 0; i < BLEND_ARRAYS; i++) {
        made.job.layouts[i] = array_layout(job->arrays + i);
        made.buffers[i] = job->arrays[i].data;
    }
    return made;
}

/* With `is_plain`, the optional arrays are known to be absent, and their tests leave the loop. */
INLINE void blend_nearest_rows(const blender *shared, i64 first, i64 end, int size, bool is_plain) {
    blender own = *shared;
    own.job.layouts[BLEND_SOURCE_MASKED].present &= !is_plain;
    own.job.layouts[BLEND_TARGET_MASKED].present &= !is_plain;
    own.job.layouts[BLEND_COLUMNS].present &= !is_plain;
    own.job.layouts[BLEND_SPOILED].present &= !is_plain;
    for (; first < end; first += BLOCK_ROWS) {
        for (i64 channel = 0; channel < own.job.channels; channel++) {
            for (i64 row = first; row < MIN(first + BLOCK_ROWS, end); row++) {
                blend_nearest(&own, row, channel, size);
            }
        }
    }
}

static void nearest_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const blender *self = context;
    int size = element_size(blend_type(self, BLEND_SOURCE));
    bool is_plain = !blend_has(self, BLEND_SOURCE_MASKED) && !blend_has(self, BLEND_TARGET_MASKED) &&
                    !blend_has(self, BLEND_COLUMNS) && !blend_has(self, BLEND_SPOILED);
    if (is_plain && size == 4) {
        blend_nearest_rows(self, first, end, 4, true);
    } else if (is_plain) {
        blend_nearest_rows(self, first, end, size, true);
    } else {
        blend_nearest_rows(self, first, end, size, false);
    }
}

static void mean_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const blender own = *(const blender *)context;
    for (i64 row = first; row < end; row++) {
        for (i64 channel = 0; channel < own.job.channels; channel += CHANNELS_AT_ONCE) {
            blend_mean(&own, row, channel);
        }
    }
}

nmst_status cpu_blend(device *target, call *owner, const blend_job *job) {
    (void)target;
    blender self = blender_of(job);
    i64 step = MAX(1, 4 * (i64)STEP_ROWS / (self.job.k * MAX(4, self.job.channels)));
    return pool_run(owner, owner->threads, self.job.count, step, job->sigma > 0 ? mean_task : nearest_task, &self);
}

static void mark_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const blender own = *(const blender *)context;
    for (i64 pixel = first; pixel < end; pixel++) {
        blend_mark(&own, pixel);
    }
}

nmst_status cpu_mark_missing(device *target, call *owner, const blend_job *job) {
    (void)target;
    blender self = blender_of(job);
    return pool_run(owner, owner->threads, self.job.pixels, 4 * (i64)STEP_ROWS, mark_task, &self);
}
