/* The margins here are derived under "The cell list" in docs/bounds.md. */
#include "cells/frame.h"

#include "base/points.h"

#define ROUNDING 0x1p-46
#define WIDENING (1 + 0x1p-8)
#define LEAST_SLACK 0x1p-500 /* covers squares that underflow */
#define WIDEST 1e151         /* no two valid points are so far apart */
#define MOST_SHIFT 0x1p31

enum {
    MOST_BINS = 1 << 29,
    MOST_SLOTS = (1 << 30) - 1,
    MOST_UNBINNED_POINTS = 64
};

/* Bounds on the shifts along the given vectors, of a pair or of one point, that come of moving so far. */
static void bound_shifts(const lattice *reduced, double distance, double *most) {
    most[0] = most[1] = most[2] = 0;
    for (int axis = 0; axis < 3; axis++) {
        for (int k = 0; reduced->is_periodic[axis] && k < 3; k++) {
            most[k] += fabs(reduced->combination[axis][k]) * (distance / reduced->heights[axis] + 3);
        }
    }
}

/* More than rounding can change a pair's length by, in the contract's formula and in placing its points. */
static double slack_of(const lattice *reduced, double span) {
    double shifts[3];
    double sum = 0;
    bound_shifts(reduced, span, shifts);
    for (int k = 0; k < 3; k++) {
        const double *vector = reduced->cell[k];
        sum += reduced->is_periodic[k] ? span + shifts[k] * (fabs(vector[0]) + fabs(vector[1]) + fabs(vector[2])) : 0;
    }
    return ROUNDING * sum + LEAST_SLACK;
}

static frame_verdict check_images(cell_frame *frame, const lattice *reduced, i64 count, double width, double span) {
    double images = 1;
    u32 bits = 0;
    for (int axis = 0; axis < 3; axis++) {
        double most = reduced->is_periodic[axis] ? floor(width / reduced->heights[axis]) + 1 : 0;
        frame->image_bits[axis] = most > 0 ? (u32)bit_length((u32)fmin(most, MOST_BINS)) + 1 : 0;
        frame->may_repeat |= reduced->is_periodic[axis] && 2 * width >= reduced->heights[axis];
        bits += frame->image_bits[axis];
        images *= most > 1 ? 2 * most + 1 : 1;
    }
    double shifts[3];
    bound_shifts(reduced, span, shifts);
    bool is_far = !(fmax(fmax(shifts[0], shifts[1]), shifts[2]) < MOST_SHIFT);
    bool is_crowded = bits > IMAGE_BITS || images * (double)count > MOST_POINTS;
    /* The slack of far points widens the bins too. */
    return is_far && (!is_crowded || span > 2 * width) ? FRAME_TOO_FAR
           : is_crowded                                ? FRAME_TOO_MANY_IMAGES
                                                       : FRAME_FITS;
}

/* Returns the number of bins, which is infinite if an open axis has more than one. With a `fineness` of 0, there is one
 * in all. */
static double cut(cell_frame *frame, const lattice *reduced, int d, double width, int fineness) {
    double total = 1;
    for (int axis = 0; axis < 3; axis++) {
        int parts = axis == 0 ? fineness : fineness > 0 && axis < d;
        double height = reduced->heights[axis];
        bool is_periodic = reduced->is_periodic[axis];
        double bins = is_periodic ? fmin(fmax(floor(parts * height / width), 1), MOST_BINS) : 0;
        frame->bins[axis] = (i32)bins;
        frame->reach[axis] = !is_periodic ? parts
                             : bins > 1   ? MIN(parts, (i32)(width * bins / height) + 1)
                                          : (i32)(width / height) + 1;
        for (int i = 0; i < 3; i++) {
            frame->dual[axis][i] = reduced->normals[axis][i] * (is_periodic ? 1 / height : parts / width);
        }
        total *= is_periodic ? bins : parts ? INFINITY : 1;
    }
    return total;
}

/* A table has about two slots for each point. Bins that are too many for it are folded into it. */
static void choose_table(cell_frame *frame, const lattice *reduced, frame_subject cloud, double width) {
    i64 slots = MIN(2 * cloud.count + 1, MOST_SLOTS);
    int least_fineness = cloud.count > MOST_UNBINNED_POINTS ? 1 : 0;
    for (int fineness = FINE_BINS; fineness >= least_fineness; fineness = fineness > 1 ? fineness / 2 : fineness - 1) {
        double bins = cut(frame, reduced, cloud.d, width, fineness);
        if (bins <= (double)slots) {
            frame->slots = (u32)bins;
            return;
        }
    }
    cut(frame, reduced, cloud.d, width, FINE_BINS);
    frame->slots = (u32)MAX(slots, LEAST_FOLDED_SLOTS);
    frame->is_folded = true;
}

frame_verdict cell_frame_fit(cell_frame *frame, const lattice *reduced, frame_subject cloud) {
    bool has_period = reduced->is_periodic[0] || reduced->is_periodic[1] || reduced->is_periodic[2];
    double radius = has_period ? sqrt(cloud.limit) : fmin(sqrt(cloud.limit), WIDEST);
    double span = 2 * sqrt(3) * cloud.largest + radius;
    double slack = slack_of(reduced, span);
    double width = radius * WIDENING + slack;
    *frame = (cell_frame){
        .scale = 1 / width, .rough_radius = (float)(radius / width), .rough_slack = (float)(slack / width)};
    frame_verdict verdict = check_images(frame, reduced, cloud.count, width, span + slack);
    if (verdict != FRAME_FITS) {
        return verdict;
    }
    for (int axis = 0; axis < 3; axis++) {
        for (int i = 0; i < 3; i++) {
            frame->cell[axis][i] = reduced->cell[axis][i];
            frame->basis[axis][i] = reduced->basis[axis][i];
            frame->combination[axis][i] = (u32)(i32)reduced->combination[axis][i];
            frame->rough_basis[axis][i] = (float)(reduced->basis[axis][i] / width);
        }
    }
    choose_table(frame, reduced, cloud, width);
    return FRAME_FITS;
}
