/* Where to centre a set of rows, and how to scale it, before a product. Both come from medians of a few rows, so that
 * outliers move neither. They affect only speed. */
#ifndef BASE_FRAME_H
#define BASE_FRAME_H

#include "base/array.h"
#include "math/metric.h"

#define FRAME_ROWS 27

/* A view of at most FRAME_ROWS evenly spaced rows. */
nmst_array frame_sample(const nmst_array *rows);

/* Writes a centre for each column of a host sample: one of its valid values, or 0. Returns the power of two that
 * brings a typical row's largest centred value between 1/2 and 1. The cosine's rows count as unit rows. An inner
 * product is decided by its long rows, so there the longest is the typical one. */
double frame_fit(const nmst_array *sample, metric_kind metric, double *centre);

#endif
