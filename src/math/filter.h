/* The error bound that lets a low-precision dot product rule points out. docs/bounds.md derives it.
 *
 * Rows are centred, scaled and rounded to a short type. Each gets a term: half its squared norm, less a margin for its
 * errors. A pair's score is the dot product of its rounded rows, minus the point's term. Every pair whose reference
 * distance is at most B scores at least filter_threshold(B). */
#ifndef MATH_FILTER_H
#define MATH_FILTER_H

#include "math/portable.h"

/* Beyond this, a long sum's own error leaves a filter nothing to rule out. */
#define MOST_FILTER_DIMENSIONS (1 << 16)

#define FILTER_NORM_ERROR 0x1p-20    /* relative: in a measured norm, and from rounding a row to float32 */
#define FILTER_RESIDUAL_ERROR 0x1p-7 /* relative: in a measured residual */
#define FILTER_UNDERFLOW 0x1p-80     /* absolute: from all underflow in float32 */
#define REFERENCE_ERROR 0x1p-30
#define REFERENCE_UNDERFLOW 0x1p-1040
#define LARGEST_FLOAT 0x1.fffffep127F

typedef struct {
    double scale;         /* a power of two */
    double balance;       /* λ, from 2^-16 to 1. Any value is right; the best is near residual / distance. */
    double product_error; /* κ: a product is within κ‖x̂‖‖ŷ‖ of the true one */
    double length;        /* X, to which the queries of an inner product are scaled; 0 for any other metric */
} filter_bound;

/* A finite float32 that is at most `value`, or the lowest one. */
INLINE float float_below(double value) {
    double lowered = value - fabs(value) * 0x1p-23 - FILTER_UNDERFLOW;
    return lowered > -LARGEST_FLOAT ? (float)MIN(lowered, LARGEST_FLOAT) : -LARGEST_FLOAT;
}

/* A row's term, from the squared norms of its rounded values and of what the rounding dropped. */
INLINE float filter_term(filter_bound bound, double norm, double residual) {
    return float_below((1 - bound.product_error - FILTER_NORM_ERROR) * norm / 2 -
                       (1 + 1 / bound.balance) * (1 + FILTER_RESIDUAL_ERROR) * residual);
}

INLINE float filter_threshold(filter_bound bound, float query_term, double limit) {
    double scaled = (limit + REFERENCE_UNDERFLOW) * bound.scale * bound.scale;
    return float_below(query_term - (1 + bound.balance) * (1 + REFERENCE_ERROR) * scaled / 2);
}

/* An inner product has a bound of its own, in which `balance` is E: the most that rounding may move a query, over X.
 * Only the points are centred. A point's term is negative, and grows with its length. A query's is ρ, by which it was
 * shortened to keep within E. */

#define LEAST_AIMED_NORM 0x1p-900
#define INNER_UNDERFLOW (FLUSHES_FLOAT32 ? 0x1p-54 : 0x1p-60)

/* How one query is brought to the filter. */
typedef struct {
    double scale;  /* makes its length X; 0 if it is too short, and NaN if it is invalid */
    double offset; /* at least what the centre adds to the reference's S */
} query_aim;

/* From the query's squared norm, its product with the centre, and that product's sum of magnitudes. */
INLINE query_aim inner_aim(filter_bound bound, int d, double norm, double offset, double magnitude) {
    query_aim aim = {norm < LEAST_AIMED_NORM ? 0 : bound.length / sqrt(norm),
                     offset + (d + 8) * 0x1p-51 * magnitude + REFERENCE_UNDERFLOW};
    return aim;
}

INLINE float inner_term(filter_bound bound, double norm, double residual) {
    double relative = bound.balance + 1.0625 * bound.product_error + FILTER_NORM_ERROR;
    return float_below(-bound.length * (1 + FILTER_RESIDUAL_ERROR) *
                       (relative * sqrt(norm) + sqrt(residual) + INNER_UNDERFLOW));
}

/* ρ, from the squared norm of what rounding dropped from a query. */
INLINE float inner_shortening(filter_bound bound, double residual) {
    double most = bound.balance * bound.length;
    double moved = (1 + FILTER_RESIDUAL_ERROR) * sqrt(residual);
    return moved > most ? (float)(most / moved) : 1;
}

INLINE float inner_threshold(filter_bound bound, query_aim aim, float shortening, double limit) {
    double lowest = (-limit - aim.offset) * aim.scale * bound.scale * shortening;
    return aim.scale > 0 && shortening > 0 ? float_below(lowest) : -LARGEST_FLOAT;
}

#endif
