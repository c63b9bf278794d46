/* Brute force on a GPU: a filter where one pays, and the direct kernel for what it leaves. */
#ifndef SEARCH_GPU_BRUTE_BRUTE_H
#define SEARCH_GPU_BRUTE_BRUTE_H

#include "search/gpu/search.h"

void gpu_direct_prepare(gpu_search *self);
/* Answers the flight's queries: all of them, or, with a list, the first `count` that it names. */
void gpu_direct_launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight, void *list, u32 count);

/* False if the search would not be filtered, or would mostly overflow. Sets only `setup` and `query`. */
bool gpu_filter_estimate(const device *on, const workload *work, search_cost *estimate);
/* Rounds the points, if a filter may pay. */
void gpu_filter_build(gpu_queue *work, const point_set *points, gpu_structure *built);
/* Decides whether this search is filtered. */
void gpu_filter_prepare(gpu_search *self, const gpu_structure *built);
/* Lists the queries that it cannot answer in the flight's failures. */
void gpu_filter_launch(const gpu_search *self, const gpu_structure *built, gpu_flight *flight);
/* Waits for the batch, and answers its failures. */
void gpu_filter_finish(const gpu_search *self, const gpu_structure *built, gpu_flight *flight);

/* Makes a filtered search mutual, if that pays and fits. */
void gpu_mutual_prepare(gpu_search *self, const gpu_structure *built);
/* Such a search, in place of launching and finishing. The flight's queries are all the points. */
void gpu_mutual_run(const gpu_search *opened, const gpu_structure *built, gpu_flight *flight);

#endif
