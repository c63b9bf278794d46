/* All that differs from one metric to another, in the four steps from two rows to a distance.
 *
 * | Metric    | A row is read          | Terms combine by       | Keyed by | Reported as         |
 * | EUCLIDEAN | as given               | reference_add          | its bits | sqrt(D), or D       |
 * | PERIODIC  | through reference_wrap | reference_add_periodic | its bits | sqrt(D), or D       |
 * | ARC       | through sphere_vector  | reference_add          | its bits | great-circle metres |
 *
 * Rows are read in two functions: points_read on the host, and source_coordinate in kernels. */
#ifndef MATH_METRIC_H
#define MATH_METRIC_H

#include "math/reference.h"

typedef enum {
    METRIC_EUCLIDEAN,
    METRIC_PERIODIC,
    METRIC_ARC
} metric_kind;

/* How a squared distance is reported. */
enum {
    FORM_SQUARED,
    FORM_PLAIN,
    FORM_ARC, /* between unit vectors, as great-circle metres */
    FORM_RBF  /* in matrices only */
};

typedef struct {
    int form; /* unless the caller asks for squares */
    bool may_square;
    bool has_product;    /* a product of rows bounds it, so brute force can filter */
    int most_dimensions; /* that the rows can fill, or 0 for as many as they have columns */
} metric_traits;

INLINE metric_traits metric_traits_of(metric_kind metric) {
    const metric_traits table[] = {
        {FORM_PLAIN, true, true, 0},
        {FORM_PLAIN, true, false, 0},
        {FORM_ARC, false, false, 2},
    };
    return table[metric];
}

INLINE int metric_form(metric_kind metric, bool is_squared) {
    return is_squared && metric_traits_of(metric).may_square ? FORM_SQUARED : metric_traits_of(metric).form;
}

/* Adds the term of one axis to one of the reference's sums. Only METRIC_PERIODIC reads `period`. */
INLINE double metric_add(metric_kind metric, double sum, double x, double y, double period) {
    return metric == METRIC_PERIODIC ? reference_add_periodic(sum, x, y, period) : reference_add(sum, x, y);
}

/* An integer that sorts as D does, and whose successor is the key of the next greater D. */
INLINE u64 metric_key(double distance) {
    return bits_of_double(distance);
}

INLINE double metric_of_key(u64 key) {
    return double_of_bits(key);
}

INLINE double metric_report(double distance, int form) {
    if (form == FORM_ARC) {
        return sphere_arc(sqrt(distance));
    }
    return form == FORM_SQUARED ? distance : sqrt(distance);
}

#endif
