/* What the steps of a filtered search share. */
#ifndef SEARCH_GPU_BRUTE_FILTER_H
#define SEARCH_GPU_BRUTE_FILTER_H

#include "search/gpu/brute/arguments.h"
#include "search/gpu/search.h"

/* One batch, with the operands that its main pass will use. */
typedef struct {
    const char *program;
    emit_arguments emit;
    decide_arguments decide;
    gpu_source rows; /* of the queries */
    void *points;
    void *point_terms;
    void *queries;
    void *terms;
    void *thresholds;
    void *counts;
    void *lists;
} filter_batch;

/* How many times as many candidates a main pass in int8 may let through, and still pay. 0 if it cannot. */
double gpu_coarse_allowance(const gpu_search *self, const gpu_structure *built);

/* The bytes of one row in int8, with its term and threshold. */
i64 gpu_coarse_row_bytes(int d);

/* Makes the points' operand, which lasts as long as the search. */
void gpu_coarse_prepare(gpu_search *self, const gpu_structure *built);

/* Moves a batch to int8 if the sample's maxima say that it pays, and returns whether it did. */
bool gpu_coarse_switch(const gpu_search *self, gpu_queue *work, void *maxima, filter_batch *batch);

#endif
