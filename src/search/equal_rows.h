/* Many equal rows defeat a filter. Ties go to the lowest index, so all but the first k of them can be masked. */
#ifndef SEARCH_EQUAL_ROWS_H
#define SEARCH_EQUAL_ROWS_H

#include "search/plan.h"

/* Sets *mask to a flag for each point, with those of the request's own mask among them; or to NULL, if the search is
 * too small to look or a glance shows no equal rows. The caller frees it whatever the status. */
nmst_status equal_rows_mask(const search_request *request, const nmst_index *index, call *owner, i64 query_count,
                            u8 **mask);

#endif
