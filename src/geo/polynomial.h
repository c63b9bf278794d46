/* The polynomial of one tile of a grid: fitting it, and bounding it. math/fitted.h evaluates it. */
#ifndef GEO_POLYNOMIAL_H
#define GEO_POLYNOMIAL_H

#include "math/box.h"
#include "nearmost.h"

enum {
    NODE_COUNT = FIT_TERMS * FIT_TERMS,
    CHECK_COUNT = (FIT_TERMS - 1) * (FIT_TERMS - 1)
};

typedef struct {
    double row;
    double column;
} grid_point;

/* The tile's Chebyshev nodes, and after them the points between those, where a fit is worst. */
grid_point polynomial_sample(nmst_window tile, int number);

/* From values at terms × terms nodes to the coefficients of powers, in place. */
void polynomial_interpolate(double *values, const double *nodes, int terms);

/* Fills a record from the vectors at the nodes. */
void polynomial_fit(nmst_window tile, i64 side, const unit_vector *nodes, double *record);

/* Holds the polynomial's values over a part of its tile. */
vector_box polynomial_box(const double *record, nmst_window part);

#endif
