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

#endif
