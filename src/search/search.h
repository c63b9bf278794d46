/* The steps of a search, from its options to its answers. */
#ifndef SEARCH_SEARCH_H
#define SEARCH_SEARCH_H

#include "search/plan.h"

/* Checks the options, and starts the plan of a search for k neighbours. */
nmst_status search_plan_start(const nmst_index *index, const nmst_query_options *options, i64 k, search_plan *plan);

/* Runs a plan that has its device and structure, as often as the planner asks. */
typedef struct {
    const char *name;
    nmst_status (*run)(void *context, const search_plan *plan);
    void *context;
} search_use;

/* Plans a search for these queries, builds what it needs, and uses it. `serving` is NULL if the device is open. */
nmst_status search_plan_and_use(search_plan *plan, nmst_index *index, call *owner, device *serving,
                                const point_set *queries, search_use use);

/* Answers `whole`, in batches. */
nmst_status search_run(const search_plan *plan, call *owner, const search_batch *whole);

/* Finds the device that the queries and the outputs call for, if any. */
nmst_status search_reach(device **serving, const search_request *request, const search_batch *whole);

/* Checks the queries, and answers `whole` from an index that is not a changed one. */
nmst_status search_index(search_plan *plan, nmst_index *index, call *owner, const search_batch *whole);

/* The same search, of another index with some of the points. `plan` has not been run. */
search_plan search_plan_for(const search_plan *plan, const nmst_index *part, const nmst_array *mask);

#endif
