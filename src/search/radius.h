/* Radii, as limits on the squared distance. */
#ifndef SEARCH_RADIUS_H
#define SEARCH_RADIUS_H

#include "search/engine.h"

/* The largest finite D that the contract's test admits, for a radius of 0 or more in this form. */
double radius_limit(double radius, int form);

/* The temporaries of one radius that passes through radius_limits. */
#define RADIUS_BYTES 32

/* The limits of radii [first, first + count), which may be on a GPU. Refuses a bad one by its row. */
nmst_status radius_limits(call *owner, const nmst_array *radii, i64 first, i64 count, int form, double *limits);

INLINE bool radius_is_valid(double radius, int form) {
    return radius >= 0 || (form == FORM_SIGNED && radius < 0);
}

/* What a valid one is, for a message. */
INLINE const char *radius_rule(int form) {
    return form == FORM_SIGNED ? "a number" : "0 or more";
}

#endif
