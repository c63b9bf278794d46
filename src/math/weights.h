/* The weight of a neighbour in a mean. Each is relative to the nearest neighbour's, so that they cannot all underflow.
 */
#ifndef MATH_WEIGHTS_H
#define MATH_WEIGHTS_H

#include "math/elementary.h"

#define BITS_OF_ROOT_HALF 0x3FE6A09E667F3BCDUL
#define LOGARITHM_TERMS 11

INLINE double gaussian_weight(double nearest, double own, double sigma) {
    double weight = decay((own - nearest) / sigma * ((nearest + own) / sigma));
    return own > nearest ? weight : 1;
}

/* ln(x), for x above 0 and up to 1, from the series of 2·atanh. Its first dropped term is below 1e-18 of the sum. */
INLINE double logarithm(double x) {
    u64 bits = bits_of_double(x * 0x1p54); /* which is not subnormal */
    u64 twos = (bits + ((u64)1023 << 52) - BITS_OF_ROOT_HALF) >> 52;
    double near_one = double_of_bits(bits - ((twos - 1023) << 52));
    double t = (near_one - 1) / (near_one + 1);
    double sum = 0;
    for (int term = LOGARITHM_TERMS - 1; term >= 0; term--) {
        sum = sum * (t * t) + 2.0 / (2 * term + 1);
    }
    double exponent = (i32)twos - 1023 - 54;
    return exponent * LN_2 + (t * sum + exponent * LN_2_REST);
}

/* A neighbour at distance 0 leaves no weight to those that are farther. */
INLINE double inverse_weight(double nearest, double own, double power) {
    double ratio = nearest / own;
    double weight = power == 2 ? ratio * ratio : power == 1 ? ratio : decay(-power * logarithm(ratio));
    return own > nearest ? (ratio > 0 ? weight : 0) : 1;
}

#endif
