/* What the two ways of scoring short rows share: clouds.cl in float32, and split.cu on tensor cores. */
#ifndef KMEANS_GPU_CLOUDS_H
#define KMEANS_GPU_CLOUDS_H

#include "gpu/float_four.h"
#include "gpu/prelude.h"
#include "kmeans/gpu/arguments.h"

#define EVERY_LANE 0xFFFFFFFFU

INLINE float centred(GLOBAL const u8 *at, int type, float origin) {
    return type == TYPE_FLOAT32 ? ELEMENT(float, at) - origin : (float)(element_load(at, type) - origin);
}

/* Four values of a row, less the origin's. Those past the last column are 0. */
INLINE float_four centred_four(cluster_arguments cluster, GLOBAL const u8 *row, GLOBAL const float *origin, int first) {
    float_four some;
    if (cluster.is_aligned) {
        some = ((GLOBAL const float_four *)row)[MIN(first, cluster.d - 4) / 4];
        UNROLL
        for (int j = 0; j < 4; j++) {
            some.at[j] = first < cluster.d ? some.at[j] - origin[first + j] : 0;
        }
    } else {
        UNROLL
        for (int j = 0; j < 4; j++) {
            some.at[j] = first + j < cluster.d ? centred(row + layout_offset(cluster.points, 0, first + j),
                                                         cluster.points.type, origin[first + j])
                                               : 0;
        }
    }
    return some;
}

/* The nearest bfloat16, as a float32. */
INLINE float rounded_to_bfloat(float value) {
    return float_of_bits((bits_of_float(value) + 0x8000) & 0xFFFF0000U);
}

/* Words 0 and 1 hold the four values rounded to bfloat16, and words 2 and 3 what that left, rounded likewise. */
INLINE float_four split_four(float_four some) {
    float_four words;
    UNROLL
    for (int j = 0; j < 4; j += 2) {
        float even = rounded_to_bfloat(some.at[j]);
        float odd = rounded_to_bfloat(some.at[j + 1]);
        words.at[j / 2] = float_of_bits(bits_of_float(even) >> 16 | bits_of_float(odd));
        words.at[j / 2 + 2] = float_of_bits(bits_of_float(rounded_to_bfloat(some.at[j] - even)) >> 16 |
                                            bits_of_float(rounded_to_bfloat(some.at[j + 1] - odd)));
    }
    return words;
}

typedef struct {
    float best;
    float second;
    u32 where;
} least_two;

INLINE void offer(least_two *least, float score, u32 where) {
    least->where = score < least->best ? where : least->where;
    least->second = fmin(least->second, fmax(least->best, score));
    least->best = fmin(least->best, score);
}

/* A score that exceeds the row's best by more than this rules its centre out. NaN rules out none. */
INLINE float margin_of(float error, float norm, float best) {
    return norm < LARGEST_SHORT_NORM ? fabs(SHORT_MARGIN(error, norm, best)) + SHORT_UNDERFLOW : NAN;
}

/* Labels a row, or lists it for settle_rows. `remainders` has a bit for each remainder that its centre may leave,
 * modulo SPLIT_STRIP. */
INLINE void report_row(u32 row, bool is_decided, u32 centre, u32 remainders, GLOBAL u32 *counts,
                       GLOBAL row_pair *undecided, GLOBAL u32 *fresh) {
    if (is_decided) {
        fresh[row] = centre;
    } else {
        row_pair entry = {row, remainders};
        undecided[atomic_add(counts + COUNT_UNDECIDED, 1U)] = entry;
    }
}

#endif
