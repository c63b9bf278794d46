/* Reads the cell of each cloud, and fits its frame. */
#ifndef PAIRS_CLOUDS_H
#define PAIRS_CLOUDS_H

#include "cells/engine.h"

/* What is known of the pairs before they are counted. */
typedef struct {
    double fewest;
    double usual; /* if the points are spread evenly; a guess, where an axis is open */
} pair_forecast;

/* Sets the job's frames, which its owner frees whatever the status. No coordinate is beyond ±`largest`. */
nmst_status pairs_fit_frames(cell_job *job, call *owner, const nmst_pairs_options *options, double largest,
                             pair_forecast *forecast);

#endif
