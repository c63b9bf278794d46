/* The reference distance of docs/contract.md, which alone decides every answer.
 *
 * The term of axis j goes to sum j mod REFERENCE_SUMS, in order of j, and the sums are then added left to right.
 * Every step is monotone, so the distance to a query clamped to a box is an exact lower bound for the box's points. */
#ifndef BASE_REFERENCE_H
#define BASE_REFERENCE_H

#include "base/sphere.h"

#define REFERENCE_SUMS 8

/* Sorts after every row number, so the bound (limit, NO_INDEX) admits every point at the limit. */
#define NO_INDEX 0xFFFFFFFFU

/* How a squared distance is reported. */
enum {
    FORM_SQUARED,
    FORM_PLAIN,
    FORM_ARC, /* between unit vectors, as great-circle metres */
    FORM_RBF  /* in matrices only */
};

INLINE double reference_add(double sum, double x, double y) {
    double difference = x - y;
    return sum + difference * difference;
}

/* The order of neighbours. Squared distances are never negative, so their bits sort as they do. */
INLINE bool reference_precedes(u64 distance, u32 index, u64 other_distance, u32 other_index) {
    return distance < other_distance + (index < other_index);
}

INLINE double reference_report(double squared, int form) {
    if (form == FORM_ARC) {
        return sphere_arc(sqrt(squared));
    }
    return form == FORM_SQUARED ? squared : sqrt(squared);
}

#endif
