/* Searching host points that a device cannot hold: each part is built, searched and released in turn. */
#ifndef SEARCH_PARTS_H
#define SEARCH_PARTS_H

#include "search/plan.h"

/* Whether the device should have room for the whole of this structure. */
bool parts_are_needless(const nmst_index *index, structure_kind kind);

/* Gives the plan its structure or, if the device has no room for that, the size of its parts. */
nmst_status parts_prepare(search_plan *plan, nmst_index *index, call *owner);

/* As batches_run, for a plan with parts. */
nmst_status parts_run(const search_plan *plan, call *owner, const search_batch *whole);

#endif
