/* The steps of a search, from its options to its answers. */
#ifndef SEARCH_SEARCH_H
#define SEARCH_SEARCH_H

#include "search/plan.h"

/* Checks the options, and makes the request of a search for k neighbours. */
nmst_status search_request_of(const nmst_index *index, const nmst_query_options *options, i64 k,
                              search_request *request);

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

/* All that a public call does once its arguments are checked. `whole` has every query: the index's own points, in a
 * search of themselves. `offsets` are those of the queries' clouds, or NULL. */
nmst_status search_answer(search_plan *plan, nmst_index *index, call *owner, search_batch whole,
                          const nmst_array *offsets);

#endif
