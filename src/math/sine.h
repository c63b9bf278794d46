/* The sine that turns a radius on the globe into a chord. Each C library rounds its own differently, and the last bit
 * decides whether a place at the very edge counts. This one is in integers, and for the host alone. */
#ifndef MATH_SINE_H
#define MATH_SINE_H

#include "math/portable.h"

/* The product of two fractions, of which the second has 64 bits after its point. */
INLINE u64 scaled_by(u64 value, u64 fraction) {
    return (u64)((__uint128_t)value * fraction >> 64);
}

/* For 0 to π/2, within 0.51 of a step. sin(x) / x is 1 − x²/(2·3) · (1 − x²/(4·5) · (1 − ...)), whose first dropped
 * term is below 1e-23. */
INLINE double rounded_sine(double radians) {
    if (radians < 0x1p-27) {
        return radians;
    }
    const u64 one = (u64)1 << 63;
    u64 half = (u64)(radians * 0x1p63);
    u64 quarter_square = scaled_by(half, half);
    u64 ratio = one;
#pragma GCC unroll 12
    for (u64 k = 12; k > 0; k--) {
        u64 divisor = 2 * k * (2 * k + 1);
        u64 four_over_divisor = (u64)(((__uint128_t)4 << 64) / divisor);
        ratio = one - scaled_by(ratio, scaled_by(quarter_square, four_over_divisor));
    }
    u64 bits = bits_of_double(radians);
    /* The last bit stands for those that the product drops. */
    i64 digits = (i64)(scaled_by(ratio, one | bits << 11) | 1);
    return (double)digits * double_of_bits(((bits >> 52) - 62) << 52);
}

#endif
