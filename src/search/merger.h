/* Merges, on the host, the answers from several parts of the points to one batch of queries. Rows are merged on the
 * exact (D, index), and rounded only when they are written. */
#ifndef SEARCH_MERGER_H
#define SEARCH_MERGER_H

#include "search/engine.h"

typedef struct {
    double *squares;
    i64 *indices;
} entry_list;

typedef struct {
    search_goal goal;
    i64 rows;
    i64 k;
    i64 *starts;  /* where each row starts in `kept`, and where the last ends */
    i64 *lengths; /* so far */
    i64 *found_counts;
    i64 *found_starts;
    entry_list kept;
    entry_list found;
    void *staging;
} merger;

/* The memory that merger_open takes. The outputs of `batch` hold just its own answers, which are `entries` neighbours,
 * apart from padding. */
i64 merger_bytes(const search_batch *batch, i64 entries);
/* `self` starts as zeros, and must be closed whatever the status. */
nmst_status merger_open(merger *self, call *owner, const search_request *request, const search_batch *batch,
                        i64 entries);
void merger_close(merger *self);

/* Redirects the outputs of `some`, whose queries start at `row`, to the merger's room for one part's answers. For
 * GOAL_FILL, the part's counts must have come first. */
nmst_status merger_aim(merger *self, search_goal goal, i64 row, search_batch *some);
nmst_status merger_take(merger *self, call *owner, i64 row, i64 count, i64 first_point);

nmst_status merger_write(merger *self, call *owner, int form, const search_batch *batch);

#endif
