/* Turns one target's neighbours into its resampled values, on any device. nmst_blend_options states the rules. */
#ifndef MATH_BLEND_H
#define MATH_BLEND_H

#include "math/element.h"
#include "math/elementary.h"

#define CHANNELS_AT_ONCE 8

/* The inputs, then the outputs. A row is one target's neighbours. */
enum {
    BLEND_SOURCE,        /* channels × pixels */
    BLEND_SOURCE_MASKED, /* optional */
    BLEND_INDICES,       /* rows × k */
    BLEND_DISTANCES,     /* rows × k, for a weighted mean */
    BLEND_COLUMNS,       /* optional, rows × 1: each row's column of the target, if not its own number */
    BLEND_EXCLUDED,      /* optional, pixels × 1: only for marking */
    BLEND_TARGET,
    BLEND_TARGET_MASKED, /* optional */
    BLEND_SPOILED,       /* optional, channels × rows: whether a missing value was used */
    BLEND_ARRAYS
};

typedef struct {
    layout layouts[BLEND_ARRAYS];
    i64 channels;
    i64 pixels;
    i64 k;
    i64 count; /* rows */
    double sigma;
    u64 fill; /* an element of the target's type, in the low bytes */
} blend_arguments;

typedef struct {
    blend_arguments job;
    GLOBAL u8 *buffers[BLEND_ARRAYS];
} blender;

INLINE bool blend_has(const blender *self, int array) {
    return self->job.layouts[array].present;
}

INLINE int blend_type(const blender *self, int array) {
    return self->job.layouts[array].type;
}

INLINE GLOBAL u8 *blend_at(const blender *self, int array, i64 row, i64 column) {
    return self->buffers[array] + layout_offset(self->job.layouts[array], row, column);
}

/* A source pixel, or -1. */
INLINE i64 blend_neighbor(const blender *self, i64 row, i64 rank) {
    i64 pixel = element_load_index(blend_at(self, BLEND_INDICES, row, rank), blend_type(self, BLEND_INDICES));
    return (u64)pixel < (u64)self->job.pixels ? pixel : -1;
}

INLINE i64 blend_column(const blender *self, i64 row) {
    return blend_has(self, BLEND_COLUMNS) ? ELEMENT(i64, blend_at(self, BLEND_COLUMNS, row, 0)) : row;
}

/* Unlike a coordinate, a 64-bit integer here may be rounded. */
INLINE double blend_value(const blender *self, i64 channel, i64 pixel) {
    GLOBAL const u8 *at = blend_at(self, BLEND_SOURCE, channel, pixel);
    int type = blend_type(self, BLEND_SOURCE);
    if (type == TYPE_INT64 || type == TYPE_UINT64) {
        return type == TYPE_INT64 ? (double)ELEMENT(i64, at) : (double)ELEMENT(u64, at);
    }
    return element_load(at, type);
}

INLINE bool blend_is_masked(const blender *self, i64 channel, i64 pixel) {
    return blend_has(self, BLEND_SOURCE_MASKED) && *blend_at(self, BLEND_SOURCE_MASKED, channel, pixel);
}

INLINE bool blend_is_missing(const blender *self, i64 channel, i64 pixel) {
    return blend_is_masked(self, channel, pixel) || isnan(blend_value(self, channel, pixel));
}

INLINE void blend_fill(const blender *self, GLOBAL u8 *at, int size) {
    if (size == 4) {
        ELEMENT(u32, at) = (u32)self->job.fill;
    } else if (size == 8) {
        ELEMENT(u64, at) = self->job.fill;
    } else if (size == 2) {
        ELEMENT(u16, at) = (u16)self->job.fill;
    } else {
        *at = (u8)self->job.fill;
    }
}

INLINE void blend_flag(const blender *self, int array, i64 channel, i64 column, bool value) {
    if (blend_has(self, array)) {
        *blend_at(self, array, channel, column) = value;
    }
}

/* `size` is that of the source's elements. */
INLINE void blend_nearest(const blender *self, i64 row, i64 channel, int size) {
    i64 pixel = blend_neighbor(self, row, 0);
    i64 column = blend_column(self, row);
    bool is_void = pixel < 0 || blend_is_masked(self, channel, pixel);
    GLOBAL u8 *at = blend_at(self, BLEND_TARGET, channel, column);
    if (is_void) {
        blend_fill(self, at, size);
    } else {
        element_copy(at, blend_at(self, BLEND_SOURCE, channel, pixel), size);
    }
    blend_flag(self, BLEND_TARGET_MASKED, channel, column, is_void);
    if (blend_has(self, BLEND_SPOILED)) {
        blend_flag(self, BLEND_SPOILED, channel, row, pixel >= 0 && blend_is_missing(self, channel, pixel));
    }
}

/* A Gaussian weight relative to the nearest neighbour's, so that the weights cannot all underflow. */
INLINE double gaussian_weight(double nearest, double own, double sigma) {
    double weight = decay((own - nearest) / sigma * ((nearest + own) / sigma));
    return own > nearest ? weight : 1;
}

INLINE double blend_distance(const blender *self, i64 row, i64 rank) {
    return element_load(blend_at(self, BLEND_DISTANCES, row, rank), blend_type(self, BLEND_DISTANCES));
}

/* Up to CHANNELS_AT_ONCE channels from `first` on, which share their weights. The first `ready` of those are given. */
INLINE void blend_mean(const blender *self, i64 row, i64 first, const double *weights, i64 ready) {
    double sums[CHANNELS_AT_ONCE] = {0};
    double total = 0;
    u32 masked = 0;
    u32 missing = 0;
    int count = (int)MIN(CHANNELS_AT_ONCE, self->job.channels - first);
    for (i64 rank = 0; rank < self->job.k && blend_neighbor(self, row, rank) >= 0; rank++) {
        i64 pixel = blend_neighbor(self, row, rank);
        double weight = rank < ready ? weights[rank]
                                     : gaussian_weight(blend_distance(self, row, 0), blend_distance(self, row, rank),
                                                       self->job.sigma);
        total += weight;
        for (int i = 0; i < count; i++) {
            double value = blend_value(self, first + i, pixel);
            sums[i] += weight > 0 || isnan(value) ? weight * value : 0;
            masked |= (u32)blend_is_masked(self, first + i, pixel) << i;
            missing |= isnan(value) ? 1U << i : 0;
        }
    }
    i64 column = blend_column(self, row);
    for (int i = 0; i < count; i++) {
        bool is_void = total == 0 || (masked >> i & 1);
        GLOBAL u8 *at = blend_at(self, BLEND_TARGET, first + i, column);
        if (is_void) {
            blend_fill(self, at, element_size(blend_type(self, BLEND_TARGET)));
        } else {
            element_store_real(at, blend_type(self, BLEND_TARGET), sums[i] / total);
        }
        blend_flag(self, BLEND_TARGET_MASKED, first + i, column, is_void);
        blend_flag(self, BLEND_SPOILED, first + i, row, (masked | missing) >> i & 1);
    }
}

INLINE void blend_mark(const blender *self, i64 pixel) {
    bool is_excluded = blend_has(self, BLEND_EXCLUDED) && *blend_at(self, BLEND_EXCLUDED, pixel, 0);
    *blend_at(self, BLEND_SPOILED, pixel, 0) = is_excluded || blend_is_missing(self, 0, pixel);
}

#endif
