/* A periodic cell, and the shorter vectors that give the same lattice. */
#ifndef CELLS_LATTICE_H
#define CELLS_LATTICE_H

#include "math/portable.h"

typedef struct {
    bool is_periodic[3];
    double cell[3][3];        /* zeros for an open axis */
    double basis[3][3];       /* reduced; this and the rest are set by lattice_reduce */
    double combination[3][3]; /* whole numbers: basis = combination · cell */
    double normals[3][3];     /* unit vectors, each across the other two axes */
    double heights[3];        /* of the reduced cell, along those; 0 for an open axis */
} lattice;

/* False if the periodic vectors are not independent. */
bool lattice_reduce(lattice *self);

/* A lower bound on the pairs among n points, wherever they lie. */
double lattice_fewest_pairs(const lattice *self, int d, double n, double radius);

/* How many neighbours each has if they are spread evenly. 0 unless every axis is periodic. */
double lattice_usual_neighbors(const lattice *self, int d, double n, double radius);

#endif
