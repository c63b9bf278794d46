/* What both kinds of brute force, direct and filtered, hold for one batch. */
#ifndef SEARCH_CPU_BRUTE_BATCH_H
#define SEARCH_CPU_BRUTE_BATCH_H

#include "search/cpu/search.h"

typedef struct {
    cpu_search *search;
    const search_batch *batch;
    i64 list_sets;    /* one for each slice of the points, or one that they share */
    double *queries;  /* an invalid one starts with NaN; NULL in a mutual search */
    best_list *lists; /* in each set, one for each query */
    neighbor *items;
} brute_batch;

INLINE i64 brute_row_bytes(const search_request *request) {
    return best_bytes(request->k) + request->points.d * (i64)sizeof(double);
}

/* Must be closed whatever the status. */
nmst_status brute_batch_open(brute_batch *self, cpu_search *opened, const search_batch *batch, i64 slices);
void brute_batch_close(brute_batch *self);

/* Reads some of the queries, and starts their lists. */
void brute_batch_load(const brute_batch *self, i64 first, i64 end);

/* Merges each query's lists, and writes the answers. */
nmst_status brute_batch_answer(brute_batch *self);

/* A block, and room to make it in. */
INLINE i64 block_scratch_bytes(i64 d) {
    return 2 * d * BLOCK_SIZE * (i64)sizeof(double);
}

/* Rows become columns. An invalid or missing row gets a NaN, and so a distance that passes no test. */
void block_load(const point_set *points, i64 first, i64 count, double *block);

nmst_status cpu_direct_open(cpu_search *self, const search_batch *like);
nmst_status cpu_direct_run(cpu_search *self, const search_batch *batch);
nmst_status cpu_filter_open(cpu_search *self, const search_batch *like);
nmst_status cpu_filter_run(cpu_search *self, const search_batch *batch);

#endif
