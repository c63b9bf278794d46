/* The reference distance from one query to eight points or eight boxes at once. These are the exact values, so the CPU
 * needs no rough test and no error margin. For open axes, pass a constant NULL as the period, and its code compiles
 * away. */
#ifndef CPU_SIMD_DISTANCE_H
#define CPU_SIMD_DISTANCE_H

#include <stddef.h>

#include "cpu/simd/vec.h"
#include "math/metric.h"

typedef enum {
    NARROW_POINTS,
    WIDE_POINTS,
    WIDE_FACTORS, /* points, whose sums are those of an inner product */
    BOXES,        /* `stride` apart, each as low edges followed by high edges */
    FAR_CORNERS   /* of such boxes: no point in them is farther */
} target_kind;

INLINE vec target_load(const u8 *targets, i64 position, target_kind kind) {
    return kind == NARROW_POINTS ? vec_widen((const float *)targets + position)
                                 : vec_load((const double *)targets + position);
}

/* See reference_way for the bounds on a periodic axis. */
INLINE vec axis_term(const u8 *targets, i64 position, vec x, const double *period, int axis, target_kind kind) {
    vec low = target_load(targets, position, kind);
    if (kind == WIDE_FACTORS) {
        return x * low;
    }
    bool is_box = kind == BOXES || kind == FAR_CORNERS;
    vec high = is_box ? target_load(targets, position + 8, kind) : low;
    vec way = x - (is_box ? vec_min(vec_max(x, low), high) : low);
    if (period || kind == FAR_CORNERS) {
        vec least = vec_size(way);
        vec most = is_box ? vec_max(x - low, high - x) : least;
        way = kind == FAR_CORNERS ? most : least;
        way = period ? vec_min(period[axis] - (kind == FAR_CORNERS ? least : most), way) : way;
    }
    return way * way;
}

enum {
    MOST_OCTETS = 4
};

/* One of the reference's eight accumulators: the terms of axes first, first + REFERENCE_SUMS, ... */
INLINE void sum_terms(const double *query, const double *period, const u8 *targets, i64 stride, int first, int d,
                      target_kind kind, int count, octet *sums) {
    vec x = vec_splat(query[first]);
    for (i64 i = 0; i < (i64)count * OCTET_VECS; i++) {
        sums[i / OCTET_VECS].part[i % OCTET_VECS] =
            axis_term(targets, first * stride + i * LANES, x, period, first, kind);
    }
    for (int axis = first + REFERENCE_SUMS; axis < d; axis += REFERENCE_SUMS) {
        x = vec_splat(query[axis]);
        for (i64 i = 0; i < (i64)count * OCTET_VECS; i++) {
            sums[i / OCTET_VECS].part[i % OCTET_VECS] +=
                axis_term(targets, axis * stride + i * LANES, x, period, axis, kind);
        }
    }
}

/* Fills `count` octets. Axis j of the targets starts at element j × stride. */
INLINE void measure_ways(const double *query, const double *period, const u8 *targets, i64 stride, int d,
                         target_kind kind, int count, octet *distances) {
    sum_terms(query, period, targets, stride, 0, d, kind, count, distances);
    for (int first = 1; first < MIN(d, REFERENCE_SUMS); first++) {
        octet sums[MOST_OCTETS];
        sum_terms(query, period, targets, stride, first, d, kind, count, sums);
        for (int i = 0; i < count * OCTET_VECS; i++) {
            distances[i / OCTET_VECS].part[i % OCTET_VECS] += sums[i / OCTET_VECS].part[i % OCTET_VECS];
        }
    }
}

/* The same, on open axes. */
INLINE void measure_octets(const double *query, const u8 *targets, i64 stride, int d, target_kind kind, int count,
                           octet *distances) {
    measure_ways(query, NULL, targets, stride, d, kind, count, distances);
}

#endif
