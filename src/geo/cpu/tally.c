/* The statistics of cells. Each thread owns stripes of the cells, and reads every pixel's cell to find its own pixels.
 * That costs less than adding atomically. */
#include <string.h>

#include "base/atomic.h"
#include "base/memory.h"
#include "base/pool.h"
#include "geo/cpu/steps.h"

enum {
    STEP_PIXELS = 1 << 16,
    STEP_CELLS = 1 << 15,
    BLOCK_PIXELS = 1024,
    STRIPES_OF_OWNER = 16,
    FEWEST_OWNED_PIXELS = 1 << 15
};

/* The usual image gets a copy of each loop in which its types are constants. */
INLINE bool is_usual(const blender *images) {
    return blend_type(images, BLEND_SOURCE) == TYPE_FLOAT32 && blend_type(images, BLEND_INDICES) == TYPE_INT32 &&
           !blend_has(images, BLEND_SOURCE_MASKED) && !blend_has(images, BLEND_EXCLUDED);
}

INLINE blender as_usual(blender images) {
    images.job.layouts[BLEND_SOURCE].type = TYPE_FLOAT32;
    images.job.layouts[BLEND_INDICES].type = TYPE_INT32;
    images.job.layouts[BLEND_SOURCE_MASKED].present = false;
    images.job.layouts[BLEND_EXCLUDED].present = false;
    return images;
}

typedef struct {
    blender images;
    _Atomic i64 lowest; /* negated */
    _Atomic i64 highest;
} range_search;

INLINE exponent_range range_of(blender images, i64 first, i64 end) {
    exponent_range range = exact_no_range();
    for (i64 channel = 0; channel < images.job.channels; channel++) {
        for (i64 pixel = first; pixel < end; pixel++) {
            range = tally_widen(range, &images, channel, pixel);
        }
    }
    return range;
}

WITH_WIDER_VECTORS static void range_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    range_search *self = context;
    exponent_range range =
        is_usual(&self->images) ? range_of(as_usual(self->images), first, end) : range_of(self->images, first, end);
    atomic_raise(&self->lowest, -range.lowest);
    atomic_raise(&self->highest, range.highest);
}

nmst_status cpu_find_range(device *target, call *owner, const blend_job *job, exponent_range *range) {
    (void)target;
    range_search self = {blender_of(job), -exact_no_range().lowest, exact_no_range().highest};
    i64 step = MAX(BLOCK_PIXELS, STEP_PIXELS / MAX(self.images.job.channels, 1));
    TRY(pool_run(owner, owner->threads, self.images.job.pixels, step, range_task, &self));
    *range = (exponent_range){(i32)-self.lowest, (i32)self.highest};
    return NMST_OK;
}

typedef struct {
    const tally_job *job;
    blender images;
    i64 *tallies;
    i64 cells;
    i64 channel;
    int owners;      /* a power of two */
    int stripe_bits; /* a stripe has two to this power cells */
} tallying;

INLINE void add_pixel(const tallying *self, const tally_job *job, const blender *images, i64 pixel, i64 *tally) {
    if (statistic_is_extreme(job->statistic)) {
        *tally = tally_beats(images, job->statistic, self->channel, pixel, (u32)*tally) ? pixel + 1 : *tally;
        return;
    }
    value_parts parts = tally_parts(images, self->channel, pixel);
    u32 infinity = tally_infinity(parts.high);
    *tally = (*tally + 1) | (i64)infinity << 32;
    if (job->format.limbs > 0 && !infinity) {
        exact_add(tally + 1, 1, job->format.lowest, parts.high);
        if (parts.low != 0) {
            exact_add(tally + 1, 1, job->format.lowest, parts.low);
        }
    }
}

INLINE void add_owned(tallying self, blender images, i64 owner) {
    const tally_job job = *self.job;
    i64 words = tally_words(job.format);
    for (i64 first = 0; first < images.job.pixels && !pool_should_stop(); first += BLOCK_PIXELS) {
        i32 pixels[BLOCK_PIXELS];
        i32 cells[BLOCK_PIXELS];
        int count = 0;
        for (i64 pixel = first; pixel < MIN(first + BLOCK_PIXELS, images.job.pixels); pixel++) {
            i64 cell = tally_cell(&images, job.first_cell, self.cells, pixel);
            pixels[count] = (i32)pixel;
            cells[count] = (i32)cell;
            count += (cell >= 0) & (((u32)cell >> self.stripe_bits & (self.owners - 1)) == owner);
        }
        for (int i = 0; i < count; i++) {
            __builtin_prefetch(self.tallies + cells[MIN(i + 32, count - 1)] * words, 1);
            if (tally_counts(&images, self.channel, pixels[i])) {
                add_pixel(&self, &job, &images, pixels[i], self.tallies + cells[i] * words);
            }
        }
    }
}

WITH_WIDER_VECTORS static void add_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const tallying *self = context;
    for (i64 owner = first; owner < end; owner++) {
        if (is_usual(&self->images)) {
            add_owned(*self, as_usual(self->images), owner);
        } else {
            add_owned(*self, self->images, owner);
        }
    }
}

static void clear_task(void *context, i64 first, i64 end, int worker) {
    (void)worker;
    const tallying *self = context;
    i64 words = tally_words(self->job->format);
    memset(self->tallies + first * words, 0, (size_t)((end - first) * words) * sizeof(i64));
}

/* Also empties the tallies, for the next channel, while they are in the cache. */
WITH_WIDER_VECTORS static void finish_task(void *context, i64 first, i64 end, int worker) {
    const tallying self = *(const tallying *)context;
    const tally_job job = *self.job;
    for (i64 cell = first; cell < end; cell++) {
        const i64 *tally = self.tallies + cell * tally_words(job.format);
        tally_finish(&self.images, job.statistic, job.format, tally, self.channel, cell);
    }
    if (self.channel + 1 < self.images.job.channels) {
        clear_task(context, first, end, worker);
    }
}

static nmst_status tally_channels(tallying *self, call *owner) {
    TRY(pool_run(owner, owner->threads, self->cells, STEP_CELLS, clear_task, self));
    for (; self->channel < self->images.job.channels; self->channel++) {
        TRY(pool_run(owner, owner->threads, self->owners, 1, add_task, self));
        TRY(pool_run(owner, owner->threads, self->cells, STEP_CELLS, finish_task, self));
    }
    return NMST_OK;
}

nmst_status cpu_tally(device *target, call *owner, const tally_job *job) {
    (void)target;
    tallying self = {.job = job, .images = blender_of(&job->images)};
    self.cells = job->images.arrays[BLEND_TARGET].columns;
    i64 wanted = MIN(owner->threads, 1 + self.images.job.pixels / FEWEST_OWNED_PIXELS);
    self.owners = 1 << bit_length((u32)wanted - 1);
    self.stripe_bits = bit_length((u32)(self.cells / self.owners / STRIPES_OF_OWNER));
    self.tallies = memory_allocate(self.cells * tally_words(job->format) * (i64)sizeof(i64));
    nmst_status status = self.tallies ? tally_channels(&self, owner) : NMST_ERROR_MEMORY;
    memory_free(self.tallies);
    return status;
}
