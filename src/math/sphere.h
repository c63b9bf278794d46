/* Places on the sphere. Unit vectors use only sums and products, with no branch and no library call, so they are the
 * same bits on every device. Each component is within 1e-15 of the truth. */
#ifndef MATH_SPHERE_H
#define MATH_SPHERE_H

#include "math/elementary.h"

#define SPHERE_RADIUS 6370997.0
#define RADIANS_PER_DEGREE 0.017453292519943295

typedef struct {
    double sine;
    double cosine;
} angle;

typedef struct {
    double x;
    double y;
    double z;
} unit_vector;

/* Taylor series, whose first dropped term is below 3e-18 up to 45 degrees. */
INLINE angle small_angle(double degrees) {
    double t = degrees * RADIANS_PER_DEGREE;
    double square = t * t;
    double sine = 1.0 / 355687428096000.0;
    sine = sine * square - 1.0 / 1307674368000.0;
    sine = sine * square + 1.0 / 6227020800.0;
    sine = sine * square - 1.0 / 39916800.0;
    sine = sine * square + 1.0 / 362880.0;
    sine = sine * square - 1.0 / 5040.0;
    sine = sine * square + 1.0 / 120.0;
    sine = sine * square - 1.0 / 6.0;
    double cosine = 1.0 / 20922789888000.0;
    cosine = cosine * square - 1.0 / 87178291200.0;
    cosine = cosine * square + 1.0 / 479001600.0;
    cosine = cosine * square - 1.0 / 3628800.0;
    cosine = cosine * square + 1.0 / 40320.0;
    cosine = cosine * square - 1.0 / 720.0;
    cosine = cosine * square + 1.0 / 24.0;
    cosine = cosine * square - 0.5;
    angle result = {t + t * (square * sine), 1 + square * cosine};
    return result;
}

/* The reduction to (-45, 45] is exact, so angles that differ by 360 give the same bits. */
INLINE angle angle_of(double degrees) {
    double quarters = nearest_integer(degrees * (1.0 / 90.0));
    double rest = degrees - 90 * quarters;
    quarters += (rest > 45 ? 1.0 : 0.0) - (rest <= -45 ? 1.0 : 0.0);
    angle near = small_angle(degrees - 90 * quarters);
    quarters -= 4 * nearest_integer(0.25 * quarters);
    /* Each is 0, 1 or -1, so the rotation is exact too. */
    double sine = quarters * (2 - fabs(quarters));
    double cosine = 1 - fabs(quarters);
    angle result = {near.sine * cosine + near.cosine * sine, near.cosine * cosine - near.sine * sine};
    return result;
}

/* NaN for a place with no position. Zeros are positive. */
INLINE unit_vector sphere_vector(double lon, double lat) {
    angle east = angle_of(lon);
    angle north = angle_of(lat);
    double spoiler = (fabs(lon) <= 360 ? 0.0 : (double)NAN) + (fabs(lat) <= 90 ? 0.0 : (double)NAN);
    unit_vector vector = {north.cosine * east.cosine + spoiler, north.cosine * east.sine + spoiler,
                          north.sine + spoiler};
    return vector;
}

/* Metres along the sphere, for a chord between unit vectors. */
INLINE double sphere_arc(double chord) {
    return 2 * SPHERE_RADIUS * arc_sine(MIN(0.5 * chord, 1.0));
}

#endif
