/* A model of a search's time. Its rates were fitted to timings like those of bench/auto.py, on an H100 and a Xeon. */
#ifndef SEARCH_COST_H
#define SEARCH_COST_H

#include "search/engine.h"

typedef struct {
    double n;
    double m;
    double d;
    double k;
    double filled; /* the dimensions that the points really fill */
    bool may_filter;
} workload;

/* In seconds. */
typedef struct {
    double setup; /* of the structure */
    double call;
    double query; /* one more, in a long call */
} search_cost;

/* On `serving`, or on a typical GPU if that is NULL. Moving arrays is not counted. */
search_cost cost_of_search(const workload *work, nmst_method method, const device *serving, int threads);

#endif
