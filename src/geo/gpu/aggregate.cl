/* Finds the cells of places, and the statistics of the pixels in each. One thread takes one place, one cell, or a strip
 * of pixels. Neighbouring pixels often share a cell, so a strip adds up what it can before it touches a tally. */
#include "geo/gpu/arguments.h"
#include "gpu/source.h"
#include "math/tally.h"

#ifdef __CUDACC__
#define atomic_cmpxchg atomicCAS
#endif

KERNEL(GROUP_SIZE)
estimate_cells(cell_launch launch, GLOBAL const u8 *longitudes, GLOBAL const u8 *latitudes, GLOBAL const i32 *map,
               GLOBAL const double *records, GLOBAL u8 *cells, GLOBAL u32 *listed, GLOBAL i32 *rows, GLOBAL double *x,
               GLOBAL double *y) {
    i64 row = item_number();
    if (row < launch.job.count) {
        double lon = source_degrees(launch.places, launch.places.source, longitudes, row);
        double lat = source_degrees(launch.places, launch.places.latitudes, latitudes, row);
        i32 cell = cell_estimate(launch.job.shape, map, records, lon, lat);
        element_store_count(cells + layout_offset(launch.job.cells, row, 0), launch.job.cells.type, cell);
        if (cell == DOUBTFUL_CELL) {
            u32 slot = atomic_add(listed, 1U);
            rows[slot] = (i32)row;
            x[slot] = lon;
            y[slot] = lat;
        }
    }
}

KERNEL(GROUP_SIZE)
settle_cells(cell_arguments job, GLOBAL const i32 *rows, GLOBAL const double *x, GLOBAL const double *y,
             GLOBAL u8 *cells) {
    i64 slot = item_number();
    if (slot < job.count) {
        i32 cell = cell_at(job.shape, x[slot], y[slot]);
        element_store_count(cells + layout_offset(job.cells, rows[slot], 0), job.cells.type, cell);
    }
}

/* `ends` are the lowest exponent, negated, and the highest. */
KERNEL(GROUP_SIZE) find_range(blend_arguments job, BLEND_PARAMETERS, GLOBAL i32 *ends) {
    blender images = {job, {BLEND_BUFFERS}};
    exponent_range range = exact_no_range();
    for (i64 pixel = item_number(); pixel < job.pixels; pixel += item_count()) {
        for (i64 channel = 0; channel < job.channels; channel++) {
            range = tally_widen(range, &images, channel, pixel);
        }
    }
    if (-range.lowest > ends[0]) {
        atomic_max(ends, -range.lowest);
    }
    if (range.highest > ends[1]) {
        atomic_max(ends + 1, range.highest);
    }
}

/* What a strip has yet to add to one tally. */
typedef struct {
    GLOBAL i64 *tally;
    u32 count;
    sum_term term;
} pending_sum;

INLINE void flush_term(pending_sum *own) {
    for (int i = 0; i < 3; i++) {
        if (own->term.pieces[i]) {
            atomic_add_wide(own->tally + 1 + own->term.first + i, own->term.pieces[i]);
        }
        own->term.pieces[i] = 0;
    }
}

INLINE void flush_sum(pending_sum *own) {
    flush_term(own);
    if (own->count) {
        atomic_add((GLOBAL u32 *)own->tally, own->count);
    }
    own->count = 0;
}

INLINE void add_term(pending_sum *own, double value, i32 lowest) {
    if (value != 0) {
        sum_term term = exact_split(value, lowest);
        if (term.first != own->term.first) {
            flush_term(own);
            own->term.first = term.first;
        }
        for (int i = 0; i < 3; i++) {
            own->term.pieces[i] += term.pieces[i];
        }
    }
}

INLINE void take_lead(const blender *images, int statistic, i64 pixel, GLOBAL u32 *leader) {
    u32 seen = *leader;
    while (tally_beats(images, statistic, 0, pixel, seen)) {
        u32 found = atomic_cmpxchg(leader, seen, (u32)pixel + 1);
        seen = found == seen ? (u32)pixel + 1 : found;
    }
}

/* This and the next take one channel. */
KERNEL(GROUP_SIZE) add_pixels(tally_arguments job, BLEND_PARAMETERS, GLOBAL i64 *tallies) {
    blender images = {job.images, {BLEND_BUFFERS}};
    pending_sum own = {tallies, 0, {0, {0, 0, 0}}};
    i64 first = item_number() * STRIP_SIZE;
    for (i64 pixel = first; pixel < MIN(first + STRIP_SIZE, job.images.pixels); pixel++) {
        i64 cell = tally_cell(&images, job.first_cell, job.cells, pixel);
        if (cell < 0 || !tally_counts(&images, 0, pixel)) {
            continue;
        }
        GLOBAL i64 *tally = tallies + cell * tally_words(job.format);
        if (statistic_is_extreme(job.statistic)) {
            take_lead(&images, job.statistic, pixel, (GLOBAL u32 *)tally);
            continue;
        }
        if (tally != own.tally) {
            flush_sum(&own);
            own.tally = tally;
        }
        own.count++;
        value_parts parts = tally_parts(&images, 0, pixel);
        if (tally_infinity(parts.high)) {
            atomic_or((GLOBAL u32 *)tally + 1, tally_infinity(parts.high));
        } else if (job.format.limbs > 0) {
            add_term(&own, parts.high, job.format.lowest);
            add_term(&own, parts.low, job.format.lowest);
        }
    }
    flush_sum(&own);
}

KERNEL(GROUP_SIZE) finish_cells(tally_arguments job, BLEND_PARAMETERS, GLOBAL const i64 *tallies) {
    blender images = {job.images, {BLEND_BUFFERS}};
    i64 cell = item_number();
    if (cell < job.cells) {
        tally_finish(&images, job.statistic, job.format, tallies + cell * tally_words(job.format), 0, cell);
    }
}
