/* Builds the tree that spares a choice the points that it cannot reach. */
#ifndef FARTHEST_CPU_TREE_H
#define FARTHEST_CPU_TREE_H

#include "farthest/cpu/kernels.h"

/* Of the valid points, with infinite gaps. `first` gets the position of row `start`, else of the lowest row, else
 * NO_INDEX. The tree must be freed whatever the status. */
nmst_status gap_tree_build(gap_tree *self, call *owner, const point_set *points, i64 start, u32 *first);
void gap_tree_free(gap_tree *self);

/* The most memory that building takes, on one thread. */
i64 gap_tree_bytes(record_shape shape, i64 count);

#endif
