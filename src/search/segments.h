/* Searching a changed index: see changes.h. */
#ifndef SEARCH_SEGMENTS_H
#define SEARCH_SEGMENTS_H

#include "search/plan.h"

/* As search_index. */
nmst_status segments_search(search_plan *plan, nmst_index *index, call *owner, const search_batch *whole);

#endif
