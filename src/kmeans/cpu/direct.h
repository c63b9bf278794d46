/* Assignment by the reference distance itself, to eight centres at once. In few dimensions each centre lists its
 * nearest others. A row measures its own centre's list, and moves on to a nearer centre's list until the triangle
 * inequality rules out all the rest. */
#ifndef KMEANS_CPU_DIRECT_H
#define KMEANS_CPU_DIRECT_H

#include "kmeans/cpu/bounds.h"
#include "kmeans/cpu/sums.h"

INLINE octet measure_octet(const double *x, const double *octets, i64 number, int d) {
    octet some;
    measure_octets(x, (const u8 *)(octets + number * 8 * d), 8, d, WIDE_POINTS, 1, &some);
    return some;
}

static void measure_all(const cpu_clustering *self, const double *row, double *distances) {
    for (i64 i = 0; i < divide_up(self->base.job.k, 8); i++) {
        octet_store(distances + 8 * i, measure_octet(row, self->octets, i, self->d));
    }
}

/* The nearest and second nearest among `count` octets of centres. With no `names`, a centre's label is its position. */
INLINE verdict judge_octets(const double *x, const double *octets, i64 count, const i32 *names, int d,
                            double *distances) {
    vec least = vec_splat(INFINITY);
    vec next = least;
    for (i64 i = 0; i < count; i++) {
        octet some = measure_octet(x, octets, i, d);
        octet_store(distances + 8 * i, some);
        for (int part = 0; part < OCTET_VECS; part++) {
            next = vec_min(next, vec_max(least, some.part[part]));
            least = vec_min(least, some.part[part]);
        }
    }
    verdict found = {.best = vec_least(least), .label = INT32_MAX};
    found.second = vec_least(vec_if_at_most(least, vec_splat(found.best), next, least));
    int ties = 0;
    for (i64 start = 0; start < count; start += 8) {
        u64 bits = 0;
        for (i64 i = 0; i < MIN(8, count - start); i++) {
            bits |= (u64)octet_within(octet_load(distances + 8 * (start + i)), found.best) << 8 * i;
        }
        for (; bits; bits &= bits - 1, ties++) {
            i64 position = 8 * start + __builtin_ctzll(bits);
            i32 label = names ? names[position] : (i32)position;
            found.label = MIN(found.label, label);
        }
    }
    found.second = ties > 1 ? found.best : found.second;
    return found;
}

/* `own` is D to the centre `start`. Returns NO_LABEL if the lists cannot settle the row. */
INLINE i32 walk_lists(const cpu_clustering *self, const double *x, i32 start, double own, int d, row_bounds *bounds) {
    enum {
        OCTETS = NEARBY_CENTRES / 8
    };
    double distances[NEARBY_CENTRES];
    for (;;) {
        const centre_list *list = self->lists + start;
        const double *octets = self->list_octets + (i64)start * NEARBY_CENTRES * d;
        double upper = distance_above(own);
        bool is_half_enough = list->reach[OCTETS / 2 - 1] > 2.125 * upper;
        verdict found = is_half_enough ? judge_octets(x, octets, OCTETS / 2, list->centres, d, distances)
                                       : judge_octets(x, octets, OCTETS, list->centres, d, distances);
        double beyond = bound_beyond(list->reach[(is_half_enough ? OCTETS / 2 : OCTETS) - 1], upper);
        double second = distance_below(found.second);
        *bounds = (row_bounds){distance_above(found.best), MIN(second, beyond)};
        if (is_surely_nearer(bounds->upper, beyond)) {
            return found.label;
        }
        if (found.best >= own) {
            return NO_LABEL;
        }
        start = found.label;
        own = found.best;
    }
}

INLINE double measure_centre(const cpu_clustering *self, const double *x, i32 centre, int d) {
    const double *y = self->centres + (i64)centre * d;
    if (d > REFERENCE_SUMS) {
        return measure(wide_row(x), wide_row(y), d);
    }
    double total = 0;
    for (int axis = 0; axis < d; axis++) {
        total = reference_add(total, x[axis], y[axis]);
    }
    return total;
}

/* A short row goes to `few`, which the compiler can keep in registers. */
INLINE const double *load_row(const nmst_array *points, i64 row, int d, double few[REFERENCE_SUMS], double *spare) {
    if (d > REFERENCE_SUMS) {
        array_read(points, row * d, d, spare);
        return spare;
    }
    for (int axis = 0; axis < d; axis++) {
        few[axis] = element_load(array_at(points, row, axis), points->type);
    }
    return few;
}

INLINE i64 assign_directly(const cpu_clustering *self, i64 first, i64 count, int worker, int d) {
    const nmst_array points = self->base.job.points;
    double *spare = worker_row(self, worker);
    u8 doubtful[ASSIGN_ROWS] = {0};
    int listed = list_doubtful(self, first, count, doubtful);
    double own[ASSIGN_ROWS];
    if (self->has_labels) {
        for (int i = 0; i < listed; i++) {
            double few[REFERENCE_SUMS] = {0};
            i64 row = first + doubtful[i];
            own[i] = measure_centre(self, load_row(&points, row, d, few, spare), self->labels[row], d);
        }
        listed = drop_settled(self, first, doubtful, own, listed);
    }
    i64 moved = 0;
    i32 label = 0; /* the previous row's label is a fair first guess for a row with none */
    for (int i = 0; i < listed; i++) {
        double few[REFERENCE_SUMS] = {0};
        i64 row = first + doubtful[i];
        const double *x = load_row(&points, row, d, few, spare);
        label = self->has_labels ? self->labels[row] : label;
        label = self->has_lists ? walk_lists(self, x, label, measure_centre(self, x, label, d), d, self->bounds + row)
                                : NO_LABEL;
        if (label == NO_LABEL) {
            verdict found =
                judge_octets(x, self->octets, divide_up(self->base.job.k, 8), NULL, d, worker_room(self, worker));
            self->bounds[row] = (row_bounds){distance_above(found.best), distance_below(found.second)};
            label = found.label;
        }
        moved += relabel(self, row, label, worker);
    }
    return moved;
}

#endif
