/* Turns one target's neighbours into its resampled values, on any device. nmst_blend_options states the rules. */
#ifndef MATH_BLEND_H
#define MATH_BLEND_H

#include "math/element.h"
#include "math/weights.h"

#define CHANNELS_AT_ONCE 8

/* The inputs, then the outputs. A row is one target's neighbours. */
enum {
    BLEND_SOURCE,        /* channels × pixels */
    BLEND_SOURCE_MASKED, /* optional */
    BLEND_INDICES,       /* rows × k; for a bilinear blend, the corner at the top left */
    BLEND_DISTANCES,     /* rows × k, for a weighted mean; rows × 2 fractions, for a bilinear blend */
    BLEND_COLUMNS,       /* optional, rows × 1: each row's column of the target, if not its own number */
    BLEND_EXCLUDED,      /* optional, pixels × 1: for marking, bilinear blends and tallies */
    BLEND_TARGET,
    BLEND_TARGET_MASKED, /* optional */
    BLEND_SPOILED,       /* optional, channels × rows: whether a missing value was used */
    BLEND_ARRAYS
};

/* All zeros for the nearest value. At most one of the first three is not 0. */
typedef struct {
    double sigma;
    double power;
    i64 columns;       /* of the source, for a bilinear blend */
    i64 skips_missing; /* corners of a bilinear blend */
} blend_rule;

typedef struct {
    layout layouts[BLEND_ARRAYS];
    i64 channels;
    i64 pixels;
    i64 k;
    i64 count; /* rows */
    blend_rule rule;
    u64 fill; /* an element of the target's type, in the low bytes */
} blend_arguments;

typedef struct {
    blend_arguments job;
    GLOBAL u8 *buffers[BLEND_ARRAYS];
} blender;

INLINE bool blend_is_weighted(blend_rule rule) {
    return rule.sigma > 0 || rule.power > 0;
}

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

INLINE bool blend_is_excluded(const blender *self, i64 pixel) {
    return blend_has(self, BLEND_EXCLUDED) && *blend_at(self, BLEND_EXCLUDED, pixel, 0);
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

INLINE double blend_weight(blend_rule rule, double nearest, double own) {
    return rule.sigma > 0 ? gaussian_weight(nearest, own, rule.sigma) : inverse_weight(nearest, own, rule.power);
}

INLINE double blend_distance(const blender *self, i64 row, i64 rank) {
    return element_load(blend_at(self, BLEND_DISTANCES, row, rank), blend_type(self, BLEND_DISTANCES));
}

INLINE void blend_store_mean(const blender *self, i64 channel, i64 column, double sum, double total, bool is_void) {
    GLOBAL u8 *at = blend_at(self, BLEND_TARGET, channel, column);
    if (is_void) {
        blend_fill(self, at, element_size(blend_type(self, BLEND_TARGET)));
    } else {
        element_store_real(at, blend_type(self, BLEND_TARGET), sum / total);
    }
    blend_flag(self, BLEND_TARGET_MASKED, channel, column, is_void);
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
        double weight =
            rank < ready ? weights[rank]
                         : blend_weight(self->job.rule, blend_distance(self, row, 0), blend_distance(self, row, rank));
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
        blend_store_mean(self, first + i, column, sums[i], total, total == 0 || (masked >> i & 1));
        blend_flag(self, BLEND_SPOILED, first + i, row, (masked | missing) >> i & 1);
    }
}

/* Every channel of one target. The last column's corners go on to the first, and so do the last row's. */
INLINE void blend_bilinear(const blender *self, i64 row) {
    i64 corner = blend_neighbor(self, row, 0);
    if (corner < 0) {
        for (i64 channel = 0; channel < self->job.channels; channel++) {
            blend_store_mean(self, channel, row, 0, 0, true);
        }
        return;
    }
    i64 width = self->job.rule.columns;
    i64 right = (u32)(corner + 1) % (u32)width == 0 ? 1 - width : 1;
    i64 below = corner + width < self->job.pixels ? width : width - self->job.pixels;
    double down = blend_distance(self, row, 0);
    double across = blend_distance(self, row, 1);
    i64 pixels[4] = {corner, corner + right, corner + below, corner + below + right};
    double weights[4] = {(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across};
    for (i64 channel = 0; channel < self->job.channels; channel++) {
        double sum = 0;
        double total = 0;
        bool is_void = false;
        for (int i = 0; i < 4; i++) {
            if (weights[i] > 0) {
                double value = blend_value(self, channel, pixels[i]);
                bool is_masked = blend_is_excluded(self, pixels[i]) || blend_is_masked(self, channel, pixels[i]);
                if (!(self->job.rule.skips_missing && (is_masked || isnan(value)))) {
                    sum += weights[i] * value;
                    total += weights[i];
                    is_void = is_void || is_masked;
                }
            }
        }
        blend_store_mean(self, channel, row, sum, total, is_void || total == 0);
    }
}

INLINE void blend_mark(const blender *self, i64 pixel) {
    *blend_at(self, BLEND_SPOILED, pixel, 0) = blend_is_excluded(self, pixel) || blend_is_missing(self, 0, pixel);
}

#endif
