/* Adding and removing rows. No index ever changes: a changed one is a new list of segments, most of which it shares.
 *
 * Added rows become a segment, and the last segments are merged while they are of like size. So a row is copied a
 * logarithmic number of times, and the large segments keep their structures. */
#ifndef SEARCH_CHANGES_H
#define SEARCH_CHANGES_H

#include "search/index.h"

/* A changed index as one segment, which is made on first use and lasts as long as `index`. */
nmst_status changes_merged(nmst_index *index, call *owner, const segment **whole);

#endif
