/* Searching under a mask. If it keeps few rows, they are gathered and searched alone. Needless copies of a row are
 * masked first. */
#ifndef SEARCH_MASKS_H
#define SEARCH_MASKS_H

#include "search/plan.h"

/* As search_index. */
nmst_status masks_search(search_plan *plan, nmst_index *index, call *owner, const search_batch *whole);

#endif
