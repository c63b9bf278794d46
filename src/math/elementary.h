/* The functions that results depend on. Each library rounds its own a little differently, so these use only the
 * operations that IEEE 754 defines exactly, and give the same bits on every device. */
#ifndef MATH_ELEMENTARY_H
#define MATH_ELEMENTARY_H

#include "math/portable.h"

#define HALF_PI 1.5707963267948966
#define HALF_PI_REST 6.123233995736766e-17
#define LOG2_OF_E 1.4426950408889634
#define LN_2 0x1.62e42feep-1 /* short, so that its multiples are exact */
#define LN_2_REST 1.9082149292705877e-10

INLINE double nearest_integer(double value) {
    return (value + 0x1.8p52) - 0x1.8p52;
}

/* A Chebyshev fit, whose relative error is below 4e-18 up to 0.5. */
INLINE double small_arc_sine(double sine) {
    double square = sine * sine;
    double sum = 0.028757851367421566;
    sum = sum * square - 0.014851887071247204;
    sum = sum * square + 0.01740087944269402;
    sum = sum * square + 0.005457506718640358;
    sum = sum * square + 0.01032281435018578;
    sum = sum * square + 0.011479177415184906;
    sum = sum * square + 0.013971212973552933;
    sum = sum * square + 0.017352392720869973;
    sum = sum * square + 0.02237217294214989;
    sum = sum * square + 0.030381944138531247;
    sum = sum * square + 0.04464285714635543;
    sum = sum * square + 0.07499999999998433;
    sum = sum * square + 0.16666666666666669;
    return sine + sine * (square * sum);
}

/* For 0 to 1. */
INLINE double arc_sine(double sine) {
    bool is_small = sine <= 0.5;
    double small = small_arc_sine(is_small ? sine : sqrt(0.5 - 0.5 * sine));
    return is_small ? small : HALF_PI - (2 * small - HALF_PI_REST);
}

/* exp(-x), for x from 0 to infinity. A Taylor series, whose first dropped term is below 5e-18. */
INLINE double decay(double x) {
    double power = x < 800 ? -MAX(x, 0.0) : -800;
    double twos = nearest_integer(power * LOG2_OF_E);
    double t = (power - twos * LN_2) - twos * LN_2_REST;
    double sum = 1.0 / 6227020800.0;
    sum = sum * t + 1.0 / 479001600.0;
    sum = sum * t + 1.0 / 39916800.0;
    sum = sum * t + 1.0 / 3628800.0;
    sum = sum * t + 1.0 / 362880.0;
    sum = sum * t + 1.0 / 40320.0;
    sum = sum * t + 1.0 / 5040.0;
    sum = sum * t + 1.0 / 720.0;
    sum = sum * t + 1.0 / 120.0;
    sum = sum * t + 1.0 / 24.0;
    sum = sum * t + 1.0 / 6.0;
    sum = sum * t + 0.5;
    /* In two steps, since the result may be subnormal. */
    return (1 + (t + t * (t * sum))) * double_of_bits((u64)((i32)twos + 1023 + 512) << 52) * 0x1p-512;
}

#endif
