/* The geometry of a cell list, and the contract's formula for a pair.
 *
 * Space is cut into bins along three axes, so that a point's neighbours lie within `reach` bins of its own. A periodic
 * axis follows a vector of the reduced lattice, and leaving the cell along it leads to another image. The bins of one
 * line along axis 0 have consecutive slots in a table, so a line's candidates are a few runs of the sorted points.
 * docs/bounds.md shows that rounding loses no pair. */
#ifndef MATH_CELLS_H
#define MATH_CELLS_H

#include "math/portable.h"

/* Along axis 0 a bin may be this many times narrower than the radius. */
#define FINE_BINS 4
/* In a folded table of at least so many slots, no two bins of one image share a slot, if they are at most 2 lines apart
 * each way, and 3 * FINE_BINS bins along them. */
#define LEAST_FOLDED_SLOTS 257
/* A GPU packs the three numbers of an image in so many bits. */
#define IMAGE_BITS 27

/* One cloud's. In two dimensions, axis 2 is open and has one bin. */
typedef struct {
    double cell[3][3];  /* as given, but zeros for an open axis */
    double basis[3][3]; /* the reduced vectors, likewise */
    double dual[3][3];  /* x · dual[k] counts cells along a periodic axis, and bins along an open one */
    double origin[3];   /* this and the next make the coordinates of a GPU's first test */
    double scale;
    i64 first_slot;
    u32 slots;
    u32 is_folded;         /* if not, each bin has a slot of its own */
    i32 bins[3];           /* in the cell; 0 on an open axis */
    i32 reach[3];          /* in bins */
    u32 combination[3][3]; /* basis = combination · cell, modulo 2^32 */
    u32 image_bits[3];
    float rough_basis[3][3];
    float rough_radius;
    float rough_slack;
    u32 may_repeat; /* two images of one point may be in reach */
} cell_frame;

typedef struct {
    i32 along[3];
} cell_shift;

/* Where a point lies. */
typedef struct {
    i64 bin[3];
    cell_shift cells; /* that it is from the cell at the origin, along the reduced vectors */
} cell_place;

/* The bins of one line that are still to be visited. */
typedef struct {
    i32 next;
    i32 end;
    u32 first_slot;
    cell_shift image; /* along the reduced vectors */
} cell_line;

/* Slots [first, end) of a cloud's table. */
typedef struct {
    u32 first;
    u32 end;
} slot_run;

INLINE bool shift_is_zero(cell_shift shift) {
    return (shift.along[0] | shift.along[1] | shift.along[2]) == 0;
}

INLINE bool shift_precedes(cell_shift a, cell_shift b) {
    if (a.along[0] != b.along[0]) {
        return a.along[0] < b.along[0];
    }
    return a.along[1] != b.along[1] ? a.along[1] < b.along[1] : a.along[2] < b.along[2];
}

/* a + sign · b. Only a pair's own shift need fit 32 bits, so the steps towards it may wrap round. */
INLINE cell_shift shift_add(cell_shift a, i32 sign, cell_shift b) {
    for (int axis = 0; axis < 3; axis++) {
        a.along[axis] = (i32)((u32)a.along[axis] + (u32)sign * (u32)b.along[axis]);
    }
    return a;
}

/* From the reduced vectors to the given ones. */
INLINE cell_shift shift_as_given(GLOBAL const cell_frame *frame, cell_shift reduced) {
    cell_shift given;
    for (int axis = 0; axis < 3; axis++) {
        given.along[axis] = (i32)((u32)reduced.along[0] * frame->combination[0][axis] +
                                  (u32)reduced.along[1] * frame->combination[1][axis] +
                                  (u32)reduced.along[2] * frame->combination[2][axis]);
    }
    return given;
}

/* One coordinate of (p·a + q·b) + r·c. */
INLINE double shift_offset(GLOBAL const cell_frame *frame, cell_shift shift, int axis) {
    return (shift.along[0] * frame->cell[0][axis] + shift.along[1] * frame->cell[1][axis]) +
           shift.along[2] * frame->cell[2][axis];
}

/* The contract's D. A shift of zeros adds only zeros. */
INLINE double pair_distance(GLOBAL const cell_frame *frame, const double *first, const double *second,
                            cell_shift shift) {
    double v[3] = {second[0] - first[0], second[1] - first[1], second[2] - first[2]};
    if (!shift_is_zero(shift)) {
        for (int axis = 0; axis < 3; axis++) {
            v[axis] += shift_offset(frame, shift, axis);
        }
    }
    return (v[0] * v[0] + v[1] * v[1]) + v[2] * v[2];
}

