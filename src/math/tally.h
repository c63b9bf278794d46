/* The statistics of the pixels in each cell, on any device. nmst_geo_aggregate states the rules.
 *
 * A cell's tally is one word, then the limbs of its exact sum, if it has one. Zeros are an empty tally. The word's high
 * half has the HAS_ flags. Its low half counts the pixels; or, for the least or the greatest, is one more than the
 * pixel that leads so far. The blend's indices are each pixel's cell. */
#ifndef MATH_TALLY_H
#define MATH_TALLY_H

#include "math/blend.h"
#include "math/exact_sum.h"

/* The values of nmst_statistic. */
enum {
    STATISTIC_MEAN,
    STATISTIC_SUM,
    STATISTIC_COUNT,
    STATISTIC_MIN,
    STATISTIC_MAX
};

#define HAS_INFINITY 1U
#define HAS_MINUS_INFINITY 2U

typedef struct {
    blend_arguments images;
    i64 first_cell; /* of the target's columns, and of the tallies */
    i64 cells;
    sum_format format; /* with no limbs, unless the statistic needs a sum */
    i32 statistic;
    i32 unused;
} tally_arguments;

/* A value as two float64, whose sum it is. Only a 64-bit integer needs the second. */
typedef struct {
    double high;
    double low;
} value_parts;

INLINE bool statistic_is_extreme(int statistic) {
    return statistic == STATISTIC_MIN || statistic == STATISTIC_MAX;
}

INLINE i64 tally_words(sum_format format) {
    return 1 + format.limbs;
}

/* Counted from the first cell; or -1 if the pixel lies in none of the job's. */
INLINE i64 tally_cell(const blender *images, i64 first_cell, i64 cells, i64 pixel) {
    i64 cell = element_load_index(blend_at(images, BLEND_INDICES, pixel, 0), blend_type(images, BLEND_INDICES));
    return (u64)cell - (u64)first_cell < (u64)cells ? cell - first_cell : -1;
}

INLINE bool tally_counts(const blender *images, i64 channel, i64 pixel) {
    return !blend_is_excluded(images, pixel) && !blend_is_missing(images, channel, pixel);
}

INLINE value_parts tally_parts(const blender *images, i64 channel, i64 pixel) {
    int type = blend_type(images, BLEND_SOURCE);
    if (type != TYPE_INT64 && type != TYPE_UINT64) {
        value_parts whole = {blend_value(images, channel, pixel), 0};
        return whole;
    }
    u64 bits = ELEMENT(u64, blend_at(images, BLEND_SOURCE, channel, pixel));
    bool is_negative = type == TYPE_INT64 && bits >> 63;
    u64 size = is_negative ? 0 - bits : bits;
    double sign = is_negative ? -1 : 1;
    value_parts parts = {sign * (double)(size & ~LIMB_MASK), sign * (double)(size & LIMB_MASK)};
    return parts;
}

INLINE u32 tally_infinity(double value) {
    return value == INFINITY ? HAS_INFINITY : value == -INFINITY ? HAS_MINUS_INFINITY : 0;
}

/* Widens the range by a pixel's value, if that would be summed. */
INLINE exponent_range tally_widen(exponent_range range, const blender *images, i64 channel, i64 pixel) {
    value_parts parts = tally_parts(images, channel, pixel);
    if (!tally_counts(images, channel, pixel) || tally_infinity(parts.high)) {
        return range;
    }
    return exact_widen(exact_widen(range, parts.high), parts.low);
}

/* Rises with the value, and puts -0 below +0. */
INLINE u64 tally_key(const blender *images, i64 channel, i64 pixel) {
    const u64 top = (u64)1 << 63;
    int type = blend_type(images, BLEND_SOURCE);
    if (type == TYPE_INT64 || type == TYPE_UINT64) {
        return ELEMENT(u64, blend_at(images, BLEND_SOURCE, channel, pixel)) ^ (type == TYPE_INT64 ? top : 0);
    }
    u64 bits = bits_of_double(blend_value(images, channel, pixel));
    return bits & top ? ~bits : bits | top;
}

/* Whether a pixel takes the lead from a tally's leader. */
INLINE bool tally_beats(const blender *images, int statistic, i64 channel, i64 pixel, u32 leader) {
    if (leader == 0) {
        return true;
    }
    u64 own = tally_key(images, channel, pixel);
    u64 other = tally_key(images, channel, leader - 1);
    return statistic == STATISTIC_MIN ? own < other : own > other;
}

INLINE double tally_sum(GLOBAL const i64 *tally, sum_format format, u32 infinities) {
    if (infinities) {
        return infinities == HAS_INFINITY ? INFINITY : infinities == HAS_MINUS_INFINITY ? -INFINITY : NAN;
    }
    return exact_round(tally + 1, 1, format);
}

/* Writes one cell of the target. */
INLINE void tally_finish(const blender *images, int statistic, sum_format format, GLOBAL const i64 *tally, i64 channel,
                         i64 cell) {
    u32 count = (u32)tally[0];
    int type = blend_type(images, BLEND_TARGET);
    GLOBAL u8 *at = blend_at(images, BLEND_TARGET, channel, cell);
    if (statistic == STATISTIC_COUNT) {
        element_store_count(at, type, count);
    } else if (count == 0) {
        blend_fill(images, at, element_size(type));
    } else if (statistic_is_extreme(statistic)) {
        element_copy(at, blend_at(images, BLEND_SOURCE, channel, count - 1), element_size(type));
    } else {
        double sum = tally_sum(tally, format, (u32)((u64)tally[0] >> 32));
        element_store_real(at, type, statistic == STATISTIC_MEAN ? sum / count : sum);
    }
    blend_flag(images, BLEND_TARGET_MASKED, channel, cell, count == 0 && statistic != STATISTIC_COUNT);
}

#endif
