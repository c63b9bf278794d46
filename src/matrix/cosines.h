/* Cosine distances, as the squared distances between rows that are scaled to a length of the root of a half. */
#ifndef MATRIX_COSINES_H
#define MATRIX_COSINES_H

#include "matrix/engine.h"

/* The job is wide and squared, and any rows that it must refuse have been refused. */
nmst_status matrix_cosines(device *on, call *owner, const matrix_job *job);

#endif
