/* Searches by radius with a cell list, which beats a tree where there is one radius and the density is even. */
#ifndef SEARCH_BY_CELLS_H
#define SEARCH_BY_CELLS_H

#include "search/plan.h"

/* Answers `whole` if a cell list suits it, and says whether. The index and the queries have been validated. */
nmst_status cells_search(const search_plan *plan, const nmst_index *index, call *owner, device *serving,
                         const search_batch *whole, bool *is_done);

/* What can be told before the queries are read. */
bool cells_may_suit(const search_plan *plan, const nmst_index *index, const search_batch *whole);

#endif
