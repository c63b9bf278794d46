/* All that differs from one metric to another, in the four steps from two rows to a distance.
 *
 * | Metric    | A row is read          | Terms combine by       | Keyed by | Reported as         |
 * | EUCLIDEAN | as given               | reference_add          | its bits | sqrt(D), or D       |
 * | PERIODIC  | through reference_wrap | reference_add_periodic | its bits | sqrt(D), or D       |
 * | ARC       | through sphere_vector  | reference_add          | its bits | great-circle metres |
 * | COSINE    | times metric_scale     | reference_add          | its bits | D / 2               |
 * | INNER     | as given               | as a sum S of products | signed   | D, which is 0 − S   |
 *
 * Rows are read in two functions: points_read on the host, and source_coordinate in kernels. */
#ifndef MATH_METRIC_H
#define MATH_METRIC_H

#include "math/reference.h"

typedef enum {
    METRIC_EUCLIDEAN,
    METRIC_PERIODIC,
    METRIC_ARC,
    METRIC_COSINE,
    METRIC_INNER
} metric_kind;

/* How a squared distance is reported. */
enum {
    FORM_SQUARED,
    FORM_PLAIN,
    FORM_ARC, /* between unit vectors, as great-circle metres */
    FORM_RBF, /* in matrices only */
    FORM_HALF,
    FORM_SIGNED /* as it is, and it may be negative */
};

typedef struct {
    int form; /* unless the caller asks for squares */
    bool may_square;
    bool has_product;    /* a product of rows bounds it, so brute force can filter */
    bool has_tree;       /* boxes bound it */
    int most_dimensions; /* that the rows can fill, or 0 for as many as they have columns */
} metric_traits;

INLINE metric_traits metric_traits_of(metric_kind metric) {
    const metric_traits table[] = {
        {FORM_PLAIN, true, true, true, 0}, {FORM_PLAIN, true, false, true, 0},   {FORM_ARC, false, false, true, 2},
        {FORM_HALF, false, true, true, 0}, {FORM_SIGNED, false, true, false, 0},
    };
    return table[metric];
}

INLINE int metric_form(metric_kind metric, bool is_squared) {
    return is_squared && metric_traits_of(metric).may_square ? FORM_SQUARED : metric_traits_of(metric).form;
}

/* The form in which D itself is reported, for answers that are merged later. */
INLINE int metric_exact_form(int form) {
    return form == FORM_SIGNED ? form : FORM_SQUARED;
}

/* Makes a unit row of one whose reference distance from the origin is `norm`. NaN for a row that has no direction. */
INLINE double metric_scale(double norm) {
    return norm > 0 ? 1 / sqrt(norm) : NAN;
}

/* Adds the term of one axis to one of the reference's sums. Only METRIC_PERIODIC reads `period`. */
INLINE double metric_add(metric_kind metric, double sum, double x, double y, double period) {
    if (metric == METRIC_INNER) {
        return sum + x * y;
    }
    return metric == METRIC_PERIODIC ? reference_add_periodic(sum, x, y, period) : reference_add(sum, x, y);
}

/* D, from the total of those sums. It is never −0. */
INLINE double metric_finish(metric_kind metric, double total) {
    return metric == METRIC_INNER ? 0 - total : total;
}

/* An integer that sorts as D does, and whose successor is the key of the next greater D. */
INLINE u64 metric_key(double distance) {
    return bits_of_double(distance);
}

INLINE double metric_of_key(u64 key) {
    return double_of_bits(key);
}

#define SIGN_BIT ((u64)1 << 63)

/* The same, where D may be negative. The two kinds of key do not mix. */
INLINE u64 metric_signed_key(double distance) {
    u64 bits = bits_of_double(distance);
    return bits ^ (bits & SIGN_BIT ? ~(u64)0 : SIGN_BIT);
}

INLINE u64 metric_key_in(int form, double distance) {
    return form == FORM_SIGNED ? metric_signed_key(distance) : metric_key(distance);
}

INLINE double metric_of_key_in(int form, u64 key) {
    return metric_of_key(form == FORM_SIGNED ? key ^ (key & SIGN_BIT ? SIGN_BIT : ~(u64)0) : key);
}

INLINE double metric_report(double distance, int form) {
    if (form == FORM_PLAIN) {
        return sqrt(distance);
    }
    if (form == FORM_ARC) {
        return sphere_arc(sqrt(distance));
    }
    return form == FORM_HALF ? distance / 2 : distance;
}

#endif
