/* Greedy k-means++, stated so that every device chooses the same rows.
 *
 * nearest[i] is the least reference distance from row i to the rows chosen so far, and row i's term is the float64
 * product weights[i] × nearest[i]. A tile is SEEDING_TILE consecutive rows, and the last may be short. A tile's sum
 * adds its terms to 0 in order, and a potential adds the tiles' sums to 0 in order.
 *
 * chosen[0] is given. Then, for each round r from 1 to k − 1:
 * 1. Trial t is the row seeding_draw(..., draws[(r − 1) × trials + t], chosen[0]), for each t below `trials`.
 * 2. A trial's potential is the one that would hold if it were chosen.
 * 3. chosen[r] is the trial of least potential, and the lowest t of those that tie.
 *
 * So once the potential is 0, every later round chooses chosen[0] again. */
#ifndef MATH_SEEDING_H
#define MATH_SEEDING_H

#include "math/portable.h"

#define SEEDING_TILE 256
#define MOST_TRIALS 16

INLINE double seeding_potential(GLOBAL const double *tile_sums, i64 tiles) {
    double total = 0;
    for (i64 tile = 0; tile < tiles; tile++) {
        total += tile_sums[tile];
    }
    return total;
}

/* draw × potential, kept strictly below the potential, which is not 0. The draw is in [0, 1). */
INLINE double seeding_target(double potential, double draw) {
    double target = draw * potential;
    return target < potential ? target : double_of_bits(bits_of_double(potential) - 1);
}

/* D² sampling, in two levels. Finds the first tile at whose end the running potential exceeds the target; and in it,
 * the first row at which the potential before the tile, plus the tile's own running sum, exceeds it. Both exist, and
 * the row's term is not 0. */
INLINE i64 seeding_draw(GLOBAL const double *tile_sums, GLOBAL const double *weights, GLOBAL const double *nearest,
                        i64 rows, double draw, i64 if_zero) {
    double potential = seeding_potential(tile_sums, divide_up(rows, SEEDING_TILE));
    if (potential == 0) {
        return if_zero;
    }
    double target = seeding_target(potential, draw);
    double before = 0;
    i64 tile = 0;
    while (before + tile_sums[tile] <= target) {
        before += tile_sums[tile++];
    }
    i64 row = tile * SEEDING_TILE;
    double within = weights[row] * nearest[row];
    while (before + within <= target) {
        row++;
        within += weights[row] * nearest[row];
    }
    return row;
}

#endif
