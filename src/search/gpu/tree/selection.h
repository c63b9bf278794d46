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

/* As a kernel's RECORD_PARAMETERS and WALK_PARAMETERS. */
#define RECORD_BUFFERS(search, built, flight)                                                                          \
    ((built)->base.kind.wide ? (built)->shadow_points : (built)->points).buffer,                                       \
        ((built)->base.kind.wide ? (built)->shadow_boxes : (built)->boxes).buffer, (flight)->rough_queries,            \
        (built)->points.buffer, (built)->boxes.buffer, (flight)->order.records, (search)->periods
#define WALK_BUFFERS(search, built, flight)                                                                            \
    RECORD_BUFFERS(search, built, flight), (search)->lowest, (search)->mask, (flight)->order.ordered,                  \
        (flight)->order.clouds, (built)->roots.buffer

bool gpu_selects(const gpu_search *self);

/* The temporaries of one query. */
i64 gpu_selection_row_bytes(const gpu_search *self);

/* Lists the records of the queries that it cannot answer in the flight's failures. */
void gpu_selection_launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight);

#endif
