/* Whether a search goes through a filter, through which, and in what pieces. */
#ifndef SEARCH_CPU_BRUTE_FILTER_PLAN_H
#define SEARCH_CPU_BRUTE_FILTER_PLAN_H

#include "search/cpu/brute/short_copy.h"

enum {
    MOST_LEVELS = 2,
    MOST_SPAN = 1024,
    MOST_GROUP_QUERIES = 2400
};

typedef struct {
    bool is_used;
    int levels;                    /* 0 if the queries are too few to repay packing, and every pair is measured */
    packing packings[MOST_LEVELS]; /* the coarser first */
    i64 span;                      /* the most points that a worker packs at once: whole panels */
    const short_copy *copy;        /* NULL, or the one level, packed already */
    bool is_mutual;                /* the queries are the points, and each product serves both of its rows */
} filter_plan;

nmst_status filter_plan_of(const filter_kernels *kernels, const search *opened, i64 query_count, filter_plan *plan);

/* An estimate of brute force on one thread, by the way that such a plan would take. */
double brute_thread_seconds(const device *cpu, const workload *work);

/* Of METHOD_COPY. Infinite where it cannot pay. */
search_cost filter_copy_cost(const device *cpu, const workload *work);

/* For a mutual search of this many points, whose groups are whole spans. */
i64 filter_mutual_span(const filter_plan *plan, i64 count);

/* How a batch is cut up. A task takes one group of queries through `turns` of the spans. */
typedef struct {
    i64 group_size; /* whole panels */
    i64 spans;
    i64 turns; /* all of them, so that the task has its lists to itself; or 1 */
} filter_tasks;

filter_tasks filter_tasks_of(const filter_plan *plan, const search *opened, i64 query_count, int workers);

#endif
