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

/* A bit for each row of a block. Lists are made from this in a loop of their own, since a store whose place depends on
 * long arithmetic would hold up the loads that follow it. */
typedef struct {
    u64 words[ASSIGN_ROWS / 64];
} row_set;

_Static_assert(ASSIGN_ROWS % 64 == 0 && ASSIGN_ROWS <= 256, "a block fills its words, and a position fits in a byte");

INLINE int list_rows(const row_set *set, u8 *positions) {
    int listed = 0;
    for (int at = 0; at < ASSIGN_ROWS / 64; at++) {
        for (u64 bits = set->words[at]; bits; bits &= bits - 1) {
            positions[listed++] = (u8)(64 * at + __builtin_ctzll(bits));
        }
    }
    return listed;
}

/* Loosens the bounds by the centres' shifts, and lists the rows whose label may change, counted from `first`. */
INLINE int list_doubtful(const cpu_clustering *self, i64 first, i64 count, u8 *doubtful) {
    i32 *labels = self->labels + first;
    if (!self->has_labels) {
        for (i64 i = 0; i < count; i++) {
            labels[i] = NO_LABEL;
            doubtful[i] = (u8)i;
        }
        return (int)count;
    }
    row_bounds *bounds = self->bounds + first;
    const centre_drift *drifts = self->drifts;
    row_set found = {0};
    for (i64 start = 0; start < count; start += 64) {
        u64 bits = 0;
        for (i64 i = start; i < MIN(start + 64, count); i++) {
            const centre_drift *drift = drifts + labels[i];
            double upper = (bounds[i].upper + drift->own) * (1 + BOUND_ROUNDING);
            double nearby = bound_beyond(bounds[i].lower, drift->others);
            double distant = bound_beyond(drift->reach, upper);
            row_bounds loosened = {upper, MIN(nearby, distant)};
            bounds[i] = loosened;
            bits |= (u64)!bounds_hold(loosened, drift) << (i - start);
        }
        found.words[start / 64] = bits;
    }
    return list_rows(&found, doubtful);
}

/* Drops from a list the rows that a tightened upper bound settles. `own` estimates each listed row's D to its centre,
 * and is shortened too. */
INLINE int drop_settled(const cpu_clustering *self, i64 first, u8 *doubtful, double *own, int count) {
    row_bounds *bounds = self->bounds + first;
    const i32 *labels = self->labels + first;
    row_set open = {0};
    for (int start = 0; start < count; start += 64) {
        u64 bits = 0;
        for (int i = start; i < MIN(start + 64, count); i++) {
            row_bounds tightened = {distance_above(estimate_above(self, own[i])), bounds[doubtful[i]].lower};
            bounds[doubtful[i]] = tightened;
            bits |= (u64)!bounds_hold(tightened, self->drifts + labels[doubtful[i]]) << (i - start);
        }
        open.words[start / 64] = bits;
    }
    u8 positions[ASSIGN_ROWS];
    int kept = list_rows(&open, positions);
    for (int i = 0; i < kept; i++) {
        doubtful[i] = doubtful[positions[i]];
        own[i] = own[positions[i]];
    }
    return kept;
}

#endif
