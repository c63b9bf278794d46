/* Searches a batch one cloud at a time, each in its own structure. */
#ifndef SEARCH_EACH_SEARCH_H
#define SEARCH_EACH_SEARCH_H

#include "search/plan.h"

/* `whole` has all the queries. */
nmst_status each_search_run(const search_plan *plan, call *owner, const search_batch *whole);

#endif