/* Far out, where float64 no longer resolves a bin, each is 4,096 consecutive numbers. */
INLINE i64 open_bin(double bins) {
    const double far = 0x1p40;
    if (fabs(bins) < far) {
        return (i64)floor(bins);
    }
    i64 beyond = (i64)far + (i64)((bits_of_double(fabs(bins)) - bits_of_double(far)) >> 12);
    return bins > 0 ? beyond : -beyond - 1;
}

INLINE cell_place cell_locate(GLOBAL const cell_frame *frame, const double *x) {
    cell_place place;
    for (int axis = 0; axis < 3; axis++) {
        double along = x[0] * frame->dual[axis][0] + x[1] * frame->dual[axis][1] + x[2] * frame->dual[axis][2];
        i32 bins = frame->bins[axis];
        if (bins) {
            double cells = floor(along);
            i32 bin = (i32)((along - cells) * bins);
            place.cells.along[axis] = (i32)cells;
            place.bin[axis] = MIN(bin, bins - 1);
        } else {
            place.cells.along[axis] = 0;
            place.bin[axis] = open_bin(along);
        }
    }
    if (frame->is_folded && !frame->bins[0]) {
        place.bin[0] %= (i64)frame->slots;
        place.bin[0] += place.bin[0] < 0 ? frame->slots : 0;
    }
    return place;
}

/* Brings a bin back into the cell, and says from which image. */
INLINE i64 bin_wrap(i64 bin, i32 bins, i32 *image) {
    *image = 0;
    if (bins == 0 || (u64)bin < (u64)bins) {
        return bin;
    }
    *image = bin < 0 ? -1 - (-1 - (i32)bin) / bins : (i32)bin / bins;
    return (i32)bin - *image * bins;
}

/* A folded table spreads the lines by the R2 sequence, whose neighbouring terms lie far apart. */
INLINE u32 line_slot(GLOBAL const cell_frame *frame, i64 y, i64 z) {
    if (!frame->is_folded) {
        return ((u32)z * (u32)MAX(frame->bins[1], 1) + (u32)y) * (u32)MAX(frame->bins[0], 1);
    }
    u64 turn = (u64)y * 0xC13FA9A902A6328FUL + (u64)z * 0x91E10DA5C79E7B1DUL;
    return (u32)((turn >> 32) * frame->slots >> 32);
}

INLINE u32 slot_in_line(GLOBAL const cell_frame *frame, u32 first_slot, i32 x) {
    return frame->is_folded ? (first_slot + (u32)x + frame->slots) % frame->slots : first_slot + (u32)x;
}

INLINE i64 cell_slot(GLOBAL const cell_frame *frame, cell_place place) {
    return frame->first_slot + slot_in_line(frame, line_slot(frame, place.bin[1], place.bin[2]), (i32)place.bin[0]);
}

/* How many lines a point visits. */
INLINE u32 cell_lines(GLOBAL const cell_frame *frame) {
    return (u32)(2 * frame->reach[1] + 1) * (u32)(2 * frame->reach[2] + 1);
}

/* One of those, by its number. */
INLINE cell_line line_numbered(GLOBAL const cell_frame *frame, cell_place place, u32 number) {
    u32 side = 2 * (u32)frame->reach[1] + 1;
    u32 layer = side == 3 ? number / 3 : number / side;
    i32 y = (i32)(number - layer * side) - frame->reach[1];
    i32 z = (i32)layer - frame->reach[2];
    cell_line line = {(i32)place.bin[0] - frame->reach[0], (i32)place.bin[0] + frame->reach[0] + 1, 0, {{0, 0, 0}}};
    i64 own_y = bin_wrap(place.bin[1] + y, frame->bins[1], line.image.along + 1);
    i64 own_z = bin_wrap(place.bin[2] + z, frame->bins[2], line.image.along + 2);
    line.first_slot = line_slot(frame, own_y, own_z);
    return line;
}

/* Takes bins up to the end of the line, the cell or the table, and leaves their image in the line. */
INLINE slot_run line_take(GLOBAL const cell_frame *frame, cell_line *line) {
    i32 x = (i32)bin_wrap(line->next, frame->bins[0], line->image.along);
    u32 first = slot_in_line(frame, line->first_slot, x);
    u32 count = MIN((u32)(line->end - line->next), frame->slots - first);
    count = frame->bins[0] ? MIN(count, (u32)(frame->bins[0] - x)) : count;
    line->next += (i32)count;
    slot_run run = {first, first + count};
    return run;
}

#endif
