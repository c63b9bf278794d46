/* What the steps of a filtered search need to know of its metric. A query's extras are its scale for the cosine, and
 * its aim for an inner product. */
#ifndef SEARCH_GPU_BRUTE_PAIRS_H
#define SEARCH_GPU_BRUTE_PAIRS_H

#include "gpu/measure.h"
#include "gpu/source.h"
#include "search/gpu/brute/arguments.h"

/* A kernel's last buffers but for its results. */
#define ROW_PARAMETERS                                                                                                 \
    GLOBAL const u8 *RESTRICT points, GLOBAL const u8 *RESTRICT point_extras, GLOBAL const u8 *RESTRICT queries,       \
        GLOBAL const u8 *RESTRICT query_extras
#define ROW_ARGUMENTS points, point_extras, queries, query_extras

INLINE bool is_inner(decide_arguments decide) {
    return decide.search.form == FORM_SIGNED;
}

/* Every point whose D is at most `limit` scores this much. */
INLINE float threshold_for(decide_arguments decide, GLOBAL const u8 *query_extras, u32 query, float term,
                           double limit) {
    if (is_inner(decide)) {
        return inner_threshold(decide.bound, ((GLOBAL const query_aim *)query_extras)[query], term, limit);
    }
    return filter_threshold(decide.bound, term, limit);
}

/* A guess at a relative error's part in the score of a point that scores `cut`. That takes the point's length, which is
 * at least what would put it three deviations above the rest. */
INLINE double inner_slack(decide_arguments decide, double relative, float cut) {
    return relative * fmax(decide.bound.length * decide.usual_length,
                           fabs((double)cut) * fmax(1.0, sqrt((double)decide.search.d) / 3));
}

/* This thread's accumulator. */
INLINE double pair_sum(decide_arguments decide, u32 query, u32 point, ROW_PARAMETERS) {
    if (!is_inner(decide) && !decide.point_scales.present) {
        return measure_sum(queries, decide.queries, query, points, decide.points, point, decide.search.d);
    }
    pair_metric how = {is_inner(decide) ? METRIC_INNER : METRIC_COSINE,
                       source_scale(decide.query_scales, query_extras, query),
                       source_scale(decide.point_scales, point_extras, point)};
    return measure_sum_by(queries, decide.queries, query, points, decide.points, point, decide.search.d, how);
}

INLINE double pair_distance(decide_arguments decide, IN_LOCAL const double *sums) {
    return metric_finish(is_inner(decide) ? METRIC_INNER : METRIC_EUCLIDEAN, measure_total(sums));
}

#endif
