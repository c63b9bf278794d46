/* Morton codes (Z order) that are fitted to a box: each bit of the key halves whichever axis is then the widest.
 * Sorting by key is therefore the same as splitting a k-d tree at midpoints, in any number of dimensions. Keys decide
 * only the shape of a tree, never an answer. */
#ifndef MATH_CURVE_H
#define MATH_CURVE_H

#include "math/portable.h"

/* Differences below this square to zero, so splitting them gains nothing. */
#define CURVE_NARROWEST 1e-200

/* The sort records a split depth before each position, which grows with the number of leading bits that the two
 * adjacent keys share. A node splits where its depth is least. Depth 0 is the start, and DEPTH_TIED lies between rows
 * that no key has told apart. */
#define DEPTH_TIED 0xFFFF
#define DEPTH_BY_POSITION 0xFF00

typedef struct {
    double low;
    double width;     /* of the box before curve_fit, and of one cell after it */
    double scale;     /* cells per unit */
    double last_cell; /* the number of cells, less one */
    u64 key_bits;     /* the bits of the key that this axis fills */
} curve_axis;

/* Divides `bits` bits among axes whose `low` and `width` are set. False if the box is a single point. */
INLINE bool curve_fit(GLOBAL curve_axis *axes, int d, int bits) {
    for (int axis = 0; axis < d; axis++) {
        axes[axis].key_bits = 0;
        axes[axis].last_cell = 0;
        axes[axis].scale = 0;
    }
    for (int bit = bits - 1; bit >= 0; bit--) {
        GLOBAL curve_axis *widest = axes;
        for (int axis = 1; axis < d; axis++) {
            widest = axes[axis].width > widest->width ? axes + axis : widest;
        }
        if (!(widest->width > CURVE_NARROWEST)) {
            return bit < bits - 1;
        }
        widest->key_bits |= 1U << bit;
        widest->last_cell = 2 * widest->last_cell + 1;
        widest->width *= 0.5;
        widest->scale = 1 / widest->width;
    }
    return true;
}

INLINE u32 curve_cell(GLOBAL const curve_axis *axis, double x) {
    double cell = (x - axis->low) * axis->scale;
    cell = MAX(cell, 0.0);
    return (u32)MIN(cell, axis->last_cell);
}

/* The split depth between two different keys of one round. Each round sorts again what the one before left tied. */
INLINE u16 curve_depth(int round_number, u32 key, u32 next_key) {
    return (u16)(1 + 32 * round_number + leading_zeros(key ^ next_key));
}

/* Rows with equal keys are split by the bits of their positions, which keeps duplicates balanced and in index order. */
INLINE u32 curve_final_depth(u32 depth, u32 position) {
    return depth != DEPTH_TIED ? depth : DEPTH_BY_POSITION + (u32)leading_zeros(position ^ (position - 1));
}

#endif
