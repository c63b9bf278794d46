/* A superaccumulator: a sum of float64 in fixed point, with no rounding until the end, so that the order of additions
 * and subtractions cannot change it.
 *
 * A sum is an array of i64 limbs, of which limb j counts units of 2^(lowest + 32j). A term adds at most 2^32 to any
 * limb, so MOST_POINTS terms need no carry, and limbs can be added atomically, or merged by plain addition. */
#ifndef MATH_EXACT_SUM_H
#define MATH_EXACT_SUM_H

#include "math/element.h"

#define LIMB_BITS 32
#define LIMB_MASK ((u64)0xFFFFFFFF)
#define LOWEST_EXPONENT (-1074)
#define FULL_LIMBS 66 /* from LOWEST_EXPONENT, these hold any float64. Infinity counts as 2^1024. */

/* Every term is a multiple of 2^lowest, and less than 2^highest in magnitude. Ranges merge by minimum and maximum. */
typedef struct {
    i32 lowest;
    i32 highest;
} exponent_range;

typedef struct {
    i32 lowest;
    i32 limbs;
} sum_format;

/* What a term adds to limbs `first`, `first` + 1 and `first` + 2. Only a piece of 0 can lie past the last limb. */
typedef struct {
    i32 first;
    i64 pieces[3];
} sum_term;

INLINE exponent_range exact_no_range(void) {
    exponent_range none = {-LOWEST_EXPONENT, LOWEST_EXPONENT};
    return none;
}

INLINE sum_format exact_full_format(void) {
    sum_format full = {LOWEST_EXPONENT, FULL_LIMBS};
    return full;
}

/* A magnitude is exact_mantissa × 2^exact_exponent. */
INLINE u64 exact_mantissa(u64 bits) {
    return (bits & (((u64)1 << 52) - 1)) | (u64)((bits >> 52 & 2047) != 0) << 52;
}

INLINE i32 exact_exponent(u64 bits) {
    i32 field = (i32)(bits >> 52 & 2047);
    return MAX(field, 1) - 1 + LOWEST_EXPONENT;
}

/* A term is ± mantissa × 2^exponent. */
typedef struct {
    u64 mantissa;
    i32 exponent;
    i32 digits; /* the most that the mantissa may have */
    bool is_negative;
} exact_parts;

INLINE exact_parts exact_parts_of(double term) {
    u64 bits = bits_of_double(term);
    exact_parts parts = {exact_mantissa(bits), exact_exponent(bits), 53, bits >> 63 != 0};
    return parts;
}

/* From the bits of a float32. */
INLINE exact_parts exact_parts_of_float(u32 bits) {
    i32 field = (i32)(bits >> 23 & 255);
    exact_parts parts = {(bits & 0x7FFFFF) | (u32)(field != 0) << 23, MAX(field, 1) - 150, 24, bits >> 31 != 0};
    return parts;
}

INLINE exponent_range exact_widen_by(exponent_range range, exact_parts term) {
    if (term.mantissa) {
        u64 below = ~term.mantissa & (term.mantissa - 1);
        i32 lowest = term.exponent + count_ones((u32)below) + (term.digits > 32 ? count_ones((u32)(below >> 32)) : 0);
        range.lowest = MIN(range.lowest, lowest);
        range.highest = MAX(range.highest, term.exponent + term.digits);
    }
    return range;
}

INLINE exponent_range exact_widen(exponent_range range, double term) {
    return exact_widen_by(range, exact_parts_of(term));
}

INLINE sum_format exact_format(exponent_range range) {
    sum_format format = {range.lowest, MAX(1, (range.highest - range.lowest + LIMB_BITS - 1) / LIMB_BITS)};
    return format;
}

/* The term must be 0, or within the range that gave `lowest`. To subtract a term, split its negative. */
INLINE sum_term exact_split_parts(exact_parts term, i32 lowest) {
    i32 offset = term.exponent - lowest;
    u64 mantissa = term.mantissa >> MIN(MAX(-offset, 0), 63);
    offset = MAX(offset, 0);
    int shift = offset % LIMB_BITS;
    u64 upper = mantissa >> (LIMB_BITS - shift);
    i64 sign = term.is_negative ? -1 : 1;
    sum_term split = {
        offset / LIMB_BITS,
        {sign * (i64)(mantissa << shift & LIMB_MASK), sign * (i64)(upper & LIMB_MASK), sign * (i64)(upper >> 32)}};
    return split;
}

INLINE sum_term exact_split(double term, i32 lowest) {
    return exact_split_parts(exact_parts_of(term), lowest);
}

/* For a sum that no other thread touches. */
INLINE void exact_add(GLOBAL i64 *limbs, i64 stride, i32 lowest, double term) {
    sum_term split = exact_split(term, lowest);
    for (int i = 0; i < 3; i++) {
        if (split.pieces[i]) {
            limbs[(split.first + i) * stride] += split.pieces[i];
        }
    }
}

/* The nearest float64 to `top` × 2^(exponent − 63), ties to even. The highest bit of `top` is set, and its lowest is a
 * sticky bit. */
INLINE double exact_compose(u64 top, i32 exponent) {
    if (exponent > 1023) {
        return (double)INFINITY;
    }
    i32 normal = MAX(exponent, -1022);
    int dropped = 11 + normal - exponent;
    u64 kept = top >> dropped;
    u64 rest = top << (64 - dropped);
    kept += (rest | (kept & 1)) > (u64)1 << 63;
    return double_of_bits(((u64)(normal + 1022) << 52) + kept);
}

/* Rounds once, as math.fsum does, except that overflow gives an infinity. */
INLINE double exact_round(GLOBAL const i64 *limbs, i64 stride, sum_format format) {
    i64 carry = 0;
    for (i32 j = 0; j < format.limbs; j++) {
        carry = (carry + limbs[j * stride]) >> LIMB_BITS;
    }
    i64 sign = carry < 0 ? -1 : 1;
    u64 previous = 0; /* the two digits before this one */
    bool has_earlier = false;
    u64 top = 0;
    i32 exponent = 0;
    carry = 0;
    for (i32 j = 0; j <= format.limbs; j++) {
        carry += j < format.limbs ? sign * limbs[j * stride] : 0;
        u64 digit = (u64)carry & LIMB_MASK;
        carry >>= LIMB_BITS;
        if (digit) {
            int length = bit_length((u32)digit);
            top = digit << (64 - length) | previous >> length | (u64)(has_earlier || previous << (64 - length));
            exponent = format.lowest + LIMB_BITS * j + length - 1;
        }
        has_earlier = has_earlier || (previous & LIMB_MASK);
        previous = digit << LIMB_BITS | previous >> LIMB_BITS;
    }
    return top ? (double)sign * exact_compose(top, exponent) : 0;
}

/* A centre's coordinate, from its rounded sums; the weight is not 0. Only weights so extreme that a sum overflows, or
 * a product underflows, can reach the clamp, which keeps the centre a valid point. */
INLINE double exact_mean(double sum, double weight, int type) {
    double most = type == TYPE_FLOAT32 ? 0x1.fffffep127 : 2 * LARGEST_COORDINATE;
    double mean = sum / weight;
    mean = MAX(-most, MIN(mean, most));
    return type == TYPE_FLOAT32 ? double_of_float(float_of_double(mean)) : mean;
}

#define SHIFT_OF_EMPTY (-1.0)

/* The shift of a centre that has points: its reference distance from where it was, but never 0 if any coordinate
 * differs, even where the squares underflow. */
INLINE double exact_shift(double distance, bool differs) {
    return differs && distance == 0 ? double_of_bits(1) : distance;
}

#endif
