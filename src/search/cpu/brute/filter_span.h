/* One task's step of a filtered search: a group of queries goes through a span of the points. */
#ifndef SEARCH_CPU_BRUTE_FILTER_SPAN_H
#define SEARCH_CPU_BRUTE_FILTER_SPAN_H

#include "search/cpu/brute/batch.h"
#include "search/cpu/brute/shared_best.h"

/* What the workers share, for one batch. */
typedef struct {
    brute_batch held;
    filter_plan plan;
    word *panels[MOST_LEVELS]; /* of the queries */
    double *scales;            /* these two are the aims of an inner product's queries */
    double *offsets;
    shared_best *shared; /* one for each list */
    i64 count;           /* of the queries */
    bool is_reordered;   /* so that only `held` has the queries in their order here */
} filter_batch;

/* Of one worker's scratch. */
i64 filter_worker_bytes(const filter_plan *plan, int d);

/* Comes before a worker's first span. */
void filter_worker_start(const cpu_search *opened, int worker);

/* The part of a worker's scratch that is free between spans. A plan with levels leaves enough to pack in. */
void *filter_worker_room(const cpu_search *opened, int worker);

/* The queries start at a panel, and are at most MOST_GROUP_QUERIES. With `serves_both`, the points are queries too,
 * and are offered those queries in turn. */
void filter_span(const filter_batch *job, i64 first_point, i64 first_query, i64 end_query, bool serves_both,
                 int worker);

#endif
