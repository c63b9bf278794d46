/* Searching points that come in several parts, for batches of queries whose answers a merger has room for. */
#ifndef SEARCH_MERGING_H
#define SEARCH_MERGING_H

#include "search/merger.h"
#include "search/plan.h"

/* How one part is searched. The plan's form is the exact one. */
typedef struct {
    const search_plan *plan;
    nmst_status (*run)(void *context, search_plan *plan, call *owner, const search_batch *some);
    void *context;
} part_search;

/* Adds one part's answers for the merger's queries from `row` on. `some` names those queries, and has no outputs. */
nmst_status merging_search(const part_search *part, call *owner, merger *best, search_batch some, i64 row,
                           i64 first_point);

/* Takes the merger's queries, which start at `first`, through every part. */
typedef nmst_status every_part(void *context, merger *best, i64 first);

nmst_status merging_run(call *owner, const search_request *request, const search_batch *whole, every_part *search_all,
                        void *context);

#endif
