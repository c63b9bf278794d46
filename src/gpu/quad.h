/* The layout of points in a GPU tree. A quad is a vector of four float32, or float64 if WIDE. A record is one point as
 * quads, padded with zeros. The last lane of its last quad is a 32-bit tag, so a 3-D point and its row number are one
 * load. A box is two records: the low corner, then the high one. */
#ifndef GPU_QUAD_H
#define GPU_QUAD_H

#include "gpu/prelude.h"

#if WIDE
typedef double real;
#define double_of_real(value) (value)
#define real_of_double(value) (value)
#define real_least fmin
#define real_most fmax
#define real_of_tag(tag) double_of_bits(tag)
#define tag_of_real(lane) ((u32)bits_of_double(lane))
#else
typedef float real;
#define double_of_real double_of_float
#define real_of_double float_of_double
#define real_least float_least
#define real_most float_most
#define real_of_tag(tag) float_of_bits(tag)
#define tag_of_real(lane) bits_of_float(lane)
#endif

typedef struct __attribute__((aligned(16))) {
    real lane[4];
} quad;

INLINE u32 quad_tag(quad last) {
    return tag_of_real(last.lane[3]);
}

INLINE u32 record_tag(GLOBAL const quad *record, int quads) {
    return tag_of_real(record[quads - 1].lane[3]);
}

typedef struct {
    quad low;
    quad high;
} quad_range;

INLINE quad_range range_empty(void) {
    quad_range range;
    UNROLL
    for (int lane = 0; lane < 4; lane++) {
        range.low.lane[lane] = INFINITY;
        range.high.lane[lane] = -INFINITY;
    }
    return range;
}

/* The lane that holds a tag comes out meaningless. */
INLINE void range_grow(quad_range *range, quad low, quad high) {
    UNROLL
    for (int lane = 0; lane < 4; lane++) {
        range->low.lane[lane] = real_least(range->low.lane[lane], low.lane[lane]);
        range->high.lane[lane] = real_most(range->high.lane[lane], high.lane[lane]);
    }
}

#endif
