/* Divides many queries into slabs of space, which can then be sorted one at a time. That takes a quarter of the memory
 * of sorting them all, and unlike a batch of consecutive rows, a slab keeps each query's near ones with it. */
#ifndef SEARCH_CPU_TREE_SLABS_H
#define SEARCH_CPU_TREE_SLABS_H

#include "base/points.h"

#define SLAB_COUNT 8

/* Lists the numbers of the host rows, slab after slab. Ties may make the slabs uneven. */
nmst_status slabs_list(call *owner, int workers, const nmst_array *rows, u32 *list, i64 ends[SLAB_COUNT]);

#endif
