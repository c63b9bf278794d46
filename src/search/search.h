/* The steps of a search, from its options to its answers. */
#ifndef SEARCH_SEARCH_H
#define SEARCH_SEARCH_H

#include "search/plan.h"

/* Checks the options, and makes the request of a search for k neighbours. */
nmst_status search_request_of(const nmst_index *index, const nmst_query_options *options, i64 k,
                              search_request *request);

/* Chooses for these queries, builds if need be, and settles the call's memory limit. `serving` is as for
 * choose_search. */
nmst_status search_prepare(search_plan *plan, nmst_index *index, call *owner, device *serving,
                           const point_set *queries);

/* Answers `whole`, in batches. */
nmst_status search_run(const search_plan *plan, call *owner, const search_batch *whole);

/* All that a public call does once its arguments are checked. `whole` has every query: the index's own points, in a
 * search of themselves. */
nmst_status search_answer(search_plan *plan, nmst_index *index, call *owner, const search_batch *whole);

#endif
