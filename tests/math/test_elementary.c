/* The shared sine, arc sine, exponential and logarithm, beside the C library's long double ones. */
#include <float.h>

#include "math/sine.h"
#include "math/weights.h"
#include "support.h"

enum {
    STEPS = 200000
};

static bool is_close(double found, long double expected, double epsilons) {
    return fabsl(found - expected) <= epsilons * DBL_EPSILON * expected + DBL_TRUE_MIN;
}

/* To 0.51 of a step, where long double is wide enough to tell. */
static bool is_rounded_sine(double radians) {
    double found = rounded_sine(radians);
    return fabsl(found - sinl(radians)) <= (LDBL_MANT_DIG > DBL_MANT_DIG ? 0.51L : 1) * (nextafter(found, 2) - found);
}

int main(void) {
    for (int step = 0; step <= STEPS; step++) {
        double share = (double)step / STEPS;
        double tiny = exp2(-1074 * share);
        double sines[] = {share, tiny, 1 - tiny, 0.5 + 0.5 * tiny};
        double powers[] = {share, tiny, 30 * share, 900 * share};
        for (int i = 0; i < 4; i++) {
            EXPECT(is_close(arc_sine(sines[i]), asinl(sines[i]), 2.5));
            EXPECT(is_rounded_sine(HALF_PI * sines[i]));
            /* Or a row of distances would not be sorted. */
            EXPECT(arc_sine(nextafter(sines[i], 0)) <= arc_sine(sines[i]));
            EXPECT(is_close(decay(powers[i]), expl(-powers[i]), 1));
            EXPECT(sines[i] == 0 || is_close(-logarithm(sines[i]), -logl(sines[i]), 3));
        }
    }
    EXPECT(arc_sine(0) == 0 && arc_sine(1) == M_PI_2);
    EXPECT(rounded_sine(0) == 0 && rounded_sine(HALF_PI) == 1);
    EXPECT(decay(0) == 1 && decay(DBL_MAX) == 0 && decay(INFINITY) == 0);
    return 0;
}
