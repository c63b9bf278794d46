#include "cpu/geo.h"

#include <stdlib.h>

#include "base/memory.h"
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

/* Where a block's pixels lie in each channel. */
typedef struct {
    i64 offsets[BLOCK_ROWS];
    bool is_void[BLOCK_ROWS];
} block_pixels;

/* Rows from `end` on are void. */
static void look_up(const blender *self, i64 first, i64 end, block_pixels *block) {
    for (i64 i = 0; i < BLOCK_ROWS; i++) {
        i64 pixel = first + i < end ? blend_neighbor(self, first + i, 0) : -1;
        block->is_void[i] = pixel < 0;
        block->offsets[i] = MAX(pixel, 0) * self->job.layouts[BLEND_SOURCE].column_stride;
    }
}

/* blend_nearest, where there is no optional array. A row of targets cuts across the source's rows, which no cache can
 * foresee, so each pass over a block asks for the values of the next. */
INLINE void gather_rows(const blender *self, i64 first, i64 end, int size) {
    block_pixels blocks[2];
    u64 fill = self->job.fill;
    i64 stride = self->job.layouts[BLEND_TARGET].column_stride;
    look_up(self, first, end, blocks);
    for (int turn = 0; first < end; first += BLOCK_ROWS, turn = 1 - turn) {
        const block_pixels *own = blocks + turn;
        look_up(self, first + BLOCK_ROWS, end, blocks + 1 - turn);
        for (i64 channel = 0; channel < self->job.channels; channel++) {
            bool is_last = channel + 1 == self->job.channels;
            const i64 *next_offsets = blocks[is_last ? 1 - turn : turn].offsets;
            const u8 *next = blend_at(self, BLEND_SOURCE, is_last ? 0 : channel + 1, 0);
            const u8 *source = blend_at(self, BLEND_SOURCE, channel, 0);
            u8 *target = blend_at(self, BLEND_TARGET, channel, first);
            for (i64 i = 0; i < MIN(BLOCK_ROWS, end - first); i++) {
                __builtin_prefetch(next + next_offsets[i], 0, 2);
                element_copy(target + i * stride, own->is_void[i] ? (const u8 *)&fill : source + own->offsets[i], size);
            }
        }
    }
}

static void nearest_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const blender own = *(const blender *)context;
    int size = element_size(blend_type(&own, BLEND_SOURCE));
    bool is_plain = !blend_has(&own, BLEND_SOURCE_MASKED) && !blend_has(&own, BLEND_TARGET_MASKED) &&
                    !blend_has(&own, BLEND_COLUMNS) && !blend_has(&own, BLEND_SPOILED) && own.job.pixels > 0;
    if (is_plain && size == 4) {
        gather_rows(&own, first, end, 4);
    } else if (is_plain) {
        gather_rows(&own, first, end, size);
    }
    for (; !is_plain && first < end; first += BLOCK_ROWS) {
        for (i64 channel = 0; channel < own.job.channels; channel++) {
            for (i64 row = first; row < MIN(first + BLOCK_ROWS, end); row++) {
                blend_nearest(&own, row, channel, size);
            }
        }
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
    if (job->sigma == 0) {
        /* A gather waits on memory, so it pays to keep each thread to its own pages. */
        i64 page_rows = HUGE_PAGE_BYTES / MAX(1, llabs(self.job.layouts[BLEND_TARGET].column_stride));
        step = MAX(step, MIN(page_rows, divide_up(self.job.count, 2 * (i64)owner->threads)));
    }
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
