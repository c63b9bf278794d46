/* The two steps of a filtered search by radius that differ from a k-nearest one. In set_thresholds, one thread turns
 * one query's radius into its threshold, with no sampling. decide_balls then measures the candidates. */
#define STORE STORE_BALL
#include "gpu/product/operand.h"
#include "search/gpu/ball.h"
#include "search/gpu/brute/pairs.h"

KERNEL(GROUP_SIZE)
set_thresholds(decide_arguments decide, GLOBAL const term_chunk *RESTRICT terms, GLOBAL const u8 *RESTRICT query_extras,
               GLOBAL const double *RESTRICT limits, GLOBAL float *RESTRICT thresholds) {
    u32 query = (u32)item_number();
    if (query < decide.search.query_count) {
        float threshold = threshold_for(decide, query_extras, query, term_value(terms[query]),
                                        ball_limit(decide.search, limits, query));
        thresholds[query] = fabs(term_value(terms[query])) <= LARGEST_FLOAT ? threshold : NAN;
    }
}

/* One group measures one query's candidates, with REFERENCE_SUMS threads for each. A query that has too many, or is too
 * large for the filter, is listed as a failure, for the direct kernel. */
KERNEL(DECIDE_GROUP)
decide_balls(decide_arguments decide, ROW_PARAMETERS, GLOBAL const term_chunk *RESTRICT terms,
             GLOBAL const u32 *RESTRICT counts, GLOBAL const candidate *RESTRICT lists, GLOBAL u32 *failure_count,
             GLOBAL u32 *RESTRICT failures, BALL_PARAMETERS) {
    LOCAL double sums[DECIDE_GROUP];
    search_arguments search = decide.search;
    u32 query = group_number();
    bool fails = counts[query] > decide.capacity || term_value(terms[query]) == -INFINITY;
    if (fails && thread_number() == 0) {
        failures[atomic_add(failure_count, 1U)] = query;
    }
    u32 count = fails ? 0 : counts[query];
    ball_list ball = ball_open(search, starts, slots, query);
    for (u32 first = 0; first < count; first += DECIDE_GROUP / REFERENCE_SUMS) {
        u32 slot = first + thread_number() / REFERENCE_SUMS;
        u32 index = shuffled_row(decide.shuffle, lists[(i64)query * decide.capacity + MIN(slot, count - 1)].position);
        if (slot < count) {
            sums[thread_number()] = pair_sum(decide, query, index, ROW_ARGUMENTS);
        }
        group_sync();
        if (slot < count && thread_number() % REFERENCE_SUMS == 0) {
            double total = pair_distance(decide, sums);
            neighbor item = {metric_key_in(search.form, total), index};
            if (total <= ball_limit(search, limits, query) && index != own_index_of(search, query)) {
                ball_put(ball, atomic_add(found + query, 1U), item);
            }
        }
        group_sync();
    }
}
