#include "cells/lattice.h"

#include <string.h>

/* Of the cell that the vectors span once each has length 1. Below it, rounding decides whether there is any. */
#define LEAST_VOLUME 0x1p-40
/* A vector is replaced only by one that is clearly shorter, so that reduction ends. */
#define SHORTER 0.99

enum {
    MOST_SWEEPS = 200
};

static double dot(const double *a, const double *b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static double length_of(const double *a) {
    double squared = dot(a, a);
    return squared > 0x1p-900 && squared < INFINITY ? sqrt(squared) : hypot(hypot(a[0], a[1]), a[2]);
}

/* Zeros stay zeros. */
static void make_unit(const double *a, double *unit) {
    double length = length_of(a);
    for (int i = 0; i < 3; i++) {
        unit[i] = length > 0 ? a[i] / length : 0;
    }
}

static void unit_across(const double *a, const double *b, double *unit) {
    double across[3] = {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
    make_unit(across, unit);
}

/* An open axis lies across all the others, whatever vector it was given. It is a coordinate axis where one will do, and
 * in two dimensions axis 2 always is. */
static void find_directions(const lattice *self, double directions[3][3]) {
    bool is_known[3];
    for (int axis = 0; axis < 3; axis++) {
        make_unit(self->basis[axis], directions[axis]);
        is_known[axis] = self->is_periodic[axis];
    }
    for (int axis = 2; axis >= 0; axis--) {
        int next = (axis + 1) % 3;
        int last = (axis + 2) % 3;
        if (!is_known[axis] && is_known[next] && is_known[last]) {
            unit_across(directions[next], directions[last], directions[axis]);
        } else if (!is_known[axis]) {
            const double *known = directions[is_known[next] ? next : last];
            int least = axis;
            for (int i = 0; i < 3; i++) {
                least = fabs(known[i]) < fabs(known[least]) ? i : least;
            }
            double rest[3];
            for (int i = 0; i < 3; i++) {
                rest[i] = (i == least) - known[least] * known[i];
            }
            make_unit(rest, directions[axis]);
        }
        is_known[axis] = true;
    }
}

/* Sets the normals and heights. False for a flat cell. */
static bool measure(lattice *self) {
    double directions[3][3];
    bool has_volume = true;
    find_directions(self, directions);
    for (int axis = 0; axis < 3; axis++) {
        double *normal = self->normals[axis];
        unit_across(directions[(axis + 1) % 3], directions[(axis + 2) % 3], normal);
        double slope = dot(normal, directions[axis]);
        for (int i = 0; i < 3; i++) {
            normal[i] = slope < 0 ? -normal[i] : normal[i];
        }
        self->heights[axis] = dot(normal, self->basis[axis]);
        has_volume &= fabs(slope) >= LEAST_VOLUME;
    }
    return has_volume;
}

/* Takes from a vector whole multiples of the next two, if that shortens it. It is summed afresh from the cell, so that
 * errors do not add up. */
static bool try_shorter(lattice *self, int axis, double of_next, double of_last) {
    double combination[3];
    double vector[3] = {0, 0, 0};
    for (int k = 0; k < 3; k++) {
        combination[k] = self->combination[axis][k] - of_next * self->combination[(axis + 1) % 3][k] -
                         of_last * self->combination[(axis + 2) % 3][k];
        for (int i = 0; i < 3; i++) {
            vector[i] += combination[k] * self->cell[k][i];
        }
    }
    if (!(length_of(vector) < SHORTER * length_of(self->basis[axis]))) {
        return false;
    }
    memcpy(self->combination[axis], combination, sizeof combination);
    memcpy(self->basis[axis], vector, sizeof vector);
    return true;
}

/* Gauss's step against each of the other vectors, then against their sum and their difference. Where none helps, the
 * basis is all but Minkowski-reduced. */
static bool shorten(lattice *self, int axis) {
    static const double steps[4][2] = {{1, 0}, {0, 1}, {1, 1}, {1, -1}};
    bool is_changed = false;
    for (int i = 0; i < 4; i++) {
        int next = (axis + 1) % 3;
        int last = (axis + 2) % 3;
        if ((steps[i][0] != 0 && !self->is_periodic[next]) || (steps[i][1] != 0 && !self->is_periodic[last])) {
            continue;
        }
        double step[3];
        double unit[3];
        for (int k = 0; k < 3; k++) {
            step[k] = steps[i][0] * self->basis[next][k] + steps[i][1] * self->basis[last][k];
        }
        make_unit(step, unit);
        double times = round(dot(self->basis[axis], unit) / length_of(step));
        is_changed |= times != 0 && try_shorter(self, axis, times * steps[i][0], times * steps[i][1]);
    }
    return is_changed;
}

bool lattice_reduce(lattice *self) {
    memcpy(self->basis, self->cell, sizeof self->basis);
    for (int axis = 0; axis < 3; axis++) {
        for (int k = 0; k < 3; k++) {
            self->combination[axis][k] = axis == k;
        }
    }
    bool has_volume = measure(self);
    int sweeps = 0;
    for (bool is_changed = has_volume; is_changed && sweeps < MOST_SWEEPS; sweeps++) {
        is_changed = false;
        for (int axis = 0; axis < 3; axis++) {
            is_changed |= self->is_periodic[axis] && shorten(self, axis);
        }
    }
    return sweeps > 1 ? measure(self) : has_volume;
}

/* The cells that a ball holds, by volume, in the space of the periodic axes. */
static double cells_in_ball(const lattice *self, double radius, int *periodic_count) {
    static const double unit_balls[] = {1, 2, M_PI, 4 * M_PI / 3};
    double directions[3][3];
    double cells = 1;
    find_directions(self, directions);
    *periodic_count = 0;
    for (int axis = 0; axis < 3; axis++) {
        cells *= self->is_periodic[axis] ? fmax(radius, 0) / length_of(self->basis[axis]) : 1;
        *periodic_count += self->is_periodic[axis];
    }
    double cosine = dot(directions[1], directions[2]);
    double volume = dot(self->normals[0], directions[0]) * sqrt(1 - cosine * cosine);
    return unit_balls[*periodic_count] * cells / volume;
}

/* Any ball holds the images whose cells, centred on them, it would hold if it were smaller by a cell's half diagonal.
 * And points that share a ball of half the radius are pairs, which on average is least when they are spread evenly. */
double lattice_fewest_pairs(const lattice *self, int d, double n, double radius) {
    double diagonal = length_of(self->basis[0]) + length_of(self->basis[1]) + length_of(self->basis[2]);
    int periodic_count = 0;
    double images = cells_in_ball(self, fmax(radius - diagonal / 2, radius / 2), &periodic_count);
    return n * ((periodic_count == d ? n : 1) * images - 1);
}

double lattice_usual_neighbors(const lattice *self, int d, double n, double radius) {
    int periodic_count = 0;
    double images = cells_in_ball(self, radius, &periodic_count);
    return periodic_count == d ? n * images : 0;
}
