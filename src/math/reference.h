/* The reference distance of docs/contract.md, which alone decides every answer.
 *
 * The term of axis j goes to accumulator j mod REFERENCE_SUMS, in order of j, and those are then added left to right.
 * Every step is monotone, so the distance to a query clamped to a box is an exact lower bound for the box's points. */
#ifndef MATH_REFERENCE_H
#define MATH_REFERENCE_H

#include "math/sphere.h"

#define REFERENCE_SUMS 8

/* Sorts after every row number, so the bound (limit, NO_INDEX) admits every point at the limit. */
#define NO_INDEX 0xFFFFFFFFU

INLINE double reference_add(double sum, double x, double y) {
    double difference = x - y;
    return sum + difference * difference;
}

/* The coordinate that stands for x on an axis with this period: from 0 to below the period, unless that is infinite. */
INLINE double reference_wrap(double x, double period) {
    if (period == INFINITY || (x >= 0 && x < period)) {
        return x;
    }
    double wrapped = fmod(x, period);
    wrapped += wrapped < 0 ? period : 0;
    return wrapped == period ? 0 : wrapped;
}

/* The minimum-image distance on one axis. For two wrapped coordinates x and y, pass |x − y| as both of the first
 * arguments.
 *
 * Over a box, |x − y| lies between some `least` and `most`. Rounding is monotone, so no point's distance is less than
 * reference_way(least, most, period), or more than reference_way(most, least, period). */
INLINE double reference_way(double straight, double round_from, double period) {
    double around = period - round_from;
    return around < straight ? around : straight;
}

INLINE double reference_add_periodic(double sum, double x, double y, double period) {
    double straight = fabs(x - y);
    double way = reference_way(straight, straight, period);
    return sum + way * way;
}

/* The order of neighbours. The distances are keys: see metric_key. */
INLINE bool reference_precedes(u64 distance, u32 index, u64 other_distance, u32 other_index) {
    return distance < other_distance + (index < other_index);
}

#endif
