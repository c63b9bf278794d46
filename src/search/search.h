/* A search that has been checked and given its device, method and structure, and can be run on any queries. */
#ifndef SEARCH_SEARCH_H
#define SEARCH_SEARCH_H

#include "search/choose.h"

/* Starts as zeros. */
typedef struct {
    search_request request;
    const nmst_array *radii; /* NULL, or one for each query */
    int radius_form;
    i64 usual_neighbors; /* of a search by radius, as far as is known */
    bool wraps_queries;
    choice chosen;
    device *preferred; /* the chosen device, if any other would have done */
    const structure *built;
    i64 part_points; /* if not 0, there is no such structure: see parts.h */
} search_plan;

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
