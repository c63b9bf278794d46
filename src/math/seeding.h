/* The arithmetic of greedy k-means++, stated so that every device chooses the same rows. kmeans/seeding.c has the
 * rounds.
 *
 * A row's gap is its least reference distance to the rows chosen so far, and its term is the float64 product of its
 * weight and its gap. A tile is SEEDING_TILE consecutive rows, and the last may be short. A tile's sum adds its terms
 * as the reference distance adds those of its axes. The potential adds the tiles' sums in order. */
#ifndef MATH_SEEDING_H
#define MATH_SEEDING_H

#include "math/portable.h"

#define SEEDING_TILE 256
#define MOST_TRIALS 1024
#define MOST_LISTED 255 /* of those, the best, among which a round chooses */
#define GAIN_BITS 50    /* scaled, the potential is below twice 2 to this power */
#define GAIN_ROUNDER 0x1p52

/* A point along the running sum of the terms: its tile, and what is left of it after the tiles before. */
typedef struct {
    double rest;
    i64 tile;
} seeding_draw;

typedef struct {
    i64 gain;
    i64 row;
} seeding_trial;

/* A search of one tile for the first row at which the running sum exceeds the draw's rest; or, if rounding leaves none,
 * for the last whose term is not 0. It starts as zeros, and takes the terms in order. */
typedef struct {
    double sum;
    int found; /* within the tile */
} seeding_search;

INLINE void seeding_pass_over(seeding_search *search, seeding_draw draw, int position, double term) {
    search->found = term > 0 && search->sum <= draw.rest ? position : search->found;
    search->sum += term;
}

/* How much a trial at this distance would lower a row's term. It is scaled twice, since one factor could overflow, and
 * rounded to a whole number, so that gains add up exactly in any order. */
INLINE double seeding_gain(double weight, double gap, double distance, double scale) {
    return (weight * (gap - MIN(distance, gap)) * scale * scale + GAIN_ROUNDER) - GAIN_ROUNDER;
}

#endif
