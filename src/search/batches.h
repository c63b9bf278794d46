/* Takes queries through a built structure, a batch at a time. */
#ifndef SEARCH_BATCHES_H
#define SEARCH_BATCHES_H

#include "search/plan.h"

nmst_status batches_run(const search_plan *plan, call *owner, const search_batch *whole);

#endif
