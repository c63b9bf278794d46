/* All that a public search does once its arguments are checked. */
#ifndef SEARCH_ANSWER_H
#define SEARCH_ANSWER_H

#include "search/search.h"

/* `whole` has every query: the index's own points, in a search of themselves. `offsets` are those of the queries'
 * clouds, or NULL. */
nmst_status search_answer(search_plan *plan, nmst_index *index, call *owner, const search_batch *whole,
                          const nmst_array *offsets);

#endif
