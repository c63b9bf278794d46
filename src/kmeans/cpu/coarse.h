/* An error bound for int8 products that suits k-means: see "The nearest centre, in int8" in docs/bounds.md. The
 * search's bound grows with the distance, which is often far more than a centre's norm. This one grows with the product
 * of the two norms instead.
 *
 * Its terms keep the promise of math/filter.h, with a balance of 0. */
#ifndef KMEANS_CPU_COARSE_H
#define KMEANS_CPU_COARSE_H

#include "math/filter.h"

/* With so small a balance, the residual dominates the term that packing writes, and can be recovered from it. */
#define TELLING_BALANCE 0x1p-30

/* Bounds on squared norms, after centring and scaling. */
typedef struct {
    float least;    /* lower, for the row */
    float most;     /* upper, for the row and its rounded copy */
    float residual; /* upper, for their difference, widened by the product's own error */
} row_norms;

/* α and β of the bound. Any positive values are right. The best are residual / norm, with the other side's norm. */
typedef struct {
    double for_rows;
    double for_centres;
} coarse_balances;

/* `squared` is the reference distance from the frame's centre. The term is at most n̂/2 − e²/TELLING_BALANCE, and
 * n̂ ≤ 2n + 2e². The margins cover float32, on the row's way in and on the way out. */
INLINE row_norms norms_of(filter_bound bound, double squared, float term) {
    double doubt = (squared * 2 * REFERENCE_ERROR + REFERENCE_UNDERFLOW) * bound.scale * bound.scale;
    double norm = squared * bound.scale * bound.scale;
    if (!(term > -LARGEST_FLOAT && norm + doubt < 0x1p100)) {
        return (row_norms){0, INFINITY, INFINITY};
    }
    double length = sqrt(norm + doubt);
    double dropped = sqrt(fmax(norm + doubt - term, 0) * TELLING_BALANCE) * (1 + 0x1p-10) + 0x1p-20 * length + 0x1p-50;
    double most = (length + dropped) * (1 + 0x1p-20);
    double residual = dropped + bound.product_error * most;
    return (row_norms){float_below(norm - doubt), (float)(most * most), (float)(residual * residual)};
}

/* `own` is the balance for this side's residual, and `other` for the other side's. */
INLINE float coarse_term(row_norms norms, double own, double other) {
    return float_below((norms.least - (norms.residual / own + norms.most * other) * (1 + 0x1p-20)) / 2);
}

#endif
