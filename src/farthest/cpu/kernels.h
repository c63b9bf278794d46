/* The kernels that each instruction set supplies. A point's gap is its least D to the chosen points. */
#ifndef FARTHEST_CPU_KERNELS_H
#define FARTHEST_CPU_KERNELS_H

#include "cpu/isa.h"
#include "search/cpu/tree/order.h"

#define NO_GAP (-1.0) /* of a point that is chosen, invalid or absent */

enum {
    FAN = 8,
    FAN_BITS = 3,
    MOST_LEVELS = 10,
    MOST_TREE_DIMENSIONS = 16
};

typedef struct {
    double gap;
    u32 position;
} candidate;

/* Sorted points in leaves of LEAF_SIZE, under a complete tree. Each node has FAN slots for its children. Level 0 holds
 * the leaves' slots, and the children of a level's slot i are slots [i × FAN, (i + 1) × FAN) of the level below. */
typedef struct {
    record_shape shape;
    u8 *leaves; /* each with a line of LEAF_SIZE values for each axis */
    double *gaps;
    u32 *rows;
    int levels;
    i64 first_slots[MOST_LEVELS];
    double *boxes;       /* of each node's slots, as cpu/simd/distance.h reads them */
    double *slot_gaps;   /* the greatest under each slot */
    u32 *slot_positions; /* of the lowest row that has it */
} gap_tree;

INLINE i64 leaf_element(int d, i64 position, int axis) {
    return (position / LEAF_SIZE * d + axis) * LEAF_SIZE + position % LEAF_SIZE;
}

typedef struct {
    /* Both lower the gaps for a new choice, and return the next. */
    candidate (*choose_in_tree)(const gap_tree *tree, u32 position);
    /* Of rows [first, end), whose positions are their numbers. `spare` has room for two rows. */
    candidate (*choose_in_rows)(const nmst_array *rows, i64 chosen, i64 first, i64 end, double *gaps, double *spare);
} farthest_kernels;

ISA_DECLARE(farthest_kernels, farthest);

#endif
