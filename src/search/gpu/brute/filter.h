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
    bool may_give_up; /* where the sample shows that the lists would overflow */
} filter_pass;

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
    void *doomed; /* NULL, or their count */
} filter_batch;

filter_pass gpu_filter_first_pass(const gpu_search *self, const gpu_structure *built, const gpu_flight *flight);
/* Narrows a pass to the `count` queries of the flight that a list names. */
void gpu_filter_select(gpu_queue *work, filter_pass *pass, void *list, u32 count);

/* The steps of a pass for the k best, in order. The guess returns the sample's maxima, and the last step adds the rows
 * that it cannot answer to the flight's failures. */
filter_batch gpu_filter_open(const gpu_search *self, const gpu_structure *built, gpu_flight *flight,
                             const filter_pass *pass);
void *gpu_filter_guess(const gpu_search *self, const gpu_structure *built, gpu_flight *flight, const filter_pass *pass,
                       filter_batch *batch);
void gpu_filter_emit(const gpu_structure *built, gpu_queue *work, filter_batch *batch);
void gpu_filter_decide(const gpu_structure *built, gpu_flight *flight, const filter_pass *pass, filter_batch *batch);

/* All of those, with a new list of failures. */
void gpu_filter_pass(const gpu_search *self, const gpu_structure *built, gpu_flight *flight, const filter_pass *pass);
/* Returns the number of failures. */
u32 gpu_filter_wait(const gpu_search *self, gpu_flight *flight, const filter_pass *pass);
/* Answers that many of the flight's failures, which must be at most its `filter_rows`. */
void gpu_filter_rescue(const gpu_search *self, const gpu_structure *built, gpu_flight *flight, u32 failed);

/* The candidates that a query has in float16, if the data has no crowds. */
INLINE double usual_candidates(const filter_plan *plan, const gpu_structure *built) {
    return plan->rank * (double)divide_up(built->count, RIGHT_ROWS) / plan->sample_tiles;
}

/* How many times as many candidates a main pass in int8 may let through, and still pay. 0 if it cannot. */
double gpu_coarse_allowance(const gpu_search *self, const gpu_structure *built);
/* Counts a search of few queries towards a kept copy in int8, and makes that when it is due and there is room. */
void gpu_coarse_earn_copy(gpu_search *self, const gpu_structure *built);

/* The bytes of one row in int8, with its term and threshold. */
i64 gpu_coarse_row_bytes(int d);

/* Finds the points' operand, or makes one that lasts as long as the search. */
void gpu_coarse_prepare(gpu_search *self, const gpu_structure *built);

/* The same batch in int8, but for its thresholds. */
filter_batch gpu_coarse_batch(const gpu_search *self, gpu_queue *work, const filter_batch *fine);

/* Gives `coarse` thresholds from those of `fine`, and returns how many times as many candidates the sample's maxima
 * foretell. Infinite if int8 would not pay. */
double gpu_coarse_crowd(const gpu_search *self, const gpu_structure *built, gpu_queue *work, void *maxima,
                        const filter_batch *fine, filter_batch *coarse);

INLINE kernel_call per_query(const char *program, const char *name, const filter_batch *batch) {
    return (kernel_call){program, name, (i64)batch->rows.pack.count * DECIDE_GROUP, DECIDE_GROUP, 0};
}

#endif
