/* The contract in plain loops, over any views. */
#ifndef TESTS_FUZZ_ORACLE_H
#define TESTS_FUZZ_ORACLE_H

#include "draw.h"

typedef struct {
    double squared;
    i64 index;
} ranked;

typedef struct {
    nmst_array points;        /* unit vectors, for places */
    nmst_array queries;       /* likewise */
    const nmst_array *period; /* or NULL */
    const nmst_array *mask;   /* or NULL */
    const bool *removed;      /* or NULL */
    i64 metric;
    bool is_self;
    bool is_squared;
    bool are_places;
    const i64 *point_starts; /* NULL, or those of a batch's clouds */
    const i64 *query_starts;
    const nmst_array *query_offsets;
    bool counts_within_clouds;
    const nmst_index_options *once; /* NULL, or these search by nmst_knn */
} question;

/* D, by the question's metric. NaN if either row is invalid. */
double oracle_distance(const question *asked, i64 query, i64 point);

/* Lists the query's neighbours within the radius, in order, and returns their number. The list lasts until the next. */
i64 oracle_neighbors(const question *asked, i64 query, double radius, const ranked **list);

/* The distance as it is reported, before any rounding to float32. */
double oracle_reported(const question *asked, double squared);

bool is_close(double found, double expected, double relative, double absolute);

#endif
