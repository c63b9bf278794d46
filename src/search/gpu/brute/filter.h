/* What the steps of a filtered search share. */
#ifndef SEARCH_GPU_BRUTE_FILTER_H
#define SEARCH_GPU_BRUTE_FILTER_H

#include "search/gpu/brute/arguments.h"
#include "search/gpu/search.h"

#define USUAL_LARGEST 16 /* leaves float16 room for values 4,000 times larger, and 250,000 times smaller */

enum {
    MAXIMA_PER_RANK = 3,
    MEMORY_DIVISOR = 16 /* of the limit goes to the maxima of extra slices */
};

INLINE i64 maxima_bytes(i64 slices) {
    return slices * SAMPLE_STRIPS * (i64)sizeof(float);
}

INLINE void round_rows(gpu_queue *work, round_arguments round, const gpu_source *rows, void *centre, void *operand,
                       void *terms) {
    i64 groups = operand_rows(round.pack.count, (int)round.pack.tile_rows) / ROUND_ROWS;
    LAUNCH(work, per_group("filter_round", "round_rows", groups), round, rows->values, rows->extras, centre, operand,
           terms);
}

/* The points, as they are rounded about one centre. */
typedef struct {
    filter_bound bound;
    void *centre;
    void *operand;
    void *terms;
} filter_frame;

/* Fills the frame's operand and terms. */
void gpu_filter_round(gpu_queue *work, const gpu_structure *built, const filter_frame *frame);
/* The terms, with the search's mask applied. */
void *gpu_filter_mask(const gpu_search *self, const gpu_structure *built, gpu_queue *work, void *terms);

/* Some of a flight's queries, on their way through the filter. */
typedef struct {
    gpu_source queries;
    void *list; /* NULL, or their rows in the flight */
    filter_plan plan;
    filter_frame frame;
} filter_pass;

filter_pass gpu_filter_first_pass(const gpu_search *self, const gpu_structure *built, const gpu_flight *flight);
/* Lists the rows that it cannot answer in the flight's failures. */
void gpu_filter_pass(const gpu_search *self, const gpu_structure *built, gpu_flight *flight, const filter_pass *pass);
/* Returns their number. */
u32 gpu_filter_wait(const gpu_search *self, gpu_flight *flight, const filter_pass *pass);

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
