/* The k nearest in a tree by selection: in one kernel for a small k, few.cl, and else in two, tally.cl and gather.cl.
 */
#ifndef SEARCH_GPU_TREE_SELECTION_H
#define SEARCH_GPU_TREE_SELECTION_H

#include "search/gpu/search.h"

enum {
    MOST_HELD_QUADS = 3,
    SPARE_LOCAL_BYTES = 1 << 10, /* for a driver's own use */
    NAME_BYTES = 48
};

/* As a kernel's WALK_PARAMETERS. */
#define WALK_BUFFERS(search, built, flight)                                                                            \
    (built)->points.buffer, (built)->boxes.buffer, (search)->lowest, (search)->mask, (search)->periods,                \
        (flight)->order.records, (flight)->order.ordered, (flight)->order.clouds, (built)->roots.buffer

/* The temporaries of one query. 0 if this search does not select. */
i64 gpu_selection_row_bytes(const gpu_search *self);

/* Lists the records of the queries that it cannot answer in the flight's failures. */
void gpu_selection_launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight);

#endif
