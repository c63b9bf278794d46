/* The reference distance. Checking answers spends most of its time here, so it is built without the sanitizers. */
#include "support.h"

static double wrapped(double x, double period) {
    if (isinf(period)) {
        return x;
    }
    double inside = fmod(x, period);
    inside += inside < 0 ? period : 0;
    return inside == period ? 0 : inside;
}

double oracle_squared(const nmst_array *x, i64 row, const nmst_array *y, i64 other_row, const nmst_array *period) {
    double sums[8] = {0};
    for (i64 axis = 0; axis < x->columns; axis++) {
        double a = real_at(x, row, axis);
        double b = real_at(y, other_row, axis);
        if (!(fabs(a) <= 1e150 && fabs(b) <= 1e150)) {
            return NAN;
        }
        double length = period ? real_at(period, period->rows == 1 ? 0 : axis, 0) : INFINITY;
        double t = fabs(wrapped(a, length) - wrapped(b, length));
        t = MIN(t, length - t);
        sums[axis % 8] += t * t;
    }
    return sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7];
}
