/* Hamerly bounds, which let an assignment skip the rows whose label cannot have changed. See docs/bounds.md. */
#ifndef KMEANS_CPU_BOUNDS_H
#define KMEANS_CPU_BOUNDS_H

#include "kmeans/cpu/state.h"

#define BOUND_ROUNDING 0x1p-50

/* A row's nearest centre so far, and the least D of the others that were measured. */
typedef struct {
    double best;
    double second;
    i32 label;
} verdict;

/* The triangle inequality: a lower bound on |x − b|, if |a − b| ≥ `far` and |x − a| ≤ `near`. */
INLINE double bound_beyond(double far, double near) {
    return (far - near) * (1 - BOUND_ROUNDING);
}

INLINE bool bounds_hold(row_bounds bounds, const centre_drift *drift) {
    double beyond = bound_beyond(drift->closest, bounds.upper);
    return is_surely_nearer(bounds.upper, MAX(bounds.lower, beyond));
}

/* Loosens the bounds by the centres' shifts, and lists the rows whose label may change, counted from `first`. */
INLINE int list_doubtful(const cpu_clustering *self, i64 first, i64 count, u8 *doubtful) {
    _Static_assert(ASSIGN_ROWS <= 256, "a row's position fits in a byte");
    i32 *labels = self->labels + first;
    int listed = 0;
    if (!self->has_labels) {
        for (; listed < count; listed++) {
            labels[listed] = NO_LABEL;
            doubtful[listed] = (u8)listed;
        }
        return listed;
    }
    row_bounds *bounds = self->bounds + first;
    const centre_drift *drifts = self->drifts;
    for (i64 i = 0; i < count; i++) {
        const centre_drift *drift = drifts + labels[i];
        double upper = (bounds[i].upper + drift->own) * (1 + BOUND_ROUNDING);
        double nearby = bound_beyond(bounds[i].lower, drift->others);
        double distant = bound_beyond(drift->reach, upper);
        row_bounds loosened = {upper, MIN(nearby, distant)};
        bounds[i] = loosened;
        doubtful[listed] = (u8)i;
        listed += !bounds_hold(loosened, drift);
    }
    return listed;
}

/* Resets the upper bound from `own`, the row's D to its centre, and returns whether that proves the label unchanged. */
INLINE bool tighten(const cpu_clustering *self, i64 row, double own) {
    self->bounds[row].upper = distance_above(own);
    return bounds_hold(self->bounds[row], self->drifts + self->labels[row]);
}

#endif
