/* Queries that lie far from the points' centre, beside their distances from each other's neighbours. Rounding errors
 * grow with that, so each group of them is filtered about a point of its own. */
#ifndef SEARCH_CPU_BRUTE_FAR_GROUPS_H
#define SEARCH_CPU_BRUTE_FAR_GROUPS_H

#include "search/cpu/brute/filter_span.h"

enum {
    MOST_FAR_GROUPS = 32
};

/* The queries before the first group keep the usual centre. */
typedef struct {
    int count;
    i64 starts[MOST_FAR_GROUPS + 1]; /* the last is the end of the batch */
    i64 centres[MOST_FAR_GROUPS];    /* rows of the points */
} far_groups;

/* Judges by a few of these queries. It works in the first worker's scratch. */
bool far_groups_exist(const cpu_search *opened, const point_set *queries, i64 first, i64 count);

/* Reorders a loaded batch's queries and shared lists, so that each group's lie together. */
far_groups far_groups_gather(filter_batch *work);

#endif
