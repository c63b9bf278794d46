/* A shadow is a row in float32, relative to a nearby origin. It gives float64 rows a first test that needs no float64,
 * which most cards do slowly. See "Shadows" in docs/bounds.md. */
#ifndef GPU_SHADOW_H
#define GPU_SHADOW_H

#include "gpu/prelude.h"

#define LARGEST_SHADOW 0x1p100F
#define LEAST_BLUR 0x1p-62F /* on each axis, for squares that underflow */

/* It never falls as the coordinate rises, and keeps a NaN. */
INLINE float shadow_of(double coordinate, double origin, double scale) {
    float value = (float)((coordinate - origin) * scale);
    return value > LARGEST_SHADOW ? LARGEST_SHADOW : value < -LARGEST_SHADOW ? -LARGEST_SHADOW : value;
}

/* The relative error of a sum of squares over at most this many axes, and of the thresholds made from it. */
INLINE float shadow_slack(int axes) {
    return (float)(2 * axes + 24) * FLT_EPSILON;
}

/* How far rounding can have moved a query and a point apart, or together, given the squared norm of the query's shadow.
 */
INLINE float shadow_blur(float norm, int axes, float wrap_blur) {
    return fma(rough_sqrt(norm * (1.01F + shadow_slack(axes))), FLT_EPSILON, wrap_blur + LEAST_BLUR * (float)axes);
}

/* Lengthens a squared distance by a blur, or shortens it by a negative one. */
INLINE float blurred(float distance, float blur) {
    float root = fmax(rough_sqrt(distance) + blur, 0.0F);
    return root * root;
}

#endif
