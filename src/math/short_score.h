/* The bound under which a float32 product alone finds a short row's nearest centre. docs/bounds.md derives it.
 *
 * Rows and centres are centred and rounded to float32. A score is the centre's term less the dot product, and is least
 * for the nearest. */
#ifndef MATH_SHORT_SCORE_H
#define MATH_SHORT_SCORE_H

#include "math/portable.h"

#define MOST_SHORT_COLUMNS 32
#define SHORT_ERROR 0x1p-18F /* ε */
#define SPLIT_ERROR 0x3p-16F /* ε, where tensor cores multiply each value as two bfloat16 */
#define SHORT_UNDERFLOW 0x1p-100F
#define LARGEST_SHORT_NORM 0x1p100F /* squared, as are all norms here */

/* A value that makes its row too large becomes 0, so that no product overflows. */
INLINE float short_value(float value) {
    return value * value < LARGEST_SHORT_NORM ? value : 0;
}

/* A centre that is too large wins every row, by a margin that settles none. */
INLINE float short_term(float error, float norm) {
    return norm < LARGEST_SHORT_NORM ? (0.5F - error) * norm : -INFINITY;
}

/* A row whose norm is below the largest is settled if its second best score exceeds the best by more than the size of
 * this, plus the underflow. It is a macro so that it serves vectors too. */
#define SHORT_MARGIN(error, norm, best) (2.125F * (error) * (5.0F * (norm) + 4.0F * (best)))

#endif
